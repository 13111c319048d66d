package ignition

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/unitfile"
)

var (
	generatorPath = text.NewPattern(`/systemd/system-generators/[^/]+$`)
	// generatorInput matches what the generators of systemd, Podman and zram read.
	generatorInput = text.NewPattern(`^/etc/(fstab|(crypt|verity|integrity)tab)$|^/etc/(rc\.d/)?(rc\.local$|init\.d/|rc.\.d/)|` +
		`/containers/systemd/|/systemd/zram-generator\.conf`)
)

// withBootUnits adds what the units step needs to find the units that a boot would start without being enabled:
// each unit that the config has a link or a plain file for, and the boot's target. The target's digest covers those
// links and what generators read, so the step runs when one changes.
func withBootUnits(list []step.Unit, bundle *fetch.Bundle) []step.Unit {
	entries := map[string]string{}
	for name, contents := range bundle.Files {
		entries[name] = digest(slices.Concat(append([][]byte{contents.Data}, contents.Append...)...))
	}
	for _, link := range bundle.Config.Storage.Links {
		if link.Target != nil {
			entries[link.Path] = *link.Target
		}
	}
	paths := slices.Sorted(maps.Keys(entries))
	// The config's own generator may read any of its files.
	ownGenerator := slices.ContainsFunc(paths, generatorPath.MatchString)
	add := func(name string) int {
		if at := slices.IndexFunc(list, func(u step.Unit) bool { return u.Name == name }); at >= 0 {
			return at
		}
		list = append(list, step.Unit{Name: name})
		return len(list) - 1
	}
	var inputs []string
	for _, name := range paths {
		_, isFile := bundle.Files[name]
		own, linked := unitfile.Owner(name), linkedUnit(name)
		if linked != "" {
			add(linked)
		} else if own != "" && isFile {
			add(own)
		}
		if linked != "" || own == units.BootTarget || ownGenerator || generatorInput.MatchString(name) {
			inputs = append(inputs, fmt.Sprintf("%q %q", name, entries[name]))
		}
	}
	if len(inputs) > 0 {
		at := add(units.BootTarget)
		list[at].Digest += digest([]byte(strings.Join(inputs, "\n")))
	}
	return list
}

// linkedUnit returns the unit that an entry such as multi-user.target.wants/a.service pulls in, or "".
func linkedUnit(name string) string {
	dir := path.Dir(name)
	if units.IsDependencyDir(dir) && slices.Contains(unitfile.Dirs, path.Dir(dir)) && unitfile.IsName(path.Base(name)) {
		return path.Base(name)
	}
	return ""
}
