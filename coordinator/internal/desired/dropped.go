package desired

import (
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

// keptDropped is how many dropped keys, and how many dropped groups, a role remembers.
const keptDropped = 256

// droppedUnder returns, by role, the metadata keys and security groups that earlier specs named and the next one does not.
func (s State) droppedUnder(next *cluster.Spec) map[string]provider.Dropped {
	was := s.Spec()
	if was.Provider.OpenStack == nil || next.Provider.OpenStack == nil {
		return nil
	}
	var all map[string]provider.Dropped
	for i := range next.Roles {
		role := &next.Roles[i]
		former, earlier := roleNamed(was, role.Name), s.Dropped[role.Name]
		if former == nil {
			continue
		}
		dropped := provider.Dropped{
			MetadataKeys:   leftBehind(earlier.MetadataKeys, metadataKeys(was, former), metadataKeys(next, role)),
			SecurityGroups: leftBehind(earlier.SecurityGroups, existingGroups(was, former), existingGroups(next, role)),
		}
		if len(dropped.MetadataKeys)+len(dropped.SecurityGroups) == 0 {
			continue
		}
		if all == nil {
			all = map[string]provider.Dropped{}
		}
		all[role.Name] = dropped
	}
	return all
}

func leftBehind(earlier, before, now []string) []string {
	names := slices.DeleteFunc(slices.Concat(earlier, before), func(name string) bool { return slices.Contains(now, name) })
	return names[max(0, len(names)-keptDropped):]
}

func metadataKeys(spec *cluster.Spec, role *cluster.Role) []string {
	return slices.Sorted(maps.Keys(spec.ServerMetadata(cluster.Node{Role: role})))
}

// existingGroups returns the groups that a role's ports get and muster does not make.
func existingGroups(spec *cluster.Spec, role *cluster.Role) []string {
	create := spec.Provider.OpenStack.CreateSecurityGroups
	if len(role.SecurityGroups) == 0 && create != nil && !*create {
		return []string{"default"}
	}
	return role.SecurityGroups
}
