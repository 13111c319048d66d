package desired

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/pkg/cluster"
)

// hookKeys hold commands, and so perhaps passwords.
var hookKeys = []string{"preNetwork", "networkConfig", "upgradeInit", "preConfig", "configCommand", "hooks"}

// describe shows how one key differs. Of extra config and hooks it shows the inner keys, and never a value or a command.
func describe(key string, from, to json.RawMessage) []plan.FieldChange {
	if key != "extraConfig" && !slices.Contains(hookKeys, key) {
		return []plan.FieldChange{{Name: key, From: brief(from), To: brief(to)}}
	}
	var before, after map[string]json.RawMessage
	_, _ = json.Unmarshal(from, &before), json.Unmarshal(to, &after) // either may be absent
	all := map[string]json.RawMessage{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	var fields []plan.FieldChange
	for _, inner := range slices.Sorted(maps.Keys(all)) {
		show := func(value json.RawMessage) string {
			if value != nil && (key == "extraConfig" || key == "hooks" || inner == "command") {
				return "(not shown)"
			}
			return brief(value)
		}
		if string(before[inner]) != string(after[inner]) {
			fields = append(fields, plan.FieldChange{Name: key + "." + inner, From: show(before[inner]), To: show(after[inner])})
		}
	}
	return fields
}

const (
	newUserData  = "; user-data reaches only new servers"
	onceNetwork  = "; without onUpdate, networkConfig reaches only servers where it has not run"
	undoesConfig = "; its nodes undo their Ignition config, unless another server gave it: its units stop, and its files and keys go"
)

// settingsReach says which of these changes to the cluster, or to a role, will pass running nodes by.
func settingsReach(changed any, fields []plan.FieldChange) (notes string) {
	has := func(names ...string) bool {
		return slices.ContainsFunc(fields, func(f plan.FieldChange) bool { return slices.Contains(names, f.Name) })
	}
	if has("userData") {
		notes += newUserData
	}
	if role, ok := changed.(cluster.Role); ok && !role.NetworkConfig.OnUpdate &&
		has("networkConfig.command", "networkConfig.file", "networkConfig.osNetConfig") {
		notes += onceNetwork
	}
	return notes
}

// configReach warns of a role that loses its config.
func configReach(from, to State, before, after *cluster.Role) string {
	if from.ignition(before) != nil && to.ignition(after) == nil {
		return undoesConfig
	}
	return ""
}

// fileReach is settingsReach for a file whose contents change.
func fileReach(spec *cluster.Spec, file cluster.File) (notes string) {
	if slices.Contains(spec.UserData, file) || slices.ContainsFunc(spec.Roles, func(r cluster.Role) bool { return slices.Contains(r.UserData, file) }) {
		notes += newUserData
	}
	if slices.ContainsFunc(spec.Roles, func(r cluster.Role) bool {
		return !r.NetworkConfig.OnUpdate && (r.NetworkConfig.File == file || r.NetworkConfig.OSNetConfig == file)
	}) {
		notes += onceNetwork
	}
	return notes
}
