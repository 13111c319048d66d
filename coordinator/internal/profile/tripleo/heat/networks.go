package heat

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
)

const ctlplane = "ctlplane"

type network struct {
	env *environment
	// name is as in InternalApi, and lower as in internal_api. replaces is the stock name of a renamed network.
	name, lower, replaces string
	// data is the network's item of network data. Without that, stock may know it.
	data  *setting
	stock stockNetwork
	// subnet names the entry of subnets that has the range, unless the network has that itself.
	subnet string
	// own is the name in the cluster file of a further subnet of the same network.
	own string
	// portRange is what the ports of deployed servers say of the range.
	portRange *setting
}

func (n *network) musterName() string { return cmp.Or(n.own, n.lower) }

// stockNetwork is a /24, with a pool from .4 to .250.
type stockNetwork struct {
	name, lower, first string
	vlan               int
}

var stockNetworks = []stockNetwork{
	{"Storage", "storage", "172.16.1.", 30}, {"StorageMgmt", "storage_mgmt", "172.16.3.", 40},
	{"InternalApi", "internal_api", "172.16.2.", 20}, {"Tenant", "tenant", "172.16.0.", 50},
	{"External", "external", "10.0.0.", 10}, {"Management", "management", "10.0.1.", 60},
}

// findNetworks finds the isolated networks, and the roles that are on each.
func (o *overcloud) findNetworks() {
	o.ctlplane = &network{env: o.env, lower: ctlplane}
	for _, data := range o.netData {
		name := data.Get("name").Text
		if data.Get("enabled").IsFalse() {
			data.Skip("the network is not enabled")
			continue
		}
		lower := cmp.Or(data.Get("name_lower").Take(), strings.ToLower(name))
		o.networks = append(o.networks, &network{env: o.env, name: name, lower: lower, replaces: data.Get("service_net_map_replace").Take(), data: data})
	}
	if len(o.netData) == 0 {
		o.assumeNetworks()
	}
	o.networks = slices.DeleteFunc(o.networks, func(n *network) bool {
		resource := o.env.registry.Get("OS::TripleO::Network::" + n.name)
		resource.Take()
		if isOff(resource) {
			n.data.Skip("resource_registry turns the network off")
		}
		return isOff(resource)
	})
	for _, r := range o.roles {
		r.networks = []*network{o.ctlplane}
		r.joinNetworks(o.networks)
	}
	// A stock network that nothing uses or sets is not worth having.
	o.networks = slices.DeleteFunc(o.networks, func(n *network) bool {
		return n.data == nil && o.env.parameter(n.name+"NetCidr") == nil && !slices.ContainsFunc(o.roles, func(r *role) bool { return slices.Contains(r.networks, n) })
	})
	o.splitNetworks()
}

// assumeNetworks stands in for network data. TripleO's network-isolation.yaml is seldom among the operator's own files,
// so any setting for an isolated network is taken to mean that it was used.
func (o *overcloud) assumeNetworks() {
	isolated := slices.ContainsFunc(o.roles, func(r *role) bool { return r.data.Get("networks") != nil })
	for _, stock := range stockNetworks {
		o.networks = append(o.networks, &network{env: o.env, name: stock.name, lower: stock.lower, stock: stock})
		for _, suffix := range []string{"NetCidr", "AllocationPools", "NetworkVlanID"} {
			isolated = isolated || o.env.parameter(stock.name+suffix) != nil
		}
		for _, r := range o.roles {
			port := r.port(stock.name)
			isolated = isolated || port != nil && !isOff(port) || cmp.Or(r.parameter("IPs").Get(stock.lower), o.env.parameter(r.alias("ips")).Get(stock.lower)) != nil
		}
	}
	attached := o.attachedNetworks()
	if !isolated && len(attached) == 0 {
		o.networks = nil
	}
	for _, s := range slices.Concat(o.env.parameters.Entries(), o.env.defaults.Entries()) {
		name, isRange := strings.CutSuffix(s.Key, "NetCidr")
		if isRange && s.IsSet() && name != "" && name != "ControlPlane" && len(o.networks) < maxNamed && named(o.networks, name) == nil {
			o.networks = append(o.networks, &network{env: o.env, name: name, lower: importer.SnakeCase(name)})
		}
	}
	for _, lower := range attached {
		if len(o.networks) < maxNamed && namedLower(o.networks, lower) == nil {
			o.networks = append(o.networks, &network{env: o.env, name: camelCase(lower), lower: lower})
		}
	}
}

