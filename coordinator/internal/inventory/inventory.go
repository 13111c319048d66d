// Package inventory turns a spec and what its nodes say into Ansible inventories and SSH's files. It does no I/O.
//
// An inventory is built by New, PlaceHosts and GiveVariables, in that order. A profile adds to the roles before the second call,
// and to the groups before the third.
package inventory

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Host is a node that has reported.
type Host struct {
	Name string
	Role *cluster.Role
	// Index is the node's place in its role, or cluster.AdoptedIndex.
	Index int
	// Addresses are by network.
	Addresses  map[string]netip.Addr
	FloatingIP netip.Addr
	ServerID   string
	// VolumePath is where the node found its data volume. It is empty if the node has none, or has not said.
	VolumePath string
	Container  wire.NodeContainer
	// HostKeys are as in an authorized_keys file, with no comment.
	HostKeys    []string
	Unreachable bool
}

// Options pick one of the inventories of a cluster.
type Options struct {
	// Style is one of cluster.Styles. Without it, the spec's applies.
	Style string
	// KnownHosts is a path that needs no quotes. With it, Ansible accepts only the host keys in that file.
	KnownHosts string
	// SSHArguments are the operator's further options for ssh. They count only with KnownHosts, whose own would hide them.
	SSHArguments string
}

// Inventory is a cluster's hosts and groups. Once built, it is safe for concurrent use, and the same input gives the same bytes.
type Inventory struct {
	Options
	Spec   *cluster.Spec
	Hosts  []*Host          // sorted by name
	Roles  map[string]*Role // by name
	Groups Groups
	// Vars are those of the group "all".
	Vars Mapping

	// OldNames asks for ansible_ssh_host and ansible_ssh_user, as Ansible had them before 2.0.
	OldNames bool
	// Additive names the lists among the roles' defaults that the operator's values add to, and do not replace.
	Additive []string
	// Yielding names the host variables that are left out even where only a group has a value of the operator's.
	Yielding []string
	// HostVariables appends a profile's variables for a host. It may be nil.
	HostVariables func(Mapping, *Host) Mapping
	// RoleFiles returns inventories of single roles, by file name. It is nil if the profile has none.
	RoleFiles func() map[string][]byte

	// hostNames has, by node, the names of the hosts that do not have their node's.
	hostNames map[string]string
}

// Role is what the hosts of a role have in common.
type Role struct {
	*cluster.Role
	// Groups are those that all of its hosts are in, and MayJoin those that a profile puts them into one by one.
	Groups, MayJoin []string
	// Defaults are muster's variables for the role. They go on a group, so that the operator's group_vars win over them.
	Defaults Mapping
	// joined are the variables that both muster and the cluster file add to. They go on each host.
	joined Mapping
	// moved are the role's own variables, if its group holds other roles too. They go on each host.
	moved Mapping
	// withheld names the variables of muster's that the operator has unset or replaced.
	withheld map[string]bool
}

// New starts an inventory. It keeps the spec and the hosts, which must not change afterwards.
func New(spec *cluster.Spec, hosts []*Host, o Options) *Inventory {
	inv := &Inventory{Options: o, Spec: spec, Hosts: hosts, Roles: map[string]*Role{}, Groups: Groups{}}
	sortHosts(hosts)
	for i := range spec.Roles {
		role := &spec.Roles[i]
		groups := slices.Concat(spec.Inventory.Groups, role.Inventory.Groups, spec.ServiceGroups(role), []string{role.Group()})
		inv.Roles[role.Name] = &Role{Role: role, Groups: groups}
	}
	return inv
}

func sortHosts(hosts []*Host) {
	slices.SortFunc(hosts, func(a, b *Host) int { return cmp.Compare(a.Name, b.Name) })
}

// PlaceHosts puts each host into its role's groups.
func (inv *Inventory) PlaceHosts() {
	for _, role := range inv.Roles {
		slices.Sort(role.Groups)
		role.Groups = slices.Compact(role.Groups)
		inv.Groups.Add(role.Groups...)
	}
	// A role's hosts mostly follow each other, and join its groups together.
	var run []string
	for i, h := range inv.Hosts {
		run = append(run, h.Name)
		if i+1 < len(inv.Hosts) && inv.Hosts[i+1].Role == h.Role {
			continue
		}
		for _, name := range inv.Roles[h.Role.Name].Groups {
			inv.Groups.Join(name, run...)
		}
		run = run[:0]
	}
}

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
