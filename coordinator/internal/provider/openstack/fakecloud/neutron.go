package fakecloud

import (
	"net/http"
	"net/netip"
	"slices"
)

// extensionOf names the extension that each optional collection belongs to.
var extensionOf = map[string]string{
	routers: "router", floatingIPs: "router", securityGroups: "security-group", securityRules: "security-group", trunks: "trunk", "quotas": "quota_details",
}

func (c *Cloud) neutron(q request) answer {
	require(!c.lacks(extensionOf[q.kind]), http.StatusNotFound, "The resource could not be found.")
	switch {
	case q.kind == "extensions":
		var found []Object
		for _, alias := range []string{"router", "security-group", "trunk", "quota_details", "port-security",
			"standard-attr-description", statefulExtension} {
			if !c.lacks(alias) {
				found = append(found, Object{"alias": alias})
			}
		}
		return ok(Object{"extensions": found})
	case q.kind == "quotas":
		all := Object{}
		for _, kind := range []string{networks, subnets, routers, ports, trunks, floatingIPs, securityGroups, securityRules} {
			all[singular(kind)] = Object{"limit": c.limit(singular(kind)), "used": len(c.where(kind, "project_id", Project)), "reserved": 0}
		}
		return ok(Object{"quota": all})
	case q.kind == routers && q.action != "":
		return c.changeInterface(c.need(routers, q.id, http.StatusNotFound), q)
	case q.kind == trunks && q.action != "":
		return c.changeSubports(c.need(trunks, q.id, http.StatusNotFound), q)
	case q.body[plural(securityRules)] != nil:
		made := q.body.children(plural(securityRules))
		for _, rule := range made {
			c.createRule(rule)
		}
		for _, rule := range made {
			c.add(securityRules, rule)
		}
		return answer{status: http.StatusCreated, body: Object{plural(securityRules): made}}
	}
	return c.rest(q, map[string]hooks{
		networks: {
			create: func(o Object) { o.defaults(Object{"port_security_enabled": !c.config.PortSecurityOff}) },
			remove: c.removeNetwork,
			view:   func(o Object) Object { return Object{"subnets": ids(c.where(subnets, "network_id", o.id()))} },
		},
		subnets:     {create: c.createSubnet, remove: c.removeSubnet},
		routers:     {update: c.updateRouter, remove: c.removeRouter},
		ports:       {create: c.createPort, update: c.updatePort, remove: c.removePort},
		trunks:      {create: c.createTrunk, remove: c.removeTrunk},
		floatingIPs: {create: c.createFloatingIP, update: func(o, patch Object) { c.checkTarget(o.with(patch)) }},
		securityGroups: {
			create: c.createGroup,
			remove: c.removeGroup,
			view:   c.viewGroup,
		},
		securityRules: {create: c.createRule},
	}[q.kind])
}

func (c *Cloud) removeNetwork(o Object) bool {
	require(len(c.where(ports, "network_id", o.id())) == 0, http.StatusConflict, "There are one or more ports still in use on the network.")
	c.drop(subnets, "network_id", o.id())
	return true
}

func (c *Cloud) createSubnet(o Object) {
	c.need(networks, o.text("network_id"), http.StatusNotFound)
	cidr := netip.MustParsePrefix(o.text("cidr"))
	for _, other := range c.where(subnets, "network_id", o.text("network_id")) {
		require(!netip.MustParsePrefix(other.text("cidr")).Overlaps(cidr), http.StatusBadRequest, "Requested subnet overlaps with another subnet.")
	}
	o.defaults(Object{"gateway_ip": cidr.Addr().Next().String(), "enable_dhcp": true})
}

func firstIP(port Object) Object {
	if ips := port.children("fixed_ips"); len(ips) > 0 {
		return ips[0]
	}
	return nil
}

func (c *Cloud) portsOn(subnetID string) []Object {
	return c.filter(ports, func(p Object) bool { return firstIP(p).text("subnet_id") == subnetID })
}

func (c *Cloud) removeSubnet(o Object) bool {
	require(len(c.portsOn(o.id())) == 0, http.StatusConflict, "One or more ports have an IP allocation from this subnet.")
	return true
}

