// Package report makes the archive of "muster report", which is meant for strangers.
//
// A script or a service can print a secret that muster has never heard of. So all that nodes have printed is left out, and what
// muster knows to be secret is then taken out of the rest.
package report

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
)

var (
	// leftOut are the keys of the API's answers that hold a node's output, or metadata.
	leftOut = []string{"output", "evidence", "labels"}
	// outputMark is where output begins in a message: at a new line or, in an event that the first release stored, after these.
	outputMark = text.NewPattern(`\n|     |(exit status 0): `)
)

// Redact returns each value as a JSON file that has no secret.
func Redact(hide func(string) string, values map[string]any) (api.ReportFiles, error) {
	files := api.ReportFiles{}
	for name, value := range values {
		var encoded []byte
		tree, err := redacted(value, hide)
		if err == nil {
			encoded, err = json.MarshalIndent(tree, "", "  ")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot make %s: %w", name, err)
		}
		files[name] = string(encoded) + "\n"
	}
	return files, nil
}

// WithoutOutput returns a value that encodes as JSON like this one, less all that nodes have printed.
func WithoutOutput(value any) (any, error) {
	return redacted(value, func(said string) string { return said })
}

func redacted(value any, hide func(string) string) (tree any, err error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	err = decoder.Decode(&tree)
	return redact(tree, hide), err
}

func redact(tree any, hide func(string) string) any {
	switch v := tree.(type) {
	case string:
		if at := outputMark.Regexp().FindStringSubmatchIndex(v); at != nil {
			v = v[:max(at[0], at[3])]
		}
		return hide(v)
	case []any:
		for i := range v {
			v[i] = redact(v[i], hide)
		}
	case map[string]any:
		for key := range v {
			v[key] = redact(v[key], hide)
			if slices.Contains(leftOut, key) {
				delete(v, key)
			}
		}
	}
	return tree
}

// Write puts the files in a directory of a gzipped tar archive.
func Write(w io.Writer, dir string, files api.ReportFiles) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: dir + "/" + name, Mode: 0o600, Size: int64(len(files[name])), ModTime: time.Now()}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, files[name]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}
