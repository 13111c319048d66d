package cluster

import (
	"net/netip"
	"slices"
)

// DriverOVN is the Octavia driver that keeps the client's address, so that the members' security groups apply. It has one method of
// balancing, no filter of its own and no idle time-outs.
const DriverOVN = "ovn"

// linkLocal is where VRRP comes from over IPv6.
const linkLocal PortSource = "fe80::/10"

// sources returns From, or its default.
func (b Balancer) sources() []PortSource {
	switch {
	case b.From != nil:
		return b.From
	case b.FloatingIP:
		return []PortSource{SourceAnywhere}
	}
	return []PortSource{SourceCluster}
}

// ClientsOf returns the ranges that may connect to a load balancer, or none if anyone may.
// A listener's filter knows no roles, so they are the primary network.
func ClientsOf(s *Spec, b Balancer) []netip.Prefix {
	from := s.Resolve(b.sources())
	if from.Anywhere {
		return nil
	}
	ranges := append(from.Ranges, s.Primary().CIDR)
	if from.Cluster {
		ranges = append(ranges, PodRanges(s)...)
	}
	return ranges
}

// impliedPorts returns what a role must let in for the cluster's shared addresses to work.
func (s *Spec) impliedPorts(role *Role) (openings []Opening) {
	for _, name := range s.BalancersOf(role.Name) {
		b := s.LoadBalancers[name]
		// A proxy, and every driver's monitor, connects from an address on the primary network that nobody knows beforehand.
		from := []PortSource{PortSource(s.Primary().CIDR.String())}
		// The cloud's default driver may be OVN.
		if b.Provider == "" || b.Provider == DriverOVN {
			from = append(from, b.sources()...)
		}
		for _, port := range b.Ports {
			openings = append(openings, Opening{Port: port.OnMember(), From: from})
		}
	}
	var peers []PortSource
	for _, v := range s.VirtualIPs {
		if slices.Contains(v.Roles, role.Name) {
			for _, peer := range v.Roles {
				peers = append(peers, PortSource(peer))
			}
			if network, _ := s.NetworkOfVirtualIP(v); network.CIDR.Addr().Is6() {
				peers = append(peers, linkLocal)
			}
		}
	}
	if len(peers) > 0 {
		slices.Sort(peers)
		openings = append(openings, Opening{Protocol: "vrrp", From: slices.Compact(peers)})
	}
	return openings
}
