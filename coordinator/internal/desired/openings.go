package desired

import (
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// assignPorts fills in what a role's firewall lets in.
func assignPorts(a *wire.Assignment, spec *cluster.Spec, role *cluster.Role) {
	a.Ports = append(spec.ServicePorts(role), spec.GossipPorts()...)
}