// attachedNetworks returns the isolated networks that bare metal files and NodePortMap name.
func (o *overcloud) attachedNetworks() []string {
	found := map[string]bool{}
	for _, r := range o.roles {
		for _, attachment := range r.allAttachments() {
			found[attachedTo(attachment)] = true
		}
	}
	for _, node := range o.env.parameter("NodePortMap").Entries() {
		for _, port := range node.Children {
			found[port.Key] = true
		}
	}
	delete(found, ctlplane)
	delete(found, "")
	return slices.Sorted(maps.Keys(found))
}

func camelCase(lower string) (name string) {
	for part := range strings.FieldsFuncSeq(lower, func(r rune) bool { return r == '_' }) {
		name += strings.ToUpper(part[:1]) + part[1:]
	}
	return name
}

func (r *role) port(network string) *setting {
	port := r.env.registry.Get("OS::TripleO::" + r.Name + "::Ports::" + network + "Port")
	if port == nil && r.Name == "ObjectStorage" {
		return r.env.registry.Get("OS::TripleO::SwiftStorage::Ports::" + network + "Port")
	}
	return port
}

func (r *role) joinNetworks(networks []*network) {
	names := r.stock.networks
	listed := r.data.Get("networks")
	if listed != nil {
		names = r.listedNetworks(listed, networks)
	}
	if provisioned, found := r.bareMetalNetworks(networks); found {
		for _, n := range networks {
			if listed != nil && slices.Contains(names, n.name) && !slices.Contains(provisioned, n.name) {
				listed.Warn("the bare metal file gives role %s no port on %s, so it is not on that network", r.Name, n.lower)
			}
		}
		names = provisioned
	}
	for _, n := range networks {
		port := r.port(n.name)
		port.Take()
		if port == nil && slices.Contains(names, n.name) || port != nil && !isOff(port) {
			r.networks = append(r.networks, n)
		}
	}
}

// listedNetworks reads a role's networks: a list of names or, in later releases, a map of name to subnet.
func (r *role) listedNetworks(listed *setting, networks []*network) (names []string) {
	items := listed.Children
	listed.Opened = true
	if !listed.IsMap() {
		items = listed.Items()
	}
	for _, item := range items {
		name := item.Key
		if !listed.IsMap() {
			name = item.Take()
		}
		n := named(networks, name)
		if n == nil {
			item.Skip("the files have no such network, or turn it off")
			continue
		}
		r.subnets[n] = item.Get("subnet")
		r.subnets[n].Take()
		names = append(names, name)
	}
	return names
}

func named(networks []*network, name string) *network {
	return importer.Find(networks, func(n *network) bool { return n.name == name })
}

func namedLower(networks []*network, lower string) *network {
	return importer.Find(networks, func(n *network) bool { return n.lower == lower })
}

// networkOr returns the present name of a network, or ctlplane if the files lack it.
func (o *overcloud) networkOr(lower string) string {
	for _, n := range o.networks {
		if lower != "" && (n.lower == lower || n.replaces == lower) {
			return n.lower
		}
	}
	return ctlplane
}

// addressesOn returns the fixed addresses of all roles.
func (o *overcloud) addressesOn(n *network) (addresses []*setting) {
	for _, r := range o.roles {
		addresses = append(addresses, r.addresses[n]...)
	}
	return slices.DeleteFunc(addresses, func(s *setting) bool { return s == nil })
}

// isIPv6 reports whether network data, the network's template or its nodes' addresses choose its IPv6 range.
func (n *network) isIPv6(addresses []*setting) bool {
	template := n.env.registry.Get("OS::TripleO::Network::" + n.name)
	return n.data.Get("ipv6").Flag() || template != nil && strings.HasSuffix(template.Text, "_v6.yaml") ||
		slices.ContainsFunc(addresses, func(s *setting) bool { return s.Address().Is6() })
}

