package inventory

import (
	"maps"
	"slices"
)

// Group is a group of hosts in an inventory.
type Group struct {
	Hosts, Children []string
	Vars            Mapping
	parents         []string
}

// Groups holds an inventory's groups by name. Empty ones are kept.
type Groups map[string]*Group

func (gs Groups) get(name string) *Group {
	if gs[name] == nil {
		gs[name] = &Group{}
	}
	return gs[name]
}

// Add makes those of the groups that are not there yet.
func (gs Groups) Add(names ...string) {
	for _, name := range names {
		gs.get(name)
	}
}

// Names returns the groups' names, sorted.
func (gs Groups) Names() []string { return slices.Sorted(maps.Keys(gs)) }

// Join puts hosts into a group.
func (gs Groups) Join(name string, hosts ...string) {
	g := gs.get(name)
	g.Hosts = append(g.Hosts, hosts...)
}

// Give sets variables of a group.
func (gs Groups) Give(name string, vars Mapping) {
	g := gs.get(name)
	g.Vars = g.Vars.Overlaid(vars)
}

// Nest makes groups the children of another.
func (gs Groups) Nest(parent string, children ...string) {
	g := gs.get(parent)
	for _, name := range children {
		if child := gs.get(name); child != g {
			g.Children = append(g.Children, name)
			child.parents = append(child.parents, parent)
		}
	}
}

// Members returns a group's hosts and then its children's, as Ansible's groups variable does.
func (gs Groups) Members(name string) []string {
	hosts := slices.Clone(gs[name].Hosts)
	for _, child := range gs[name].Children {
		hosts = append(hosts, gs.Members(child)...)
	}
	return hosts
}

func (gs Groups) depth(name string) int {
	depth := 0
	for _, parent := range gs[name].parents {
		depth = max(depth, gs.depth(parent)+1)
	}
	return depth
}
