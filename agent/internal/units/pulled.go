package units

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/unitfile"
)

// BootTarget is the unit that a boot starts.
const BootTarget = "default.target"

var (
	generatorDirs = []string{"/run/systemd/generator.early", "/run/systemd/generator", "/run/systemd/generator.late"}
	pullKeys      = []string{"Wants", "Requires", "BindsTo", "Upholds"}
)

// IsDependencyDir says whether the links in a directory of that name pull units in.
func IsDependencyDir(dir string) bool {
	return slices.Contains([]string{".wants", ".requires", ".upholds"}, path.Ext(dir))
}

// withPulled marks the config's units that a boot would start although it does not enable them, and adds those that
// it pulls in without naming them. systemd's own dependencies decide, so it must have loaded the config.
// The image's other units are not muster's concern. generated is from generatedUnits or record.pulled.
func withPulled(h host.Host, c config, generated []string, v *view) []step.Unit {
	all := slices.Clone(c.units)
	once := slices.ContainsFunc(all, func(u step.Unit) bool { return u.Once })
	others := slices.Clone(generated)
	for _, u := range c.units {
		others = append(others, namedBy(h, u, v)...)
	}
	for _, name := range others {
		if unitfile.IsName(name) && !slices.ContainsFunc(all, func(u step.Unit) bool { return u.Name == name }) {
			all = append(all, step.Unit{Name: name, Once: once, Digest: generatedDigest(h, name, v)})
		}
	}
	roots := toRun(c.units)
	for i, u := range all {
		if wanted(u) || u.Masked || disabled(u) || u.Dropped || isTemplate(u.Name) || slices.Contains(c.excluded, u.Name) {
			continue
		}
		s := v.status(u.Name)
		// A target that has been reached, or that the boot is on its way to, has nothing of its own to start or watch.
		if s.missing() || (isTarget(u.Name) && (s.queued || !s.stopped())) {
			continue
		}
		// Of two units that conflict a boot starts one, and starting the other would stop that.
		lostConflict := s.stopped() && slices.ContainsFunc(s.conflicts, v.active)
		all[i].Pulled = !lostConflict && v.startsAtBoot(u.Name, roots)
	}
	added := slices.DeleteFunc(all[len(c.units):], func(u step.Unit) bool { return !u.Pulled })
	return all[:len(c.units)+len(added)]
}

// startsAtBoot says whether the boot's target, or one of roots, pulls the unit in, directly or through others.
func (v *view) startsAtBoot(name string, roots []string) bool {
	seen := map[string]bool{name: true}
	for next := []string{name}; len(next) > 0; {
		current, s := next[0], v.status(next[0])
		next = next[1:]
		if s.load != "loaded" && current != name {
			continue // a masked unit keeps its dependencies, and a boot does not follow them
		}
		for _, by := range s.pulledBy() {
			switch {
			case by == v.status(BootTarget).id || slices.Contains(roots, by):
				return true
			case seen[by]:
			case isTarget(by):
				// Targets lead there soonest, and nearly every service requires the early ones.
				next = slices.Insert(next, 0, by)
			default:
				next = append(next, by)
			}
			seen[by] = true
		}
	}
	return false
}

// namedBy returns the units that are enabled along with u or, for a target, that its drop-ins pull in.
func namedBy(h host.Host, u step.Unit, v *view) (names []string) {
	if u.Dropped || isTemplate(u.Name) || (!enabled(u) && !isTarget(u.Name)) {
		return nil
	}
	s := v.status(u.Name)
	for _, file := range append([]string{s.fragment}, s.dropIns...) {
		if enabled(u) {
			names = append(names, words(h, file, "Also")...)
		}
		if isTarget(u.Name) && (file != s.fragment || path.Dir(file) == adminDir) {
			names = append(names, words(h, file, pullKeys...)...)
		}
	}
	return names
}

// words returns the values of some keys in a unit's file. A file that cannot be read is left to systemd to report.
func words(h host.Host, file string, keys ...string) (found []string) {
	data, _ := host.ReadFile(h, file)
	options, _ := unit.DeserializeOptions(bytes.NewReader(data))
	for _, option := range options {
		if slices.Contains(keys, option.Name) {
			found = append(found, strings.Fields(option.Value)...)
		}
	}
	return found
}

// generatedUnits returns the units that generators pull in because of a config. Nothing says which file a generator
// read, but this boot has tried all that they asked for at the time. So an untried unit is new, and is then recorded.
func generatedUnits(h host.Host, r record, v *view) []string {
	found := map[string]bool{}
	for _, top := range generatorDirs {
		for _, entry := range host.List(h, top, "*") {
			names := []string{path.Base(entry)}
			for _, inside := range host.List(h, entry, "*") {
				if IsDependencyDir(entry) {
					names = append(names, path.Base(inside))
				} else {
					names = append(names, words(h, inside, pullKeys...)...)
				}
			}
			for _, name := range names {
				if unitfile.IsName(name) && !isTemplate(name) && (r.Units[name].Pulled || v.untried(name)) {
					found[name] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// untried says whether nothing has asked for the unit in this boot. One whose device or other need is missing leaves
// no trace of its try.
func (v *view) untried(name string) bool {
	s := v.status(name)
	if s.began > 0 || s.queued || s.skipped || !s.stopped() || len(v.brokenNeeds(name)) > 0 {
		return false
	}
	return !slices.ContainsFunc(s.requires, func(need string) bool {
		return path.Ext(need) == ".device" && v.status(need).stopped()
	})
}

// generatedDigest has a generated service restart when its text changes. A mount that is in use is left alone.
func generatedDigest(h host.Host, name string, v *view) string {
	if isTemplate(name) || !isService(name) {
		return ""
	}
	file := v.status(name).fragment
	if !slices.Contains(generatorDirs, path.Dir(file)) {
		return ""
	}
	data, _ := host.ReadFile(h, file) // systemd has just read it
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// noLongerPulled returns the units that a config pulled in and now does not. Of those, stop has the ones that run
// and that a boot would not start. File systems and swap stay until that boot.
func noLongerPulled(units []step.Unit, excluded []string, r record, v *view) (gone, stop []string) {
	roots := toRun(units)
	for _, name := range r.pulled() {
		if slices.Contains(roots, name) || r.Units[name].Released {
			continue
		}
		gone = append(gone, name)
		s := v.status(name)
		stays := slices.Contains(excluded, name) || slices.Contains([]string{".mount", ".swap", ".target"}, path.Ext(name))
		if !stays && !s.stopped() && len(s.requiredBy) == 0 && !v.startsAtBoot(name, roots) {
			stop = append(stop, name)
		}
	}
	return gone, stop
}
