package cluster

import (
	"maps"
	"math"
	"slices"

	"github.com/muster/muster/internal/text"
)

const (
	maxShared        = 64
	maxBalancedPorts = 32
	// maxPairs is how many allowed address pairs Neutron takes on a port by default.
	maxPairs = 10
	// shortestAllowed is the length of the largest private range, fc00::/7.
	shortestAllowed = 7
)

// sharedName is also part of a resource's mark, and of a template's field.
var sharedName = text.NewPattern(`^[a-z][a-z0-9_-]{0,31}$`)

// sharedChecker checks the addresses that belong to no one node.
type sharedChecker checker

func (c sharedChecker) check() {
	for _, name := range sharedNames(c.problems, "loadBalancers", c.spec.LoadBalancers) {
		c.checkBalancer(name, c.spec.LoadBalancers[name])
	}
	for _, name := range sharedNames(c.problems, "virtualIPs", c.spec.VirtualIPs) {
		c.checkVirtualIP("virtualIPs."+name, c.spec.VirtualIPs[name])
	}
	for path, role := range c.spec.eachRole() {
		c.checkAllowed(role, path+".allowedAddresses")
	}
}

// sharedNames returns the names that are fit for further checks.
func sharedNames[T any](p *problems, path string, all map[string]T) (names []string) {
	if len(all) > maxShared {
		p.add(path, "has %d entries, and the limit is %d; remove some", len(all), maxShared)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if sharedName.MatchString(name) {
			names = append(names, name)
		} else {
			p.add(keyPath(path, name), "a name has up to 32 lower-case letters, digits, hyphens and underscores, and starts with a letter; rename it")
		}
	}
	return names
}

// findRole returns nil for a name that is no role's.
func (c sharedChecker) findRole(name, path string) *Role {
	var known []string
	for _, role := range c.spec.eachRole() {
		if role.Name == name {
			return role
		}
		known = append(known, role.Name)
	}
	if name == "" {
		c.add(path, "is missing; name one of the roles")
	} else if nearest, near := text.Nearest(name, known); near {
		c.add(path, "%s names no role; did you mean %s?", quoted(name), quoted(nearest[0]))
	} else {
		c.add(path, "%s names no role; name one of those under roles", quoted(name))
	}
	return nil
}

func (c sharedChecker) checkBalancer(name string, b Balancer) {
	path, cloud := "loadBalancers."+name, c.spec.Provider.OpenStack
	if name == APIBalancer && cloud != nil && cloud.LoadBalancer != nil {
		c.add(path, "that is the name of the one that %s.loadBalancer or kuryr makes; choose another", openStackPath)
	}
	if role := c.findRole(b.Role, path+".role"); role != nil && len(role.Adopted) > 0 {
		c.add(path+".role", "role %s has adopted servers, which cannot be members; give them a role of their own", role.Name)
	}
	c.checkBalancedPorts(b.Ports, path+".ports")
	c.checkSources(c.spec, path+".from", b.From)
	if b.Address.IsValid() {
		addressChecker(c).checkChosen(c.spec.Primary(), b.Address, path+".address")
	}
	if b.Provider != "" && !cloudNamePart.MatchString(b.Provider) {
		c.add(path+".provider", "must be the name of one of Octavia's drivers, such as amphora or ovn")
	}
	if cloud != nil {
		cloudChecker(c).checkFloatingIP(&b.FloatingIP, path)
	}
}

func (c sharedChecker) checkBalancedPorts(ports []BalancedPort, path string) {
	if len(ports) == 0 || len(ports) > maxBalancedPorts {
		c.add(path, "needs 1 to %d ports, as in [80, 443]", maxBalancedPorts)
		return
	}
	for i, p := range ports {
		switch at := itemPath(path, i); {
		case p.Port.To == 0: // the check of every port tells of that
		case p.Port.From != p.Port.To:
			c.add(at, "a load balancer takes no range of ports; list each")
		case p.Protocol != "" || (p.Port.Protocol != "tcp" && p.Port.Protocol != "udp"):
			c.add(at, "muster balances TCP and UDP alone, with an entry for each; write %d or %[1]d/udp", p.Port.From)
		case p.MemberPort < 0 || p.MemberPort > math.MaxUint16:
			c.add(at+".memberPort", "must be from 1 to 65535")
		case slices.ContainsFunc(ports[:i], func(other BalancedPort) bool { return other.Port == p.Port }):
			c.add(at, "%s is listed twice; remove one", p.Port)
		}
	}
}

func (c sharedChecker) checkVirtualIP(path string, v VirtualIP) {
	network, found := c.spec.NetworkOfVirtualIP(v)
	switch {
	case !found:
		c.add(path+".network", "there is no network %s; name one of those under networks", quoted(v.Network))
		return
	case network.Unattached:
		c.add(path+".network", "no server has a port on %s, so nothing could allow the address; choose another network", network.Name)
	case v.FloatingIP && network.Name != c.spec.Primary().Name:
		c.add(path+".floatingIP", "only the first network is routed to floating IPs; remove floatingIP, or network")
	case c.spec.Provider.OpenStack != nil:
		cloudChecker(c).checkFloatingIP(&v.FloatingIP, path)
	}
	if v.Address.IsValid() {
		addressChecker(c).checkChosen(network, v.Address, path+".address")
	} else if c.spec.Provider.OpenStack == nil {
		c.add(path+".address", "is missing, and only the openstack provider can choose one; give an address in %s", network.CIDR)
	}
	if len(v.Roles) == 0 {
		c.add(path+".roles", "is missing; name the roles whose nodes may have the address")
	}
	for i, name := range v.Roles {
		at := itemPath(path+".roles", i)
		if SourceCluster.is(PortSource(name)) || SourceAnywhere.is(PortSource(name)) {
			c.add(at, "VRRP is opened to these roles by name, and %s is a keyword there; name a role, with another name than that", quoted(name))
		} else if role := c.findRole(name, at); role != nil && !slices.Contains(role.Networks, network.Name) {
			c.add(at, "role %s is not on network %s; add that to its networks", name, network.Name)
		}
	}
}

func (c sharedChecker) checkAllowed(role *Role, path string) {
	if len(role.AllowedAddresses) > maxPairs*maxNetworks {
		c.add(path, "has %d entries, and the limit is %d on each network; join neighbouring ranges", len(role.AllowedAddresses), maxPairs)
		return
	}
	for i, allowed := range role.AllowedAddresses {
		if !allowed.IsValid() {
			c.add(itemPath(path, i), "is empty; write a range such as 10.244.0.0/16")
		} else if allowed.Bits() < shortestAllowed {
			c.add(itemPath(path, i), "on many clouds %s would open each port that the role may reach to strangers; name the ranges that it needs", allowed)
		}
	}
	for _, n := range c.spec.NetworksOf(role) {
		if count := len(c.spec.AllowedAddressesOf(role, n.Name)) + len(c.spec.VirtualIPsOf(role, n.Name)); count > maxPairs {
			c.add(path, "with its virtual IPs, role %s has %d on network %s, and Neutron takes %d; join neighbouring ranges", role.Name, count, n.Name, maxPairs)
		}
	}
}
