package ignconfig

import (
	"bytes"
	"compress/gzip"
	"io"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
)

// What a config can use that the first agents refuse.
const (
	FeatureSpec36       = "ignition-3.6"
	FeatureLeftoverKeys = "ignition-leftover-keys"
)

// MaxConfigs is how many configs one may refer to, directly or through others.
const MaxConfigs = 100

// Features returns, sorted, what an agent must know to read a config and those that it holds in data URLs.
// It parses them, so keep the result. What cannot be read needs nothing, since every agent refuses it.
func Features(data []byte) []string {
	var chain Chain
	var features []string
	configs, room := [][]byte{data}, MaxSize
	for i := 0; i < len(configs); i++ {
		config, err := chain.Parse(configs[i])
		if err != nil {
			continue
		}
		if config.Ignition.Version == spec36 {
			features = []string{FeatureSpec36}
		}
		for _, reference := range append(config.Ignition.Config.Merge, config.Ignition.Config.Replace) {
			child, _ := Embedded(reference, int64(room)) // what is cut short does not parse
			child = child[:min(len(child), room)]
			if child != nil && len(configs) <= MaxConfigs {
				configs = append(configs, child)
				room -= len(child)
			}
		}
	}
	if chain.leftovers {
		features = append(features, FeatureLeftoverKeys)
	}
	return features
}

// Embedded returns what a data URL holds, and unpacks it to at most limit bytes. A resource with no source holds nothing.
func Embedded(resource types.Resource, limit int64) ([]byte, error) {
	if util.NilOrEmpty(resource.Source) {
		return nil, nil
	}
	decoded, err := dataurl.DecodeString(*resource.Source)
	if err != nil {
		return nil, err
	} else if util.NilOrEmpty(resource.Compression) {
		return decoded.Data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(decoded.Data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, limit))
}
