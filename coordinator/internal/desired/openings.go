package desired

import (
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// assignPorts fills in what a role's firewall lets in.
func assignPorts(a *wire.Assignment, spec *cluster.Spec, role *cluster.Role) {
	a.Ports = append(spec.ServicePorts(role), spec.GossipPorts()...)
	for _, entry := range spec.Openings(role) {
		if !entry.IsServicePort() {
			a.Openings = append(a.Openings, openingOf(spec, entry))
		}
	}
}

// openingOf names roles and not their addresses, so that the assignment stays the same as nodes come and go.
func openingOf(spec *cluster.Spec, entry cluster.Opening) wire.Opening {
	from := spec.Resolve(entry.From)
	o := wire.Opening{Port: wire.Traffic{From: entry.Port.From, To: entry.Port.To, Protocol: string(entry.IPProtocol())}, Ranges: from.Ranges}
	switch {
	case entry.From == nil || from.Anywhere:
		o.Ranges = cluster.Everywhere()
	case from.Cluster:
		o.Ranges = append(o.Ranges, cluster.PodRanges(spec)...)
		o.Roles = []string{wire.EveryRole}
	default:
		for _, role := range from.Roles {
			o.Roles = append(o.Roles, role.Name)
		}
	}
	slices.Sort(o.Roles)
	return o
}
