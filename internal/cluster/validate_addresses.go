package cluster

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// addressChecker checks the addresses that the file names, and the room that is left for the other nodes.
type addressChecker checker

func (c addressChecker) check() {
	taken := map[netip.Addr]string{}
	for _, chosen := range c.spec.chosenAddresses() {
		if other := taken[chosen.address]; other != "" {
			c.add(chosen.path, "%s is also given at %s; choose another", chosen.address, other)
		}
		taken[chosen.address] = chosen.path
	}
	for path, role := range c.spec.eachRole() {
		c.checkFixedIPs(role, path, taken)
	}
	for i, network := range c.spec.Networks {
		if path := itemPath("networks", i); network.hasRange() && c.checkPool(network, path+".pool") && c.makes(network) {
			c.checkRoom(network, path)
		}
	}
}

// hasRange is false where the cidr has a message of its own, to which nothing that follows from it should add.
func (n Network) hasRange() bool { return n.CIDR.IsValid() && n.CIDR == n.CIDR.Masked() }

// makes reports whether muster makes a network, and so knows its gateway and pool.
func (c addressChecker) makes(n Network) bool {
	return c.spec.Provider.None == nil && (c.spec.Provider.OpenStack == nil || n.Create)
}

func (c addressChecker) checkPool(n Network, path string) (sound bool) {
	switch pool := n.Pool; {
	case pool == AddressPool{}:
		return true
	case !n.CIDR.Contains(pool.Start) || !n.CIDR.Contains(pool.End) || pool.End.Less(pool.Start):
		c.add(path, "needs a start and an end, in that order, within %s", n.CIDR)
	case !n.inside(pool.Start) || !n.inside(pool.End):
		c.add(path, "no node can have the first or last address of %s; leave them out", n.CIDR)
	case pool.contains(n.Gateway()):
		c.add(path, "holds %s, which is kept for the gateway; leave that out, or set gateway to an address outside the pool", n.Gateway())
	default:
		return true
	}
	return false
}

func (c addressChecker) checkFixedIPs(role *Role, path string, taken map[netip.Addr]string) {
	networks := c.spec.NetworksOf(role)
	skipped := map[int]bool{}
	for _, index := range role.SkipIndexes {
		skipped[index] = true
	}
	for _, name := range slices.Sorted(maps.Keys(role.FixedIPs)) {
		path := path + ".fixedIPs." + name
		at := slices.IndexFunc(networks, func(n Network) bool { return n.Name == name })
		if at < 0 {
			c.add(path, "role %s is on no network of that name; use one of %s", role.Name, strings.Join(role.Networks, ", "))
			continue
		}
		usable := 0
		for index, address := range role.FixedIPs[name] {
			if skipped[index] {
				continue
			}
			usable++
			entry := itemPath(path, index)
			if other := taken[address]; other != "" && networks[at].CIDR.Contains(address) {
				c.add(entry, "%s is also given at %s; choose another", address, other)
			} else if c.checkChosen(networks[at], address, entry) {
				taken[address] = entry
			}
		}
		if usable < role.Count {
			c.add(path, "has addresses for %d of the role's %d nodes, by index; add the rest", usable, role.Count)
		}
	}
}

// checkChosen reports whether an address that the file gives to a node or a load balancer can be had.
func (c addressChecker) checkChosen(n Network, address netip.Addr, path string) bool {
	switch {
	case !n.hasRange():
	case !n.CIDR.Contains(address):
		c.add(path, "%s is outside %s; choose an address in that range", address, n.CIDR)
	case !n.inside(address):
		c.add(path, "%s is the first or last address of %s, which nothing can have; choose another", address, n.CIDR)
	case address == n.GatewayIP || (c.makes(n) && address == n.Gateway()):
		c.add(path, "%s is kept for the gateway; choose another address, or set the gateway of network %s", address, n.Name)
	default:
		return true
	}
	return false
}

func (c addressChecker) checkRoom(n Network, path string) {
	wanted := 0
	for _, role := range c.spec.Roles {
		if slices.Contains(role.Networks, n.Name) && len(role.FixedIPs[n.Name]) == 0 {
			wanted += max(role.Count, 0)
		}
	}
	free, room := c.spec.FreeRanges(n), 0
	for _, pool := range free {
		for address := pool.Start; room < wanted && pool.contains(address); address = address.Next() {
			room++
		}
	}
	path, what := path+".cidr", n.CIDR.String()
	if n.Pool != (AddressPool{}) {
		path, what = parentPath(path)+".pool", "the pool"
	}
	if room < wanted {
		c.add(path, "%s has room for %d of its %d nodes, besides the gateway and any fixed addresses; choose a larger range", what, room, wanted)
	} else if len(free) == 0 && c.spec.Provider.OpenStack != nil {
		c.add(path, "%s has no address left for Neutron's DHCP server; choose a larger range", what)
	}
}
