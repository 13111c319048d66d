package desired

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/wire"
)

// withUrgent returns settings with the parts of another assignment that wait for no rollout: what the node needs to stay
// in touch, what the cloud has changed already, and what no step reads.
func withUrgent(settings wire.Assignment, from *wire.Assignment) wire.Assignment {
	settings.Coordinator, settings.GossipPort = from.Coordinator, from.GossipPort
	settings.Ports, settings.Containers, settings.HasUserData = from.Ports, from.Containers, from.HasUserData
	return settings
}

// versionOf identifies the part of an assignment that goes out in batches.
func versionOf(a wire.Assignment) (string, error) {
	a = withUrgent(a, &wire.Assignment{})
	if a.Ignition != nil {
		// How a served config arrives changes when the bootstrap node goes, and disturbs nothing.
		source := *a.Ignition
		source.Stored = nil
		if source.Served != "" {
			source.Config, source.Endpoint = nil, nil
		}
		a.Ignition = &source
	}
	hash, err := hashOf(&a)
	return hex.EncodeToString(hash), err
}

// placeholder is in no spec.
var placeholder = rand.Text()

// hashOf returns the SHA-256 of an assignment's JSON, which nodes hold and so must never change.
// Files are large, so they go through the hash one piece at a time, and the JSON has placeholders for them.
func hashOf(a *wire.Assignment) ([]byte, error) {
	files := map[string][]byte{}
	outline, err := json.Marshal(mapper(func(contents []byte) []byte {
		name := fmt.Append(nil, placeholder, len(files))
		files[base64.StdEncoding.EncodeToString(name)+`"`] = contents
		return name
	}).assignment(a))
	hash := sha256.New()
	for piece := range strings.SplitAfterSeq(string(outline)+"\n", `"`) {
		if contents, isFile := files[piece]; isFile {
			encoder := base64.NewEncoder(base64.StdEncoding, hash)
			_, _ = encoder.Write(contents) // a hash takes every write
			_ = encoder.Close()
			piece = `"`
		}
		hash.Write([]byte(piece))
	}
	return hash.Sum(nil), err
}
