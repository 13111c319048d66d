package desired

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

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
		if source.Stored = nil; source.Served != "" {
			source.Config, source.Endpoint = nil, nil
		}
		a.Ignition = &source
	}
	hash, err := hashOf(a)
	return hex.EncodeToString(hash), err
}

func hashOf(a wire.Assignment) ([]byte, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(a)
	return hash.Sum(nil), err
}

// Holding returns the template of a node that stays on former settings for now.
func (t *Template) Holding(version string, former *wire.Assignment) *Template {
	held := &Template{Vital: t.Vital, Version: version, shared: withUrgent(*former, &t.shared)}
	held.hash, _ = hashOf(held.shared) // each of its parts has been encoded before
	held.demands = demandsOf(&held.shared, nil)
	return held
}