func (n *network) keys(addresses []*setting) *yaml.Node {
	subnet, stockRange := n.subnetData(), n.stock
	if n.subnet != "" {
		stockRange = stockNetwork{}
	} else if n.isIPv6(addresses) {
		stockRange.first = ""
	}
	rangeKey, poolsKey, gatewayKey, routesKey := "ip_subnet", "allocation_pools", "gateway_ip", "routes"
	given := n.subnetParameter("NetCidr")
	wantsIPv6 := n.isIPv6(addresses) || subnet.Get(rangeKey) == nil || given.Prefix().Addr().Is6()
	if wantsIPv6 && subnet.Get("ipv6_subnet") != nil {
		rangeKey, poolsKey, gatewayKey, routesKey = "ipv6_subnet", "ipv6_allocation_pools", "gateway_ipv6", "routes_ipv6"
	}
	given = cmp.Or(importer.First(given, subnet.Get(rangeKey)), n.portRange)
	cidr := given.Prefix()
	cidrNode := given.Gives(cidr)
	pools := importer.First(n.subnetParameter("AllocationPools"), subnet.Get(poolsKey))
	gateway := importer.First(n.subnetParameter("InterfaceDefaultRoute"), subnet.Get(gatewayKey))
	var pool *yaml.Node
	if given == nil {
		cidrNode = importer.Placeholder("the files do not give this network's range")
		// The stock range is no guess if all that the files say fits it.
		starts := importer.Each(pools.Items(), func(item *setting) *setting { return item.Get("start") })
		mentioned := slices.Concat(addresses, []*setting{gateway}, starts)
		stock, err := netip.ParsePrefix(stockRange.first + "0/24")
		if err == nil && !slices.ContainsFunc(mentioned, func(s *setting) bool { return s != nil && !stock.Contains(s.Address()) }) {
			cidr, cidrNode = stock, importer.Remarked(stock, "TripleO's default")
			pool = importer.Keys("start", stockRange.first+"4", "end", stockRange.first+"250")
		}
	}
	router := gatewayIn(gateway, cidr)
	vlan := importer.First(n.subnetParameter("NetworkVlanID"), subnet.Get("vlan")).CopyNumber()
	if vlan == nil && stockRange.vlan != 0 {
		vlan = importer.Remarked(stockRange.vlan, "TripleO's default")
	}
	label := strings.ToLower(strings.ReplaceAll(n.name, "_", ""))
	if label == strings.ReplaceAll(n.lower, "_", "") || n.own != "" {
		label = ""
	}
	routes := importer.First(n.subnetParameter("InterfaceRoutes"), n.subnetParameter("Routes"), subnet.Get(routesKey))
	return cmp.Or(n.data, given).Gives(importer.Keys(
		"name", n.musterName(),
		"label", label,
		"cidr", cidrNode,
		"create", true,
		"unattached", true,
		"vlan", vlan,
		"gateway", gateway.Gives(router),
		"pool", cmp.Or(poolKeys(pools, cidr, cmp.Or(router, cidr.Addr().Next())), pool),
		"routes", importer.Each(routes.Items(), routeKeys),
	))
}

// gatewayIn leaves out one that belongs to another range, as when an environment overrides only the range.
func gatewayIn(s *setting, cidr netip.Prefix) netip.Addr {
	address := s.Address()
	if address.IsValid() && cidr.IsValid() && !cidr.Contains(address) {
		s.Skip("it is outside %s", cidr)
		return netip.Addr{}
	}
	return address
}

func poolKeys(pools *setting, cidr netip.Prefix, gateway netip.Addr) (pool *yaml.Node) {
	for _, item := range pools.Items() {
		start, end := item.Map().Get("start").Address(), item.Get("end").Address()
		switch {
		case !start.IsValid() || !end.IsValid():
			item.Fail("a pool needs a start and an end")
		case pool != nil:
			item.Skip("a network has one pool in muster")
		case cidr.IsValid() && !cidr.Contains(start):
			item.Skip("it is outside %s", cidr)
		default:
			if start == gateway {
				start = start.Next()
				item.Warn("muster keeps %s for the gateway, so the pool starts after it", gateway)
			}
			pool = item.Gives(importer.Keys("start", start, "end", end))
		}
	}
	return pool
}

func routeKeys(route *setting) *yaml.Node {
	return route.Gives(importer.Always(importer.Keys(
		"destination", cmp.Or(route.Map().Get("destination"), route.Get("ip_netmask")),
		"nexthop", cmp.Or(route.Get("nexthop"), route.Get("next_hop")),
	)))
}
