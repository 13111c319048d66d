package ignconfig

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
)

// largeSource is the size from which a data URL is kept from the parsers, which make a dozen copies of it.
const largeSource = 1 << 10

var dataSource = regexp.MustCompile(`"source"\s*:\s*"(data:)`)

// largeSources has the data URLs that were taken out of a config, by the short ones that stand in for them.
type largeSources map[string]string

// takeLargeSources returns a config whose large data URLs are replaced, on the same lines.
// It leaves those that have a JSON escape or a mistake for the parsers.
func takeLargeSources(data []byte) (short []byte, taken largeSources) {
	if len(data) < largeSource || len(data) > MaxSize || !json.Valid(data) { // an error must be about the text as it was written
		return data, nil
	}
	taken, standIns, done := largeSources{}, map[string]string{}, 0
	for _, match := range dataSource.FindAllSubmatchIndex(data, maxValues) {
		start := match[2]
		length := bytes.IndexAny(data[start:], `"\`)
		if start < done || length < largeSource || data[start+length] != '"' {
			continue
		}
		source := string(data[start : start+length])
		_, urlErr := url.Parse(source)
		if _, err := dataurl.DecodeString(source); err != nil || urlErr != nil { // Ignition's own test
			continue
		}
		if standIns[source] == "" { // equal sources stay equal, since some lists refuse a duplicate
			standIns[source] = "data:," + rand.Text()
			taken[standIns[source]] = source
		}
		short = append(append(short, data[done:start]...), standIns[source]...)
		done = start + length
	}
	if done == 0 {
		return data, nil
	}
	return append(short, data[done:]...), taken
}

// putBack undoes takeLargeSources in the parsed config.
func (taken largeSources) putBack(c types.Config) {
	resources := slices.Concat(c.Ignition.Config.Merge, c.Ignition.Security.TLS.CertificateAuthorities)
	resources = append(resources, c.Ignition.Config.Replace)
	for _, file := range c.Storage.Files {
		resources = append(append(resources, file.Contents), file.Append...)
	}
	for _, luks := range c.Storage.Luks {
		resources = append(resources, luks.KeyFile)
	}
	for _, r := range resources {
		if r.Source != nil && taken[*r.Source] != "" {
			*r.Source = taken[*r.Source]
		}
	}
}
