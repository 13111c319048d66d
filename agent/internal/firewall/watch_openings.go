package firewall

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// caller is someone whom the firewall should let in over one of the node's networks.
type caller struct {
	// name follows "from" in a warning.
	name    string
	source  netip.Prefix
	traffic []setting.Port
}

// callersOn returns the sources of the node's openings whose packets come in over a network.
func (q Query) callersOn(network wire.Network) (callers []caller) {
	hosts, addresses := q.Hosts.Table(), map[string][]netip.Addr{}
	add := func(name string, source netip.Prefix, traffic wire.Traffic) {
		at := slices.IndexFunc(callers, func(c caller) bool { return c.name == name })
		if at < 0 {
			at, callers = len(callers), append(callers, caller{name: name, source: source})
		}
		callers[at].traffic = append(callers[at].traffic, portsIn(traffic)...)
	}
	for _, o := range q.Openings {
		for _, from := range o.Ranges {
			switch {
			case from.Overlaps(network.CIDR) && from.Bits() <= network.CIDR.Bits():
				add("the network "+network.Name, network.CIDR, o.Port)
			case from.Overlaps(network.CIDR) || q.routesFrom(network, from):
				add(from.String(), from, o.Port)
			}
		}
		for _, role := range o.Roles {
			if _, known := addresses[role]; !known {
				addresses[role] = hosts.AddressesOf(role)
			}
			// One node stands for its role. A role with no other node here has nobody to shut out.
			at := slices.IndexFunc(addresses[role], func(a netip.Addr) bool { return network.CIDR.Contains(a) && a != q.Addresses[network.Name] })
			if at < 0 {
				continue
			}
			name, peer := "the role "+role, addresses[role][at]
			if role == wire.EveryRole {
				name = "the cluster"
			}
			add(name, netip.PrefixFrom(peer, peer.BitLen()), o.Port)
		}
	}
	return callers
}

// routesFrom takes a range that is on none of the node's networks to come over the first of its IP version.
func (q Query) routesFrom(network wire.Network, from netip.Prefix) bool {
	first := slices.IndexFunc(q.Networks, func(n wire.Network) bool { return n.CIDR.Addr().Is6() == from.Addr().Is6() })
	return first >= 0 && q.Networks[first].Name == network.Name &&
		!slices.ContainsFunc(q.Networks, func(n wire.Network) bool { return n.CIDR.Overlaps(from) })
}

// portsIn gives all of a protocol every port, whether or not it has ports. TCP and UDP stand for all traffic.
func portsIn(traffic wire.Traffic) []setting.Port {
	switch {
	case traffic.To != 0:
		return []setting.Port{setting.Port(traffic)}
	case traffic.Protocol == string(setting.AllProtocols):
		return []setting.Port{everyPort("tcp"), everyPort("udp")}
	}
	return []setting.Port{everyPort(traffic.Protocol)}
}

func everyPort(protocol string) setting.Port {
	return setting.Port{From: 1, To: 65535, Protocol: protocol}
}
