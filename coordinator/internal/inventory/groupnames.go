package inventory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// groupKey says what a group of the style plain stands for. One that the cluster file names has only a name.
type groupKey struct{ prefix, name, value string }

func namedGroup(name string) groupKey          { return groupKey{name: name} }
func clusterGroup(spec *cluster.Spec) groupKey { return groupKey{prefix: "cluster_", name: spec.Name} }
func zoneGroup(zone string) groupKey           { return groupKey{prefix: "zone_", name: zone} }
func labelGroup(key, value string) groupKey    { return groupKey{"label_", key, value} }

// written returns the group's name before it is made safe.
func (k groupKey) written() string {
	if k.value == "" {
		return k.prefix + k.name
	}
	return k.prefix + k.name + "_" + k.value
}

// rank is lower for a group with a better claim to its name.
func (k groupKey) rank() int {
	switch {
	case safeName(k.written()) != k.written():
		return 2
	case k.prefix != "":
		return 1
	}
	return 0
}

// safeName replaces each character that Ansible warns of in a group's name.
func safeName(name string) string {
	return strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' {
			return c
		}
		return '_'
	}, name)
}

// groupNames has the name of each group of the style plain. No two are the same.
type groupNames map[groupKey]string

// nameGroups never merges two groups whose names differ only until they are made safe, as each would get the other's variables and
// plays. The one with the best claim keeps the name. The others get a suffix, which depends on nothing but what they stand for.
func nameGroups(spec *cluster.Spec, derived map[groupKey]bool) groupNames {
	keys := maps.Clone(derived)
	for i := range spec.Roles {
		role := &spec.Roles[i]
		for _, name := range slices.Concat([]string{role.Group()}, spec.Inventory.Groups, role.Inventory.Groups, spec.ServiceGroups(role)) {
			keys[joinedGroup(role, name)] = true
		}
	}
	claims := map[string][]groupKey{}
	for key := range keys {
		name := safeName(key.written())
		claims[name] = append(claims[name], key)
	}
	names := groupNames{}
	for name, rivals := range claims {
		slices.SortFunc(rivals, func(a, b groupKey) int { return cmp.Compare(a.rank(), b.rank()) })
		if len(rivals) == 1 || rivals[0].rank() < rivals[1].rank() {
			names[rivals[0]] = name
			rivals = rivals[1:]
		}
		for _, key := range rivals {
			digest := sha256.Sum256([]byte(key.prefix + "\n" + key.name + "\n" + key.value))
			names[key] = fmt.Sprintf("%s_%x", name, digest[:4])
			for claims[names[key]] != nil {
				names[key] += "_"
			}
		}
	}
	// A group that only groupVars names is empty, and may be filled by another inventory.
	for name := range spec.Inventory.GroupVars {
		if name != "all" && !keys[namedGroup(name)] {
			names[namedGroup(name)] = names.meantBy(name)
		}
	}
	return names
}

// joinedGroup takes a role's own name for its group, however that is spelt.
func joinedGroup(role *cluster.Role, name string) groupKey {
	if safeName(name) == role.Group() {
		return namedGroup(role.Group())
	}
	return namedGroup(name)
}

// meantBy returns the group that a key of groupVars stands for, which may be written as it was before it was made safe.
func (n groupNames) meantBy(written string) string {
	var found []string
	for key, name := range n {
		if key.written() == written {
			found = append(found, name)
		}
	}
	if len(found) == 1 {
		return found[0]
	}
	return safeName(written)
}

// rewrite returns a spec in which the operator's groups have these names.
func (n groupNames) rewrite(spec *cluster.Spec) *cluster.Spec {
	out := *spec
	out.Roles = slices.Clone(spec.Roles)
	out.Inventory.Groups = nil
	for i := range out.Roles {
		role := &out.Roles[i]
		role.Inventory.Groups = slices.Concat(spec.Inventory.Groups, role.Inventory.Groups)
		for j, name := range role.Inventory.Groups {
			role.Inventory.Groups[j] = n[joinedGroup(role, name)]
		}
	}
	out.Inventory.GroupVars = map[string]map[string]setting.Data{}
	for _, written := range slices.Sorted(maps.Keys(spec.Inventory.GroupVars)) {
		name := cmp.Or(n[namedGroup(written)], written)
		out.Inventory.GroupVars[name] = merged(out.Inventory.GroupVars[name], spec.Inventory.GroupVars[written])
	}
	return &out
}
