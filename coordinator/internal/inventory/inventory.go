// Package inventory turns a spec and what its nodes say into Ansible inventories and SSH's files. It does no I/O.
package inventory

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Host is a node that has reported.
type Host struct {
	Name string
	Role *cluster.Role
	// Addresses are by network.
	Addresses  map[string]netip.Addr
	FloatingIP netip.Addr
	ServerID   string
	// VolumePath is where the node found its data volume. It is empty if the node has none, or has not said.
	VolumePath string
	Container  wire.NodeContainer
	// HostKeys are as in an authorized_keys file, with no comment.
	HostKeys []string
	// New, NewMaster and NewEtcd mean never installed as a node, as a master and as a member of etcd.
	// They count only for a reachable host that is meant to be one.
	New, NewMaster, NewEtcd bool
	EtcdMember, Unreachable bool
	// Arrival is lower for a master or an etcd host that was installed earlier.
	Arrival int
}

func isNode(role *cluster.Role) bool {
	return role.Kind == cluster.Master || role.Kind == cluster.Worker
}

func (h *Host) isNew() bool { return isNode(h.Role) && h.New && !h.Unreachable }

func (h *Host) isNewMaster() bool {
	return h.Role.Kind == cluster.Master && h.NewMaster && !h.Unreachable
}

// Options pick one of the inventories of a cluster.
type Options struct {
	// Style is one of cluster.Styles. Without it, the spec's applies.
	Style string
	// KnownHosts is a path that needs no quotes. With it, Ansible accepts only the host keys in that file.
	KnownHosts string
	// SSHArguments are the operator's further options for ssh. They count only with KnownHosts, whose own would hide them.
	SSHArguments string
	// scaleUp keeps new hosts out of the groups of installed ones, as the scale-up playbooks need.
	scaleUp bool
}

// Inventory is a cluster's hosts and groups. It is safe for concurrent use, and the same input gives the same bytes.
type Inventory struct {
	Options
	spec   *cluster.Spec
	hosts  []Host // by name
	groups map[string]*group
	// vars are those of the group "all".
	vars mapping
	// roles has each role of the spec, by name.
	roles map[string]*roleEntry
}

// roleEntry is what the hosts of a role have in common.
type roleEntry struct {
	*cluster.Role
	// groups are those that all of its hosts are in, but for etcd.
	groups []string
	// wantsEtcd means that its hosts are to be members of etcd.
	wantsEtcd bool
	// defaults are muster's variables for the role. They go on a group, so that the operator's group_vars win over them.
	defaults mapping
	// joined are the variables that both muster and the cluster file add to. They go on each host.
	joined mapping
	// moved are the role's own variables, if its group holds other roles too. They go on each host.
	moved mapping
	// withheld names the variables of muster's that the operator has unset or replaced.
	withheld map[string]bool
	labels   mapping
}

// Build keeps the spec and the hosts' maps, which must not change afterwards.
func Build(spec *cluster.Spec, hosts []Host, o Options) *Inventory {
	o.Style = cmp.Or(o.Style, spec.Inventory.Style, cluster.StyleTripleO)
	inv := &Inventory{Options: o, spec: spec, hosts: slices.Clone(hosts), groups: map[string]*group{}, roles: map[string]*roleEntry{}}
	slices.SortFunc(inv.hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	for i := range spec.Roles {
		role := &spec.Roles[i]
		inv.roles[role.Name] = &roleEntry{Role: role, groups: inv.groupsOf(role), wantsEtcd: wantsEtcd(spec, role)}
	}
	inv.formGroups()
	inv.giveGroupsVariables()
	return inv
}

func (inv *Inventory) roleOf(h *Host) *roleEntry { return inv.roles[h.Role.Name] }
