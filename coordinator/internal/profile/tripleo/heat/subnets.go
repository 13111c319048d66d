package heat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/profile/importer"
)

// A TripleO network may have a subnet for each site or leaf, and muster's has one range. So each subnet that a role is on
// becomes a network of its own.

// maxNetworkName is the cluster file's limit.
const maxNetworkName = 32

// hasOwnRange is false in the format of 2021, which has every range under subnets.
func (n *network) hasOwnRange() bool {
	return n.data.Get("ip_subnet") != nil || n.data.Get("ipv6_subnet") != nil || !n.data.Get("subnets").IsMap()
}

// ownSubnetNames are what roles call the range that a network has itself. Stock roles know a renamed network by its old name.
func (n *network) ownSubnetNames() []string {
	return []string{
		n.lower + "_subnet", n.replaces + "_subnet", importer.SnakeCase(n.name) + "_subnet", n.env.parameter(n.name + "SubnetName").Take(),
	}
}

// usualSubnet returns the name of the entry of subnets for a role that names none, or "" for the network's own range.
func (n *network) usualSubnet() string {
	if n.hasOwnRange() {
		return ""
	}
	subnets := n.data.Get("subnets").Entries()
	for _, name := range n.ownSubnetNames() {
		if n.data.Get("subnets").Peek(name) != nil {
			return name
		}
	}
	if len(subnets) == 0 {
		return ""
	}
	return subnets[0].Key
}

// subnetOf returns the name of the subnet that a role is on, in the form that usualSubnet has.
func (r *role) subnetOf(n *network) string {
	named := r.subnets[n]
	name := named.Take()
	switch subnet := n.data.Get("subnets").Get(name); {
	case subnet != nil && !subnet.Get("enabled").IsFalse():
	case subnet == nil && (name == "" || slices.Contains(n.ownSubnetNames(), name)):
		return n.usualSubnet()
	case r.env.parameter(n.name+"SubnetCidr_"+name) == nil:
		named.Warn("the files have no such subnet, or turn it off, so its range is a placeholder")
	}
	return name
}

// splitNetworks puts each role on its own subnets. The usual subnet keeps the network's name, or else the first that is used.
func (o *overcloud) splitNetworks() {
	var all []*network
	for _, n := range o.networks {
		var used []string
		onSubnet := map[string][]*role{}
		for _, r := range o.roles {
			if slices.Contains(r.networks, n) {
				name := r.subnetOf(n)
				if onSubnet[name] == nil {
					used = append(used, name)
				}
				onSubnet[name] = append(onSubnet[name], r)
			}
		}
		n.subnet = n.usualSubnet()
		if len(used) > 0 && !slices.Contains(used, n.subnet) {
			n.subnet = used[0]
		}
		all = append(all, n)
		for _, name := range used {
			if name != n.subnet {
				all = append(all, n.addLeaf(name, onSubnet[name], slices.Concat(all, o.networks)))
			}
		}
	}
	o.networks = all
}

// addLeaf moves roles to a network for their subnet.
func (n *network) addLeaf(subnet string, roles []*role, others []*network) *network {
	leaf := *n
	leaf.subnet = subnet
	leaf.own = n.lower + "_" + strings.TrimPrefix(strings.Trim(importer.SnakeCase(subnet), "_"), n.lower+"_")
	isTaken := func(other *network) bool { return serviceKey(other.musterName()) == serviceKey(leaf.own) }
	for i := 2; len(leaf.own) > maxNetworkName || slices.ContainsFunc(others, isTaken); i++ {
		leaf.own = fmt.Sprintf("%.27s_%d", n.lower, i)
	}
	for _, r := range roles {
		r.networks[slices.Index(r.networks, n)] = &leaf
		cmp.Or(r.subnets[n], r.count).Warn("a network has one range in muster, so role %s is on %s and not on %s; "+
			"for its nodes, %s_ip and the services of %s have ctlplane's address", r.Name, leaf.own, n.lower, n.lower, n.lower)
	}
	return &leaf
}

// subnetData returns what holds a network's range in network data, if anything does.
func (n *network) subnetData() *setting {
	if n.subnet == "" {
		return n.data
	}
	subnet := n.data.Get("subnets").Get(n.subnet)
	if subnet.Get("enabled").IsFalse() {
		return nil
	}
	return subnet
}

// subnetParameter returns a parameter of the network's subnet, as in StorageRoutes_leaf1. The usual subnet's have no suffix.
func (n *network) subnetParameter(name string) *setting {
	var usual, own *setting
	if n.subnet == n.usualSubnet() {
		usual = n.env.parameter(n.name + name)
	}
	if n.subnet != "" {
		own = n.env.parameter(n.name + strings.Replace(name, "NetCidr", "SubnetCidr", 1) + "_" + n.subnet)
	}
	return importer.First(own, usual)
}
