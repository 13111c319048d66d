// Package names gives the nodes' names their addresses. It does no I/O.
package names

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Host is a wanted node, with the addresses that the cloud has allocated to it so far.
type Host struct {
	cluster.Node
	Addresses map[string]netip.Addr
}

// HostsTable returns the lines of hosts, which are in the spec's order. As in TripleO, the primary network's line
// comes last, and a node has its primary address on a network that its role lacks.
func HostsTable(spec *cluster.Spec, hosts []Host) wire.HostsTable {
	networks := slices.Concat(spec.Networks[1:], spec.Networks[:1])
	table := wire.HostsTable{Domain: spec.Domain}
	for _, network := range networks {
		table.Labels = append(table.Labels, network.DNSLabel())
	}
	for _, role := range spec.Roles {
		table.Roles = append(table.Roles, role.Name)
	}
	var role *cluster.Role
	var position int
	var sources []string // the network behind each of the role's lines
	for _, host := range hosts {
		if len(host.Addresses) == 0 {
			continue
		}
		if host.Role != role {
			role, sources = host.Role, []string{spec.HostnameNetworkOf(host.Role)}
			position = slices.IndexFunc(spec.Roles, func(r cluster.Role) bool { return r.Name == role.Name })
			for _, network := range networks {
				sources = append(sources, spec.NetworkFor(role, network.Name))
			}
		}
		row := wire.HostsRow{Name: host.Name, Role: position, Index: host.Index, Addresses: make([]netip.Addr, len(sources))}
		for i, network := range sources {
			row.Addresses[i] = host.Addresses[network]
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// Shared are the names that a profile gives the cluster as a whole, such as those of its API.
type Shared struct {
	Hosts []wire.HostsEntry
	// ConfigServers has the primary address of each node that serves configs.
	ConfigServers []netip.Addr
	// Missing names the nodes that the names depend on, and that have no address yet. HasAPI means that the API has some.
	Missing []string
	HasAPI  bool
}

// Awaited returns what a node must wait for. A quorum needs every member; any other node needs only some way to the API.
func (s Shared) Awaited(traits setting.Traits) []string {
	if traits.BehindAPI || (traits.FetchesConfig && !s.HasAPI) {
		return s.Missing
	}
	return nil
}
