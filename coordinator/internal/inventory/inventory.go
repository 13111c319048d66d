// Package inventory turns a spec and what its nodes say into Ansible inventories and SSH's files. It does no I/O.
package inventory

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/cluster"
)

// Host is a node that has reported.
type Host struct {
	Name string
	Role *cluster.Role
	// Addresses are by network.
	Addresses          map[string]netip.Addr
	FloatingIP         netip.Addr
	ServerID, VolumeID string
	Container          wire.NodeContainer
	// HostKeys are as in an authorized_keys file, with no comment.
	HostKeys []string
	// New and NewMaster mean never installed as a node, and as a master. They count only for a host of that kind that is reachable.
	New, NewMaster, Unreachable bool
}

func (h *Host) isNode() bool { return h.Role.Kind == cluster.Master || h.Role.Kind == cluster.Worker }

func (h *Host) isNew() bool { return h.isNode() && h.New && !h.Unreachable }

func (h *Host) isNewMaster() bool {
	return h.Role.Kind == cluster.Master && h.NewMaster && !h.Unreachable
}

// Options pick one of the inventories of a cluster.
type Options struct {
	// Style is one of cluster.Styles. Without it, the spec's applies.
	Style string
	// KnownHosts is a path that needs no quotes. With it, Ansible accepts only the host keys in that file.
	KnownHosts string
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
	// labels has each role's openshift_node_labels.
	labels map[*cluster.Role]mapping
}

// Build keeps the spec and the hosts' maps, which must not change afterwards.
func Build(spec *cluster.Spec, hosts []Host, o Options) *Inventory {
	o.Style = cmp.Or(o.Style, spec.Inventory.Style, cluster.StyleTripleO)
	inv := &Inventory{Options: o, spec: spec, hosts: slices.Clone(hosts), groups: map[string]*group{}, labels: map[*cluster.Role]mapping{}}
	slices.SortFunc(inv.hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	for i := range spec.Roles {
		role := &spec.Roles[i]
		for name, label := range role.Labels() {
			inv.labels[role] = append(inv.labels[role], variable{name, text(label)})
		}
		sorted(inv.labels[role])
	}
	inv.formGroups()
	inv.giveGroupsVariables()
	return inv
}
