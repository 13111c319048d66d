package desired

import (
	"crypto/sha256"
	"encoding/hex"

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

// hashOf returns the SHA-256 of an assignment's JSON. Nodes hold ids and versions that come from it, so it must never change.
func hashOf(a *wire.Assignment) ([]byte, error) {
	hash := sha256.New()
	err := a.Encode(hash)
	return hash.Sum(nil), err
}
