package ignition

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/coreos/ignition/v2/config/util"

	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/unitfile"
	"github.com/muster/muster/internal/wire"
)

// heldUnit is a unit that a held config names, or once did.
type heldUnit struct {
	// Brought says that it is there, or enabled, only because of a config. It is stopped and disabled when dropped.
	Brought bool `json:"brought,omitempty"`
	// Changes counts the runs that changed a file of its own or one that it names. It is part of the unit's digest.
	Changes int `json:"changes,omitempty"`
	// Reloads counts those that changed a file which asks for a reload.
	Reloads int `json:"reloads,omitempty"`
	// Gone is set once it is dropped. It stays listed, so that it restarts without the drop-in that went.
	Gone bool `json:"gone,omitempty"`
}

// holdUnits enters the config's units in the ledger, and disables those that only an earlier config brought.
// It comes before anything is staged, since it asks how things were.
func (p *plan) holdUnits(paths map[string]bool) {
	enabled, given := map[string]bool{}, map[string]bool{}
	for _, u := range p.bundle.Config.Systemd.Units {
		p.named[u.Name], enabled[u.Name] = true, util.IsTrue(u.Enabled) && !slices.Contains(p.ExcludeUnits, u.Name)
	}
	for name := range paths {
		// A link there is an alias, and its unit has a name of its own.
		if _, isFile := p.bundle.Files[name]; unitfile.Owner(name) != "" && (isFile || p.named[unitfile.Owner(name)]) {
			p.named[unitfile.Owner(name)], given[path.Base(name)] = true, true
		}
	}
	for name := range p.named {
		u := p.ledger.Units[name]
		u.Gone, u.Brought = false, u.Brought || p.linker.brings(parseUnitName(p.units.unalias(name)), given[name], enabled[name])
		p.ledger.Units[name] = u
	}
	for _, name := range slices.Sorted(maps.Keys(p.ledger.Units)) {
		file, _, _ := p.units.at(name)
		entry, isOwned := p.ledger.Owned[file]
		losesFile := isOwned && !paths[entry.As] && entry.Before.Kind == tree.Absent
		if p.ledger.Units[name].Brought && (!p.named[name] || losesFile) {
			p.retired = append(p.retired, name)
			// A file that cannot be parsed must not keep the config that drops it from being applied.
			if err := p.linker.setEnabled(name, false, map[string]bool{}); err != nil {
				p.remarks.check(name, p.linker.unlinkUnit(parseUnitName(name), ""))
			}
		}
	}
}

// markStale notes in the ledger each unit that the staged changes affect, so that a kill does not lose its restart.
func (p *plan) markStale(changes []tree.Change) {
	if len(changes) == 0 {
		return
	}
	for full, u := range p.ledger.Units {
		if u.Gone {
			continue
		}
		name := parseUnitName(p.units.unalias(full))
		inputs := p.units.inputs(name, p.ledger.Owned)
		for _, c := range changes {
			own, notify := unitfile.Owner(c.Path), p.notifyOf(c.Path)
			isOwn := own == full || own == name.with(name.instance) || own == name.with("")
			switch {
			case !isOwn && slices.Contains(notify.Reload, full):
				if !slices.Contains(p.ledger.Reload, full) {
					p.ledger.Reload = append(p.ledger.Reload, full)
				}
			case isOwn, slices.Contains(notify.Restart, full), inputs[c.Path] && c.New.Kind != tree.Dir:
				p.ledger.Stale[full] = p.ledger.Stale[full] || c.Replaced
			}
		}
	}
}

// notifyOf returns the units that the file at a resolved path names or, if it is going, named.
func (p *plan) notifyOf(resolved string) wire.Notify {
	written := p.ledger.Owned[resolved].As
	if _, stays := p.bundle.Files[written]; stays {
		return p.bundle.Notify[written]
	}
	return p.previous.Notify[written]
}

// countStale turns each mark into a new digest, for which the units step restarts the unit once.
func (l *ledger) countStale(retired []string) {
	for _, name := range retired {
		l.Stale[name] = true // should the old config come back after a kill, the unit must start again
	}
	for name := range l.Stale {
		u := l.Units[name]
		u.Changes++
		l.Units[name] = u
	}
	clear(l.Stale)
	for _, name := range l.Reload {
		u := l.Units[name]
		u.Reloads++
		l.Units[name] = u
	}
	l.Reload = nil
}

// heldUnits adds the units that the config has only files for or has dropped, and puts Changes into the digests.
func (l *ledger) heldUnits(list []step.Unit, named map[string]bool) []step.Unit {
	for _, name := range slices.Sorted(maps.Keys(l.Units)) {
		i := slices.IndexFunc(list, func(u step.Unit) bool { return u.Name == name })
		if i < 0 {
			i, list = len(list), append(list, step.Unit{Name: name, Dropped: !named[name]})
		}
		list[i].Reloads = l.Units[name].Reloads
		if n := l.Units[name].Changes; n > 0 {
			list[i].Digest += fmt.Sprint("+", n)
		}
	}
	return list
}
