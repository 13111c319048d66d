package importer

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const ctlplane = "ctlplane"

type network struct {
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
type stockNetwork struct{ name, lower, first, vlan string }

var stockNetworks = []stockNetwork{
	{"Storage", "storage", "172.16.1.", "30"}, {"StorageMgmt", "storage_mgmt", "172.16.3.", "40"},
	{"InternalApi", "internal_api", "172.16.2.", "20"}, {"Tenant", "tenant", "172.16.0.", "50"},
	{"External", "external", "10.0.0.", "10"}, {"Management", "management", "10.0.1.", "60"},
}

// findNetworks finds the isolated networks, and the roles that are on each.
func (o *overcloud) findNetworks() {
	o.ctlplane = &network{lower: ctlplane}
	for _, data := range o.netData {
		name := data.get("name").Text
		if enabled := data.get("enabled"); enabled != nil && !o.flag(enabled) {
			o.skip(data, "the network is not enabled")
			continue
		}
		lower := cmp.Or(o.text(data.get("name_lower")), strings.ToLower(name))
		o.networks = append(o.networks, &network{name: name, lower: lower, replaces: o.text(data.get("service_net_map_replace")), data: data})
	}
	if len(o.netData) == 0 {
		o.assumeNetworks()
	}
	o.networks = slices.DeleteFunc(o.networks, func(n *network) bool {
		resource := o.registry.get("OS::TripleO::Network::" + n.name)
		if o.text(resource); isOff(resource) {
			o.skip(n.data, "resource_registry turns the network off")
		}
		return isOff(resource)
	})
	for _, r := range o.roles {
		o.joinNetworks(r)
	}
	// A stock network that nothing uses or sets is not worth having.
	o.networks = slices.DeleteFunc(o.networks, func(n *network) bool {
		return n.data == nil && o.parameter(n.name+"NetCidr") == nil && !slices.ContainsFunc(o.roles, func(r *role) bool { return slices.Contains(r.networks, n) })
	})
	o.splitNetworks()
}

// assumeNetworks stands in for network data. TripleO's network-isolation.yaml is seldom among the operator's own files,
// so any setting for an isolated network is taken to mean that it was used.
func (o *overcloud) assumeNetworks() {
	isolated := slices.ContainsFunc(o.roles, func(r *role) bool { return r.data.get("networks") != nil })
	for _, stock := range stockNetworks {
		o.networks = append(o.networks, &network{name: stock.name, lower: stock.lower, stock: stock})
		for _, suffix := range []string{"NetCidr", "AllocationPools", "NetworkVlanID"} {
			isolated = isolated || o.parameter(stock.name+suffix) != nil
		}
		for _, r := range o.roles {
			port := o.port(r, stock.name)
			isolated = isolated || port != nil && !isOff(port) || cmp.Or(o.parameter(r.Name+"IPs").get(stock.lower), o.parameter(o.alias(r, "ips")).get(stock.lower)) != nil
		}
	}
	attached := o.attachedNetworks()
	if !isolated && len(attached) == 0 {
		o.networks = nil
	}
	for _, s := range slices.Concat(o.entries(o.parameters), o.entries(o.defaults)) {
		name, isRange := strings.CutSuffix(s.Key, "NetCidr")
		if isRange && s.isSet() && name != "" && name != "ControlPlane" && len(o.networks) < maxNamed && !slices.ContainsFunc(o.networks, func(n *network) bool { return n.name == name }) {
			o.networks = append(o.networks, &network{name: name, lower: snakeCase(name)})
		}
	}
	for _, lower := range attached {
		if len(o.networks) < maxNamed && !slices.ContainsFunc(o.networks, func(n *network) bool { return n.lower == lower }) {
			o.networks = append(o.networks, &network{name: camelCase(lower), lower: lower})
		}
	}
}

// attachedNetworks returns the isolated networks that bare metal files and NodePortMap name.
func (o *overcloud) attachedNetworks() []string {
	found := map[string]bool{}
	for _, r := range o.roles {
		for _, attachment := range o.allAttachments(r) {
			found[o.attachedTo(attachment)] = true
		}
	}
	for _, node := range o.entries(o.parameter("NodePortMap")) {
		for _, port := range node.children {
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

func (o *overcloud) port(r *role, network string) *setting {
	port := o.registry.get("OS::TripleO::" + r.Name + "::Ports::" + network + "Port")
	if port == nil && r.Name == "ObjectStorage" {
		return o.registry.get("OS::TripleO::SwiftStorage::Ports::" + network + "Port")
	}
	return port
}

func (o *overcloud) joinNetworks(r *role) {
	names := r.stock.networks
	if listed := r.data.get("networks"); listed != nil {
		names = o.listedNetworks(r, listed)
	}
	if provisioned, found := o.bareMetalNetworks(r); found {
		listed := r.data.get("networks")
		for _, n := range o.networks {
			if listed != nil && slices.Contains(names, n.name) && !slices.Contains(provisioned, n.name) {
				o.warn(listed, "the bare metal file gives role %s no port on %s, so it is not on that network", r.Name, n.lower)
			}
		}
		names = provisioned
	}
	for _, n := range o.networks {
		port := o.port(r, n.name)
		if o.text(port); port == nil && slices.Contains(names, n.name) || port != nil && !isOff(port) {
			r.networks = append(r.networks, n)
		}
	}
}

// listedNetworks reads a role's networks: a list of names or, in later releases, a map of name to subnet.
func (o *overcloud) listedNetworks(r *role, listed *setting) (names []string) {
	items := listed.children
	if listed.opened = true; !listed.isMap() {
		items = o.items(listed)
	}
	for _, item := range items {
		name := item.Key
		if !listed.isMap() {
			name = o.text(item)
		}
		i := slices.IndexFunc(o.networks, func(n *network) bool { return n.name == name })
		if i < 0 {
			o.skip(item, "the files have no such network, or turn it off")
			continue
		}
		r.subnets[o.networks[i]] = item.get("subnet")
		o.text(item.get("subnet"))
		names = append(names, name)
	}
	return names
}

// networkOf returns the network of that name, or the subnet of it, that a role is on, or nil.
func (o *overcloud) networkOf(r *role, lower string) *network {
	networks := append([]*network{o.ctlplane}, r.networks...)
	if i := slices.IndexFunc(networks, func(n *network) bool { return n.lower == lower }); i >= 0 {
		return networks[i]
	}
	return nil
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
func (o *overcloud) isIPv6(n *network) bool {
	template := o.registry.get("OS::TripleO::Network::" + n.name)
	return o.flag(n.data.get("ipv6")) || template != nil && strings.HasSuffix(template.Text, "_v6.yaml") ||
		slices.ContainsFunc(o.addressesOn(n), func(s *setting) bool { return o.address(s).Is6() })
}

func (o *overcloud) networkKeys(n *network) *yaml.Node {
	subnet, stockRange := o.subnetData(n), n.stock
	if n.subnet != "" {
		stockRange = stockNetwork{}
	} else if o.isIPv6(n) {
		stockRange.first = ""
	}
	rangeKey, poolsKey, gatewayKey, routesKey := "ip_subnet", "allocation_pools", "gateway_ip", "routes"
	given := o.subnetParameter(n, "NetCidr")
	wantsIPv6 := o.isIPv6(n) || subnet.get(rangeKey) == nil || o.prefix(given).Addr().Is6()
	if wantsIPv6 && subnet.get("ipv6_subnet") != nil {
		rangeKey, poolsKey, gatewayKey, routesKey = "ipv6_subnet", "ipv6_allocation_pools", "gateway_ipv6", "routes_ipv6"
	}
	given = cmp.Or(o.first(given, subnet.get(rangeKey)), n.portRange)
	cidr := o.prefix(given)
	cidrNode := o.from(given, word(cidr.String()))
	pools := o.first(o.subnetParameter(n, "AllocationPools"), subnet.get(poolsKey))
	gateway := o.first(o.subnetParameter(n, "InterfaceDefaultRoute"), subnet.get(gatewayKey))
	var pool *yaml.Node
	if given == nil {
		cidrNode = placeholder("the files do not give this network's range")
		// The stock range is no guess if all that the files say fits it.
		named := append(o.addressesOn(n), gateway)
		for _, item := range o.items(pools) {
			named = append(named, item.get("start"))
		}
		stock, err := netip.ParsePrefix(stockRange.first + "0/24")
		if err == nil && !slices.ContainsFunc(named, func(s *setting) bool { return s != nil && !stock.Contains(o.address(s)) }) {
			cidr, cidrNode = stock, word(stock.String())
			cidrNode.LineComment = "TripleO's default"
			pool = keys(entry{"start", word(stockRange.first + "4")}, entry{"end", word(stockRange.first + "250")})
		}
	}
	router := o.gateway(gateway, cidr)
	vlan := o.first(o.subnetParameter(n, "NetworkVlanID"), subnet.get("vlan"))
	if vlan == nil && stockRange.vlan != "" {
		vlan = assumed(stockRange.vlan)
	}
	label := strings.ToLower(strings.ReplaceAll(n.name, "_", ""))
	if label == strings.ReplaceAll(n.lower, "_", "") || n.own != "" {
		label = ""
	}
	vlanNode := o.copyNumber(vlan)
	if vlan != nil && vlan.Line == 0 {
		vlanNode.LineComment = "TripleO's default"
	}
	routes := o.first(o.subnetParameter(n, "InterfaceRoutes"), o.subnetParameter(n, "Routes"), subnet.get(routesKey))
	return o.from(cmp.Or(n.data, given), keys(
		entry{"name", word(n.musterName())},
		entry{"label", word(label)},
		entry{"cidr", cidrNode},
		entry{"create", literal("true")},
		entry{"unattached", literal("true")},
		entry{"vlan", vlanNode},
		entry{"gateway", o.addressNode(gateway, router)},
		entry{"pool", cmp.Or(o.pool(pools, cidr, cmp.Or(router, cidr.Addr().Next())), pool)},
		entry{"routes", o.routes(routes)},
	))
}

func (o *overcloud) addressNode(s *setting, address netip.Addr) *yaml.Node {
	if !address.IsValid() {
		return nil
	}
	return o.from(s, word(address.String()))
}

// gateway leaves out one that belongs to another range, as when an environment overrides only the range.
func (o *overcloud) gateway(s *setting, cidr netip.Prefix) netip.Addr {
	address := o.address(s)
	if address.IsValid() && cidr.IsValid() && !cidr.Contains(address) {
		o.skip(s, "it is outside %s", cidr)
		return netip.Addr{}
	}
	return address
}

func (o *overcloud) pool(pools *setting, cidr netip.Prefix, gateway netip.Addr) (pool *yaml.Node) {
	for _, item := range o.items(pools) {
		start, end := o.address(o.mapping(item).get("start")), o.address(item.get("end"))
		switch {
		case !start.IsValid() || !end.IsValid():
			o.fail(item, "a pool needs a start and an end")
		case pool != nil:
			o.skip(item, "a network has one pool in muster")
		case cidr.IsValid() && !cidr.Contains(start):
			o.skip(item, "it is outside %s", cidr)
		default:
			if start == gateway {
				start = start.Next()
				o.warn(item, "muster keeps %s for the gateway, so the pool starts after it", gateway)
			}
			pool = o.from(item, keys(entry{"start", word(start.String())}, entry{"end", word(end.String())}))
		}
	}
	return pool
}

func (o *overcloud) routes(s *setting) *yaml.Node {
	var routes []*yaml.Node
	for _, item := range o.items(s) {
		route := o.mapping(item)
		routes = append(routes, o.from(item, always(keys(
			entry{"destination", o.copyText(cmp.Or(route.get("destination"), route.get("ip_netmask")))},
			entry{"nexthop", o.copyText(cmp.Or(route.get("nexthop"), route.get("next_hop")))},
		))))
	}
	return list(routes...)
}
