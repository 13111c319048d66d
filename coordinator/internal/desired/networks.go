package desired

import (
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// assignNetworks fills in an assignment's networks, names and services.
func assignNetworks(a *wire.Assignment, spec *cluster.Spec, role *cluster.Role) {
	a.Domain = spec.Domain
	for _, network := range spec.Networks {
		given := wire.Network{Name: network.Name, CIDR: network.CIDR, Isolation: network.Isolation}
		given.Label = network.DNSLabel()
		if slices.Contains(role.Networks, network.Name) {
			a.Networks = append(a.Networks, given)
		} else {
			a.OtherNetworks = append(a.OtherNetworks, given)
		}
	}
	a.Services = map[string]string{}
	for _, service := range role.Services {
		a.Services[service] = spec.NetworkOfService(role, service)
	}
}
