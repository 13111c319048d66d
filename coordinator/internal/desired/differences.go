package desired

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
)

// Differences lists how the stored spec would change, so that a plan also shows what needs nothing from the cloud.
func Differences(from, to State) ([]plan.Change, error) {
	if !to.Live() {
		return adoptionChanges(from, to), nil
	}
	after := to.Spec()
	if !from.Live() {
		return append([]plan.Change{{Action: plan.Create, Key: plan.Key{Kind: "cluster", Name: after.Name}, Reason: "has not been applied yet"}},
			adoptionChanges(from, to)...), nil
	}
	before := from.Spec()
	var changes []plan.Change
	compare := func(kind, name string, a, b any, note string) error {
		fields, err := differingKeys(a, b)
		if len(fields) > 0 {
			reason := "its settings change" + settingsReach(b, fields) + note
			changes = append(changes, plan.Change{Action: plan.Update, Key: plan.Key{Kind: kind, Name: name}, Reason: reason, Fields: fields})
		}
		return err
	}

	a, b := *before, *after
	a.Roles, b.Roles = nil, nil
	if err := compare("cluster", after.Name, a, b, ""); err != nil {
		return nil, err
	}
	for _, role := range before.Roles {
		if !hasRole(after, role.Name) {
			changes = append(changes, plan.Change{Action: plan.Delete, Key: plan.Key{Kind: "role", Name: role.Name}, Reason: "no longer in the file"})
		}
		for _, next := range after.Roles {
			if next.Name == role.Name {
				role.Adopted, next.Adopted = nil, nil // each has a line of its own
				if err := compare("role", role.Name, role, next, configReach(from, to, &role, &next)); err != nil {
					return nil, err
				}
			}
		}
	}
	for _, role := range after.Roles {
		if !hasRole(before, role.Name) {
			changes = append(changes, plan.Change{Action: plan.Create, Key: plan.Key{Kind: "role", Name: role.Name}, Reason: "new in the file"})
		}
	}
	for _, file := range slices.Sorted(maps.Keys(to.Bundle.Files)) {
		if old, held := from.Bundle.Files[file]; held && !bytes.Equal(old, to.Bundle.Files[file]) {
			changes = append(changes, plan.Change{Action: plan.Update, Key: plan.Key{Kind: "file", Name: string(file)}, Reason: "its contents change" + fileReach(after, file)})
		}
	}
	return append(changes, adoptionChanges(from, to)...), nil
}

// differingKeys compares two values by their keys in the cluster file.
func differingKeys(a, b any) ([]plan.FieldChange, error) {
	var keys [2]map[string]json.RawMessage
	for i, value := range []any{a, b} {
		data, err := json.Marshal(value)
		if err == nil {
			err = json.Unmarshal(data, &keys[i])
		}
		if err != nil {
			return nil, err
		}
	}
	all := maps.Clone(keys[0])
	maps.Copy(all, keys[1])
	var fields []plan.FieldChange
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if !bytes.Equal(keys[0][key], keys[1][key]) {
			fields = append(fields, describe(key, keys[0][key], keys[1][key])...)
		}
	}
	return fields, nil
}

// brief leaves out what is long, and URLs, which can hold credentials.
func brief(value json.RawMessage) string {
	if len(value) > 80 || bytes.Contains(value, []byte("://")) {
		return "(not shown)"
	}
	return strings.Trim(string(value), `"`)
}
