package ansible

import (
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/profile/importer"
)

// muster's inventory neither nests nor ranks the operator's groups, and has no variables for single hosts. So a variable stays
// with its group only where no other place competes for it. Otherwise each role gets the value that Ansible would pick.

// allVariables returns those of every group and host.
func (a *inventory) allVariables() []*setting {
	found := map[*setting]bool{}
	add := func(variables []*setting) {
		for _, s := range variables {
			found[s] = true
		}
	}
	for _, variables := range a.groups {
		add(variables.Children)
	}
	for _, g := range a.list.groups {
		add(g.vars.Children)
	}
	for _, h := range a.list.hosts {
		add(slices.Collect(maps.Values(h.vars)))
	}
	return slices.Collect(maps.Keys(found))
}

// dropOverridden takes out of the inventory's groups what group_vars/all has too, as that wins over them all.
func (a *inventory) dropOverridden() {
	winners := map[string]*setting{}
	for _, s := range a.groups["all"].Entries() {
		winners[s.Key] = s
	}
	for _, g := range a.list.groups {
		g.vars.Children = slices.DeleteFunc(g.vars.Children, func(s *setting) bool {
			if winners[s.Key] != nil {
				importer.Replace(s, winners[s.Key])
			}
			return winners[s.Key] != nil
		})
	}
}

// isBelowRoles reports whether a role's variables always win over the group's.
func isBelowRoles(group string) bool { return group == "all" || group == "OSEv3" }

// layer is the variables that a group has in one place.
type layer struct {
	group     string
	variables []*setting
}

// layersOf returns those that reach some hosts, each before those that win over it. Any file in group_vars wins over the inventory.
func (a *inventory) layersOf(like *likeHosts) []layer {
	inInventory := importer.Each(like.groups, func(g *group) layer { return layer{g.name, g.vars.Children} })
	inFiles := importer.Each(like.groups, func(g *group) layer { return layer{g.name, a.groups[g.name].Entries()} })
	return append(inInventory, inFiles...)
}

// contestedNames returns the variables that groups cannot keep, as some host has them from two places or from a group that changes.
func (a *inventory) contestedNames(sets []*likeHosts) map[string]bool {
	contested := map[string]bool{nodeGroupVariable: true}
	for _, like := range sets {
		owners := map[string]string{}
		for _, l := range a.layersOf(like) {
			for _, s := range l.variables {
				other := owners[s.Key]
				twice := like.vars[s.Key] != nil || other != "" && other != "all" && other != l.group
				contested[s.Key] = contested[s.Key] || twice || !keepsItsVariables(l.group)
				owners[s.Key] = l.group
			}
		}
	}
	return contested
}

// settleVariables moves the contested variables to the roles, and leaves all others in a.groups.
func (a *inventory) settleVariables(sets []*likeHosts) {
	contested := a.contestedNames(sets)
	moved, inUse := map[*setting]bool{}, map[string]bool{}
	for _, like := range sets {
		winners, outranked := map[string]*setting{}, map[string]bool{nodeGroupVariable: true}
		for _, l := range a.layersOf(like) {
			inUse[l.group] = true
			for _, s := range l.variables {
				winners[s.Key] = s
				outranked[s.Key] = outranked[s.Key] || contested[s.Key] && !isBelowRoles(l.group)
			}
		}
		for name, s := range winners {
			if outranked[name] && like.vars[name] == nil {
				like.vars[name], moved[s] = s, true
			}
		}
	}
	a.joinVariables()
	if len(sets) == 0 {
		return
	}
	for name, variables := range a.groups {
		variables.Children = slices.DeleteFunc(variables.Children, func(s *setting) bool {
			leaves := !keepsItsVariables(name) || contested[s.Key] && inUse[name] && !isBelowRoles(name)
			if leaves && !moved[s] {
				s.Skip("no host gets this value")
			}
			return leaves
		})
	}
}

// joinVariables lays each group's group_vars over its variables in the inventory.
func (a *inventory) joinVariables() {
	for name, g := range a.list.groups {
		if a.groups[name] != nil {
			a.groups[name] = g.vars.Merge(a.groups[name].Children, importer.Replace)
		} else if len(g.vars.Children) > 0 {
			a.groups[name] = g.vars
		}
	}
}