// allocate gives out the wanted address, or the first free one.
func (c *Cloud) allocate(networkID string, wanted Object) Object {
	candidates := c.filter(subnets, func(s Object) bool {
		address, err := netip.ParseAddr(wanted.text("ip_address"))
		suits := wanted.text("subnet_id") == "" && (err != nil || netip.MustParsePrefix(s.text("cidr")).Contains(address))
		return s.text("network_id") == networkID && (suits || wanted.text("subnet_id") == s.id())
	})
	require(len(candidates) > 0, http.StatusBadRequest, "network %s has no such subnet", networkID)
	subnet, taken := candidates[0], map[string]bool{}
	for _, port := range c.portsOn(subnet.id()) {
		taken[firstIP(port).text("ip_address")] = true
	}
	for _, floating := range c.where(floatingIPs, "floating_network_id", networkID) {
		taken[floating.text("floating_ip_address")] = true
	}
	cidr := netip.MustParsePrefix(subnet.text("cidr"))
	if address := wanted.text("ip_address"); address != "" {
		require(cidr.Contains(netip.MustParseAddr(address)), http.StatusBadRequest, "IP address %s is not a valid IP for the subnet.", address)
		require(!taken[address], http.StatusConflict, "IP address %s already allocated in subnet %s", address, subnet.id())
		return Object{"subnet_id": subnet.id(), "ip_address": address}
	}
	pools := subnet.children("allocation_pools")
	address := cidr.Addr().Next()
	free := func() bool {
		return !taken[address.String()] && (len(pools) == 0 && address != cidr.Addr().Next() || slices.ContainsFunc(pools, func(pool Object) bool {
			return !address.Less(netip.MustParseAddr(pool.text("start"))) && !netip.MustParseAddr(pool.text("end")).Less(address)
		}))
	}
	for !free() && cidr.Contains(address.Next()) {
		address = address.Next()
	}
	require(cidr.Contains(address.Next()), http.StatusConflict, "No more IP addresses available on network %s.", networkID)
	return Object{"subnet_id": subnet.id(), "ip_address": address.String()}
}

func (c *Cloud) createPort(o Object) {
	network := c.need(networks, o.text("network_id"), http.StatusNotFound)
	o.defaults(Object{"admin_state_up": true, "port_security_enabled": network["port_security_enabled"], "device_id": ""})
	if o["port_security_enabled"] == true {
		o.defaults(Object{"security_groups": ids(c.where(securityGroups, "name", "default"))})
	}
	c.checkGroups(o)
	if ips, given := o["fixed_ips"].([]any); given && len(ips) == 0 {
		return
	}
	c.checkMayChoose(network, firstIP(o))
	o["fixed_ips"] = []any{c.allocate(network.id(), firstIP(o))}
}

// checkMayChoose is Neutron's default policy, under which only a network's owner names an address on it.
func (c *Cloud) checkMayChoose(network, wanted Object) {
	allowed := wanted.text("ip_address") == "" || network.text("project_id") == Project
	require(allowed, http.StatusForbidden, "(rule:create_port and rule:create_port:fixed_ips:ip_address) is disallowed by policy")
}

func (c *Cloud) checkGroups(port Object) {
	sorts := map[bool]bool{}
	for _, id := range port.values("security_groups") {
		sorts[c.need(securityGroups, id.(string), http.StatusNotFound)["stateful"] == false] = true
		require(len(sorts) == 1, http.StatusConflict, "A port cannot have both stateful and stateless security groups.")
		require(port["port_security_enabled"] == true, http.StatusBadRequest, "Port security must be enabled in order to use security groups.")
	}
}

func (c *Cloud) updatePort(o, patch Object) {
	c.checkGroups(o.with(patch))
	if wanted := firstIP(patch); wanted != nil && wanted.text("ip_address") != firstIP(o).text("ip_address") {
		c.checkMayChoose(c.find(networks, o.text("network_id")), wanted)
		patch["fixed_ips"] = []any{c.allocate(o.text("network_id"), wanted)}
	}
}

func (c *Cloud) removePort(o Object) bool {
	require(o.text("device_owner") != routerInterface, http.StatusConflict, "Port %s cannot be deleted directly via the port API.", o.id())
	require(c.trunkOf(o.id()) == nil, http.StatusConflict, "Port %s is currently a part of a trunk.", o.id())
	for _, floating := range c.where(floatingIPs, "port_id", o.id()) {
		floating["port_id"] = nil
	}
	return true
}
