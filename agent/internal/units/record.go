package units

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

const (
	recordPath    = wire.AgentStateDir + "/started-units.json"
	recordVersion = 1
	// bootPath names this boot. The kernel's boot id would not do: it outlives the restart of a container.
	bootPath = "/run/muster-units.boot"
)

// record says what systemd has been asked to run. It is written before the asking, and holds a time rather than
// "done": systemd's own timestamps then show whether a restart took place, wherever a kill fell.
type record struct {
	Version int              `json:"version"`
	Boot    string           `json:"boot"`
	Units   map[string]entry `json:"units"`
}

type entry struct {
	Digest string `json:"digest,omitempty"`
	// Since is when systemd had loaded that digest, on the monotonic clock. With 0, any start of this boot will do.
	Since time.Duration `json:"since,omitempty"`
}

func loadRecord(h host.Host) (record, error) {
	r := record{Version: recordVersion}
	data, err := host.ReadFile(h, recordPath)
	if err == nil && data != nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return record{}, fmt.Errorf("cannot read %s (without it, the config's units are restarted once): %w", recordPath, err)
	}
	if r.Version != recordVersion {
		return record{}, fmt.Errorf("cannot read %s: it has version %d, and this agent knows %d", recordPath, r.Version, recordVersion)
	}
	if r.Units == nil {
		r.Units = map[string]entry{}
	}
	boot, err := host.ReadFile(h, bootPath)
	if err != nil {
		return record{}, fmt.Errorf("cannot read %s: %w", bootPath, err)
	}
	if r.Boot == "" || r.Boot != string(boot) {
		r.Boot = rand.Text()
		for name, e := range r.Units {
			r.Units[name] = entry{Digest: e.Digest}
		}
	}
	return r, nil
}

func (r record) save(h host.Host) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if _, err := host.WriteFile(h, bootPath, []byte(r.Boot), 0o644); err != nil {
		return err
	}
	_, err = host.WriteFile(h, recordPath, data, 0o600)
	return err
}
