package cluster

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/setting"
)

// maxOpenings is the number of rules that a project may have by default. Plain entries have never had a limit, and do not count.
const maxOpenings = 100

func (c roleChecker) checkPorts(entries []Opening, path string) {
	count := len(slices.DeleteFunc(slices.Clone(entries), Opening.IsPlain))
	if count > maxOpenings {
		c.add(path, "has %d entries with from or protocol, and the limit is %d; join neighbouring ports, as in 8000-8099", count, maxOpenings)
		return
	}
	for i, o := range entries {
		at := itemPath(path, i)
		c.checkTraffic(o, at)
		c.checkSources(c.spec, at+".from", o.From)
		if o.Protocol.IsIPv6Only() && c.spec.Provider.OpenStack != nil && !c.fromIPv6(o.From) {
			c.add(at+".protocol", "Neutron takes %s only over IPv6; give from IPv6 ranges alone, or give the cluster an IPv6 network", quoted(o.Protocol))
		}
	}
}

func (c roleChecker) checkTraffic(o Opening, at string) {
	var spelt setting.Protocol
	err := spelt.UnmarshalText([]byte(o.Protocol))
	hasPort := o.Port != setting.Port{}
	switch {
	case o.Protocol == "" && !hasPort:
		c.add(at+".port", "is missing; give a port, or a protocol to open all of it, as in {protocol: all}")
	case o.Protocol == "":
	case err != nil:
		c.add(at+".protocol", "cannot use %s: %v", quoted(o.Protocol), err)
	case spelt != o.Protocol:
		c.add(at+".protocol", "write %s as %s", quoted(o.Protocol), spelt)
	case hasPort && !o.Protocol.HasPorts():
		c.add(at+".port", "only tcp, udp and sctp take port numbers, and the protocol is %s; remove port, or change protocol", o.Protocol)
	case hasPort && o.Port.Protocol != string(o.Protocol):
		c.add(at+".protocol", "is %s, but the port is %s; keep one of the two, or write an entry for each", o.Protocol, o.Port)
	}
}

// fromIPv6 reports whether each of some sources can have an IPv6 address.
func (c roleChecker) fromIPv6(from []PortSource) bool {
	sources := c.spec.Resolve(from)
	onlyRanges := from != nil && !sources.Anywhere && !sources.Cluster && sources.Roles == nil
	return !slices.ContainsFunc(sources.Ranges, func(r netip.Prefix) bool { return r.Addr().Is4() }) &&
		(onlyRanges || slices.ContainsFunc(c.spec.Networks, func(n Network) bool { return n.CIDR.Addr().Is6() }))
}
