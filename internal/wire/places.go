package wire

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// Place is where a node is on one of the cluster's networks.
type Place struct {
	// Name is the network's that was asked for.
	Name string
	// On is that network or, where the role lacks it, the primary. Its GatewayIP is always set.
	On Network
	// Address is not valid until the cloud has allocated it.
	Address netip.Prefix
}

// Places returns one for each of the cluster's networks, the role's first.
func (a *Assignment) Places(d *Directory) []Place {
	var places []Place
	for i, network := range slices.Concat(a.Networks, a.OtherNetworks) {
		on := network
		if i >= len(a.Networks) {
			on = a.Networks[0]
		}
		on.GatewayIP = cmp.Or(on.GatewayIP, on.CIDR.Addr().Next())
		places = append(places, Place{network.Name, on, netip.PrefixFrom(d.Addresses[on.Name], on.CIDR.Bits())})
	}
	return places
}

// Variables returns what every hook gets, as NAME=value. docs/customise-nodes.md lists them.
func (a *Assignment) Variables(node string, d *Directory) []string {
	var own []string
	for _, network := range a.Networks {
		own = append(own, network.Name)
	}
	names := a.Hostnames(node)
	variables := []string{
		"MUSTER_CLUSTER=" + a.Cluster, "MUSTER_NODE=" + node, "MUSTER_FQDN=" + names["canonical"],
		"MUSTER_ROLE=" + a.Role, "MUSTER_INDEX=" + strconv.Itoa(a.Index), "MUSTER_NETWORKS=" + strings.Join(own, " "),
	}
	for _, place := range a.Places(d) {
		var ip, address, vlan string
		if place.Address.IsValid() {
			ip, address = place.Address.Addr().String(), place.Address.String()
		}
		if place.On.VLAN != 0 {
			vlan = strconv.Itoa(place.On.VLAN)
		}
		var routes []string
		for _, route := range place.On.Routes {
			routes = append(routes, route.Destination.String()+","+route.Nexthop.String())
		}
		prefix := "MUSTER_" + strings.ToUpper(place.Name)
		variables = append(variables,
			prefix+"_IP="+ip, prefix+"_ADDRESS="+address, prefix+"_PREFIX="+strconv.Itoa(place.On.CIDR.Bits()),
			prefix+"_CIDR="+place.On.CIDR.String(), prefix+"_VLAN="+vlan, prefix+"_GATEWAY="+place.On.GatewayIP.String(),
			prefix+"_ROUTES="+strings.Join(routes, " "), prefix+"_FQDN="+names[place.Name])
	}
	return variables
}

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
