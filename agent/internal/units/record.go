package units

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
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
	// newBoot says that nothing has been activated since the boot.
	newBoot bool
}

type entry struct {
	Digest string `json:"digest,omitempty"`
	// Since is when systemd had loaded that digest, on the monotonic clock. With 0, any start of this boot will do.
	Since time.Duration `json:"since,omitempty"`
	// Reloads is the unit's count as of its last reload, or of a start that made one needless.
	Reloads int `json:"reloads,omitempty"`
	// Released is set once a unit of a config that is applied once has been activated. Someone else owns it from then on.
	Released bool `json:"released,omitempty"`
	// Pulled is set on a unit that was activated because the config pulls it in without enabling it.
	Pulled bool `json:"pulled,omitempty"`
}

func loadRecord(h host.Host) (record, error) {
	r := record{Version: recordVersion}
	if err := host.ReadJSON(h, recordPath, &r); err != nil {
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
		r.Boot, r.newBoot = rand.Text(), true
		for name, e := range r.Units {
			e.Since = 0
			r.Units[name] = e
		}
	}
	return r, nil
}

func (r record) save(h host.Host) error {
	if _, err := host.WriteFile(h, bootPath, []byte(r.Boot), 0o644); err != nil {
		return err
	}
	return host.WriteJSON(h, recordPath, r)
}

// release lets go of the units that are applied once. An enabled one that has never been there stays a failure.
func (r record) release(h host.Host, units []step.Unit, v *view) error {
	changed := false
	for _, u := range units {
		if e := r.Units[u.Name]; u.Once && !e.Released && (!enabled(u) || isTemplate(u.Name) || v.status(u.Name).load == "loaded") {
			e.Released, changed = true, true
			r.Units[u.Name] = e
		}
	}
	if v.err != nil || !changed {
		return v.err
	}
	return r.save(h)
}

// pulled returns the units that have Pulled set, sorted.
func (r record) pulled() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Units)), func(name string) bool { return !r.Units[name].Pulled })
}

func (r record) setPulled(names []string, pulled bool) {
	for _, name := range names {
		e := r.Units[name]
		e.Pulled = pulled
		r.Units[name] = e
	}
}

func (r record) managed(units []step.Unit) []step.Unit {
	return slices.DeleteFunc(slices.Clone(units), func(u step.Unit) bool { return r.Units[u.Name].Released })
}

// Managed returns those of the units that muster still enables, disables and stops.
func Managed(h host.Host, units []step.Unit) ([]step.Unit, error) {
	r, err := loadRecord(h)
	return r.managed(units), err
}

// Load has systemd read the units' files, and records that. One that a script starts from now on needs no restart for them.
func Load(ctx context.Context, h host.Host, units []step.Unit) error {
	r, err := loadRecord(h)
	if err == nil {
		err = Reload(ctx, h)
	}
	if err != nil {
		return err
	}
	loaded := monotonic()
	for name, digest := range digestsOf(units) {
		if known := r.Units[name]; known.Digest != digest && !known.Released && !isTemplate(name) && !isTarget(name) {
			known.Digest, known.Since = digest, loaded
			r.Units[name] = known
		}
	}
	return r.save(h)
}
