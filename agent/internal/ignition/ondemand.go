package ignition

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/internal/text"
)

var (
	// eventTarget matches the targets that no ordinary boot reaches.
	eventTarget = text.NewPattern(`^(shutdown|reboot|soft-reboot|halt|poweroff|kexec|exit|final|umount|` +
		`sleep|suspend|hibernate|hybrid-sleep|suspend-then-hibernate|rescue|emergency|system-update)\.target$`)
	triggerKinds = []string{".timer", ".path", ".socket"}
	triggerKey   = text.NewPattern(`(?m)^\s*(?:Unit|Service)\s*=\s*(\S+)`)
)

// onDemand says whether a unit is for an event, and not for now. One that cannot be read is left to systemd to report.
func (u unitFiles) onDemand(full string, config []types.Unit) bool {
	name := parseUnitName(u.unalias(full))
	file, err := u.find(name)
	if err != nil || file == "" || file == maskTarget {
		return false
	}
	install, err := u.readInstall(name, file)
	if err != nil {
		return false
	}
	if by := slices.Concat(install["WantedBy"], install["RequiredBy"], install["UpheldBy"]); len(by) > 0 {
		return !slices.ContainsFunc(by, func(unit string) bool { return !eventTarget.MatchString(unit) })
	}
	if name.kind != ".service" {
		return false
	}
	if slices.ContainsFunc(config, func(other types.Unit) bool { return triggered(other) == full }) {
		return true
	}
	if also := install["Also"]; len(also) > 0 {
		return slices.ContainsFunc(also, func(unit string) bool { return slices.Contains(triggerKinds, path.Ext(unit)) })
	}
	return slices.ContainsFunc(triggerKinds, func(kind string) bool {
		name.kind = kind
		file, _ := u.find(name)
		return file != "" && file != maskTarget
	})
}

// triggered returns the unit that a timer, path or socket starts, and "" for any other.
func triggered(u types.Unit) string {
	kind := parseUnitName(u.Name).kind
	if !slices.Contains(triggerKinds, kind) {
		return ""
	}
	if match := triggerKey.FindStringSubmatch(*cmp.Or(u.Contents, new(""))); match != nil {
		return match[1]
	}
	return strings.TrimSuffix(u.Name, kind) + ".service"
}
