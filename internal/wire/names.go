package wire

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/setting"
)

// Network is one of the cluster's networks.
type Network struct {
	Name string       `json:"name"`
	CIDR netip.Prefix `json:"cidr"`
	// Isolation always has its Label.
	setting.Isolation
}

// Hostnames returns TripleO's hostname map: a node's FQDN on each of the cluster's networks, and the canonical one.
func (a *Assignment) Hostnames(node string) map[string]string {
	names := map[string]string{"canonical": node + "." + a.Domain}
	for _, network := range slices.Concat(a.Networks, a.OtherNetworks) {
		names[network.Name] = node + "." + network.Label + "." + a.Domain
	}
	return names
}
