// Package unitfile says which files belong to a systemd unit, and which it reads. A node restarts units by these rules,
// and a plan names those units by the same. It does no I/O.
package unitfile

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// Dirs are where systemd looks for units that outlast a boot. The first that has a file wins.
var Dirs = []string{"/etc/systemd/system", "/usr/local/lib/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system"}

var unitName = text.NewPattern(`^[\w:.\\-]+(@[\w:.\\@-]*)?\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$`)

// IsName says whether systemd allows a unit of that name.
func IsName(name string) bool { return unitName.MatchString(name) && len(name) <= 255 }

// Owner returns the unit whose file or drop-in is at a path, or "".
func Owner(name string) string {
	if dir, isDropin := strings.CutSuffix(path.Dir(name), ".d"); isDropin && path.Ext(name) == ".conf" {
		name = dir
	}
	if slices.Contains(Dirs, path.Dir(name)) && IsName(path.Base(name)) {
		return path.Base(name)
	}
	return ""
}

// Expand replaces the specifiers that stand for parts of a unit's name.
func Expand(word, name string) string {
	stem := strings.TrimSuffix(name, path.Ext(name))
	prefix, instance, _ := strings.Cut(stem, "@")
	last := prefix[strings.LastIndexByte(prefix, '-')+1:]
	return strings.NewReplacer("%n", name, "%N", stem, "%p", prefix, "%i", instance, "%j", last).Replace(word)
}

// TemplateOf returns a@.service for both a@b.service and a@.service, and "" for a plain unit.
func TemplateOf(name string) string {
	prefix, _, found := strings.Cut(name, "@")
	if !found {
		return ""
	}
	return prefix + "@" + path.Ext(name)
}
