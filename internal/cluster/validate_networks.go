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

// networkChecker checks the networks' names and ranges.
type networkChecker checker

func (c networkChecker) check() {
	labels := map[string]string{}
	for i, network := range c.spec.Networks {
		path, label := itemPath("networks", i)+".name", network.DNSLabel()
		switch other := labels[label]; {
		case network.Name == "":
			c.add(path, "is missing; give the network a name, such as ctlplane")
		case !networkName.allows(network.Name):
			c.add(path, "%s cannot be part of a variable's name; use up to 32 lower-case letters, digits and underscores, starting with a letter", quoted(network.Name))
		case slices.Contains(reservedNetworks, network.Name):
			c.add(path, "%q would clash with a variable that muster sets; choose another name", network.Name)
		case slices.Contains(c.spec.networkNames()[:i], network.Name):
			c.add(path, "there is already a network named %q; rename one", network.Name)
		case other != "" && network.Label != "":
			c.add(parentPath(path)+".label", "%q and %q give the same DNS label, %s; choose another", other, network.Name, label)
		case other != "":
			c.add(path, "%q and %q give the same DNS label, %s; rename one", other, network.Name, label)
		}
		labels[label] = network.Name
		c.checkCIDR(i)
	}
	if c.spec.Provider.Docker != nil {
		c.checkIPv4Ranges()
	}
}

func (c networkChecker) checkIPv4Ranges() {
	taken := slices.Clone(c.spec.Networks)
	for _, name := range slices.Sorted(maps.Keys(c.spec.Provider.Docker.IPv4Ranges)) {
		cidr, path := c.spec.Provider.Docker.IPv4Ranges[name], keyPath("provider.docker.ipv4Ranges", name)
		switch {
		case !slices.ContainsFunc(c.spec.Networks, func(n Network) bool { return n.Name == name && n.CIDR.Addr().Is6() && !n.Unattached }):
			c.add(path, "there is no attached IPv6 network of this name; remove the entry")
		case !cidr.Addr().Is4() || cidr != cidr.Masked() || cidr.Overlaps(loopbackRange) || slices.ContainsFunc(unusableRanges, cidr.Overlaps):
			c.add(path, "must be an ordinary IPv4 range, written with its first address")
		case slices.ContainsFunc(taken, func(n Network) bool { return n.CIDR.Overlaps(cidr) }):
			c.add(path, "%s overlaps another of the cluster's ranges; give each its own", cidr)
		default:
			taken = append(taken, Network{CIDR: cidr})
		}
	}
}

func (c networkChecker) checkCIDR(i int) {
	cidr, path := c.spec.Networks[i].CIDR, itemPath("networks", i)+".cidr"
	earlier := slices.IndexFunc(c.spec.Networks[:i], func(n Network) bool { return n.CIDR.Overlaps(cidr) })
	switch {
	case !cidr.IsValid():
		c.add(path, "is missing; give the network's address range, such as 10.0.0.0/24")
	case cidr != cidr.Masked():
		c.add(path, "%s is an address within a range; write %s", cidr, cidr.Masked())
	case c.spec.Provider.Process != nil && c.spec.Provider.Name() == "process" && (cidr.Bits() < 8 || !loopbackRange.Contains(cidr.Addr())):
		c.add(path, "process nodes use loopback addresses; choose a range within 127.0.0.0/8, such as 127.10.%d.0/24", i+1)
	case c.spec.Provider.Name() == "docker" && cidr.Overlaps(loopbackRange):
		c.add(path, "containers cannot use loopback addresses; choose a private range, such as 10.213.%d.0/24", i+1)
	case slices.ContainsFunc(unusableRanges, cidr.Overlaps):
		c.add(path, "%s includes reserved, link-local or multicast addresses; choose a range of ordinary ones", cidr)
	case earlier >= 0:
		c.add(path, "%s overlaps network %s (%s); give each network its own range", cidr, quoted(c.spec.Networks[earlier].Name), c.spec.Networks[earlier].CIDR)
	}
}

func (p *problems) checkNetworkName(s *Spec, path, name string) {
	// Until every network has a name, there is no telling which was meant.
	if names := s.networkNames(); len(names) > 0 && !slices.Contains(names, name) && !slices.Contains(names, "") {
		p.add(path, "there is no network %s; choose from %s", quoted(name), strings.Join(names, ", "))
	}
}
