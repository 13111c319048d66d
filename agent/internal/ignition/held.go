package ignition

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/wire"
)

const (
	heldPath    = wire.AgentStateDir + "/ignition-held.json"
	heldVersion = 1
)

// held is the config that the node last applied, whole. Its source may serve another by now, or be gone.
type held struct {
	Version int                       `json:"version"`
	Config  types.Config              `json:"config"`
	Files   map[string]fetch.Contents `json:"files"`
	Units   []step.Unit               `json:"units"`
	Notify  map[string]wire.Notify    `json:"notify,omitempty"`
	// ExactModes is missing from the copy of an agent that knew no spec 3.6. That copy has the modes as they were
	// written, with setuid, setgid and sticky bits that must not take effect.
	ExactModes bool `json:"exactModes,omitempty"`
}

func saveHeld(h host.Host, bundle *fetch.Bundle, units []step.Unit) error {
	// The sources would double the size, and may hold tokens.
	config := bundle.Config
	config.Storage.Files = slices.Clone(config.Storage.Files)
	for i := range config.Storage.Files {
		config.Storage.Files[i].Contents, config.Storage.Files[i].Append = types.Resource{}, nil
	}
	copied := held{Version: heldVersion, Config: config, Files: bundle.Files, Units: units, Notify: bundle.Notify, ExactModes: true}
	return host.WriteJSON(h, heldPath, copied)
}

func loadHeld(h host.Host) (config held, err error) {
	data, err := host.ReadFile(h, heldPath)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	if err != nil {
		return held{}, fmt.Errorf("cannot read %s: %w; the next change to the config writes it anew", heldPath, err)
	}
	if config.Version != heldVersion {
		return held{}, fmt.Errorf("cannot read %s: it has format %d, and this agent knows only %d", heldPath, config.Version, heldVersion)
	}
	if !config.ExactModes {
		ignconfig.DropSpecialBits(config.Config)
	}
	return config, nil
}
