package units

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/unitfile"
)

const adminDir = "/etc/systemd/system"

// Unalias returns the unit that a name stands for: ssh.service for Debian's sshd.service, and most names as they are.
// follow returns where a path leads, or "" if nothing is there.
func Unalias(name string, follow func(path string) string) string {
	for _, candidate := range []string{name, unitfile.TemplateOf(name)} {
		for _, dir := range unitfile.Dirs {
			if candidate == "" {
				break
			}
			file := follow(path.Join(dir, candidate))
			if file == "" {
				continue
			}
			// A link to anywhere else is a mask, or brings a unit's file in under the link's name.
			other := path.Base(file)
			if !slices.Contains(unitfile.Dirs, path.Dir(file)) || !unitfile.IsName(other) || path.Ext(other) != path.Ext(name) {
				return name
			}
			if _, instance, found := strings.Cut(name, "@"); found && isTemplate(other) {
				return other[:strings.Index(other, "@")+1] + instance
			}
			return other
		}
	}
	return name
}

// unalias reads the disk, because systemd has yet to load what the config wrote.
func unalias(h host.Host, name string) string {
	return Unalias(name, func(file string) string {
		resolved, err := host.Path(h, file)
		if err != nil || !host.Exists(h, file) {
			return ""
		}
		return path.Join("/", strings.TrimPrefix(resolved, path.Clean(h.Root())))
	})
}
