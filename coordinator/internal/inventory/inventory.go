// Package inventory turns a spec and what its nodes say into Ansible inventories. It does no I/O.
package inventory

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/cluster"
)

// Host is a node that has reported.
type Host struct {
	Name string
	Role *cluster.Role
	// Addresses are by network.
	Addresses  map[string]netip.Addr
	FloatingIP netip.Addr
	Container  wire.NodeContainer
	// New means never installed. It counts only for a master or worker that is reachable.
	New, Unreachable bool
}

func (h *Host) isNode() bool { return h.Role.Kind == cluster.Master || h.Role.Kind == cluster.Worker }

func (h *Host) isNew() bool { return h.isNode() && h.New && !h.Unreachable }

const (
	nodesGroup    = "nodes"
	newNodesGroup = "new_nodes"
)

var kindGroups = map[cluster.Kind]string{cluster.Bootstrap: "bootstrap", cluster.Master: "masters", cluster.Worker: "workers"}

// Inventory is a cluster's hosts and groups. It is safe for concurrent use, and the same input gives the same bytes.
type Inventory struct {
	spec   *cluster.Spec
	hosts  []Host              // by name
	groups map[string][]string // each by name
}

// Build keeps the spec and the hosts' maps, which must not change afterwards.
func Build(spec *cluster.Spec, hosts []Host) *Inventory {
	inv := &Inventory{spec: spec, hosts: slices.Clone(hosts), groups: map[string][]string{nodesGroup: nil, newNodesGroup: nil}}
	slices.SortFunc(inv.hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	for _, group := range kindGroups {
		inv.groups[group] = nil
	}
	byRole := map[string][]string{}
	for i := range spec.Roles {
		role := &spec.Roles[i]
		byRole[role.Name] = groupsOf(spec, role)
		for _, group := range byRole[role.Name] {
			inv.groups[group] = nil
		}
	}
	for i := range inv.hosts {
		host := &inv.hosts[i]
		join := func(group string) { inv.groups[group] = append(inv.groups[group], host.Name) }
		for _, group := range byRole[host.Role.Name] {
			join(group)
		}
		if host.isNode() {
			join(nodesGroup)
		}
		if host.isNew() {
			join(newNodesGroup)
		}
	}
	return inv
}

var notInTag = regexp.MustCompile(`[^A-Za-z0-9-]`)

// groupsOf returns the groups that a role's name and kind give. The tags keep their hyphens, because playbooks name them.
func groupsOf(spec *cluster.Spec, role *cluster.Role) []string {
	hostType, _ := role.HostTypes()
	tag := func(key, value string) string { return "tag_" + key + "_" + notInTag.ReplaceAllString(value, "_") }
	groups := []string{
		strings.ReplaceAll(role.Name, "-", "_"),
		tag("env", spec.Name), tag("host-type", hostType), tag("env-host-type", spec.Name+"-openshift-"+hostType),
	}
	if group, ok := kindGroups[role.Kind]; ok && group != groups[0] {
		groups = append(groups, group)
	}
	return groups
}
