package cluster

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

var (
	networkName = newNameRule(`[a-z]([a-z0-9_]*[a-z0-9])?`, 32)
	// reservedNetworks would give a <network>_ip or fqdn_<network> variable that means something else.
	reservedNetworks = []string{"etcd", "openshift", "openshift_public", "canonical"}

	loopbackRange = netip.MustParsePrefix("127.0.0.0/8")
	// unusableRanges hold no address by which one node could reach another.
	unusableRanges = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("224.0.0.0/4"),
		netip.MustParsePrefix("::/64"), netip.MustParsePrefix("fe80::/10"), netip.MustParsePrefix("ff00::/8"),
	}
)

func (s *Spec) checkNetworks(p *problems) {
	labels := map[string]string{}
	for i, network := range s.Networks {
		path, label := itemPath("networks", i)+".name", network.DNSLabel()
		switch other := labels[label]; {
		case network.Name == "":
			p.add(path, "is missing; give the network a name, such as ctlplane")
		case !networkName.allows(network.Name):
			p.add(path, "%s cannot be part of a variable's name; use up to 32 lower-case letters, digits and underscores, starting with a letter", quoted(network.Name))
		case slices.Contains(reservedNetworks, network.Name):
			p.add(path, "%q would clash with a variable that muster sets; choose another name", network.Name)
		case slices.Contains(s.networkNames()[:i], network.Name):
			p.add(path, "there is already a network named %q; rename one", network.Name)
		case other != "" && network.Label != "":
			p.add(parentPath(path)+".label", "%q and %q give the same DNS label, %s; choose another", other, network.Name, label)
		case other != "":
			p.add(path, "%q and %q give the same DNS label, %s; rename one", other, network.Name, label)
		}
		labels[label] = network.Name
		s.checkCIDR(i, p)
		s.checkIsolation(i, p)
	}
	s.checkServiceNetMap(p)
	if s.Provider.Docker != nil {
		s.checkIPv4Ranges(p)
	}
}

func (s *Spec) checkIPv4Ranges(p *problems) {
	taken := slices.Clone(s.Networks)
	for _, name := range slices.Sorted(maps.Keys(s.Provider.Docker.IPv4Ranges)) {
		cidr, path := s.Provider.Docker.IPv4Ranges[name], keyPath("provider.docker.ipv4Ranges", name)
		switch {
		case !slices.ContainsFunc(s.Networks, func(n Network) bool { return n.Name == name && n.CIDR.Addr().Is6() && !n.Unattached }):
			p.add(path, "there is no attached IPv6 network of this name; remove the entry")
		case !cidr.Addr().Is4() || cidr != cidr.Masked() || cidr.Overlaps(loopbackRange) || slices.ContainsFunc(unusableRanges, cidr.Overlaps):
			p.add(path, "must be an ordinary IPv4 range, written with its first address")
		case slices.ContainsFunc(taken, func(n Network) bool { return n.CIDR.Overlaps(cidr) }):
			p.add(path, "%s overlaps another of the cluster's ranges; give each its own", cidr)
		default:
			taken = append(taken, Network{CIDR: cidr})
		}
	}
}

func (s *Spec) checkCIDR(i int, p *problems) {
	cidr, path := s.Networks[i].CIDR, itemPath("networks", i)+".cidr"
	earlier := slices.IndexFunc(s.Networks[:i], func(n Network) bool { return n.CIDR.Overlaps(cidr) })
	switch {
	case !cidr.IsValid():
		p.add(path, "is missing; give the network's address range, such as 10.0.0.0/24")
	case cidr != cidr.Masked():
		p.add(path, "%s is an address within a range; write %s", cidr, cidr.Masked())
	case s.Provider.Process != nil && s.Provider.Name() == "process" && (cidr.Bits() < 8 || !loopbackRange.Contains(cidr.Addr())):
		p.add(path, "process nodes use loopback addresses; choose a range within 127.0.0.0/8, such as 127.10.%d.0/24", i+1)
	case s.Provider.Name() == "docker" && cidr.Overlaps(loopbackRange):
		p.add(path, "containers cannot use loopback addresses; choose a private range, such as 10.213.%d.0/24", i+1)
	case slices.ContainsFunc(unusableRanges, cidr.Overlaps):
		p.add(path, "%s includes reserved, link-local or multicast addresses; choose a range of ordinary ones", cidr)
	case earlier >= 0:
		p.add(path, "%s overlaps network %s (%s); give each network its own range", cidr, quoted(s.Networks[earlier].Name), s.Networks[earlier].CIDR)
	}
}

func (s *Spec) checkNetworkName(path, name string, p *problems) {
	// Until every network has a name, there is no telling which was meant.
	if names := s.networkNames(); len(names) > 0 && !slices.Contains(names, name) && !slices.Contains(names, "") {
		p.add(path, "there is no network %s; choose from %s", quoted(name), strings.Join(names, ", "))
	}
}
