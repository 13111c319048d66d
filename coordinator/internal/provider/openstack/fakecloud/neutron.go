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

type neutron struct{ *project }

func (n neutron) serve(q request) answer {
	l3, groups := routing(n), firewall(n)
	require(!n.lacks(extensionOf[q.kind]), http.StatusNotFound, "The resource could not be found.")
	switch {
	case q.kind == "extensions":
		var found []Object
		for _, alias := range []string{"router", "security-group", "trunk", "quota_details", "port-security",
			"standard-attr-description", "allowed-address-pairs", statefulExtension} {
			if !n.lacks(alias) {
				found = append(found, Object{"alias": alias})
			}
		}
		return ok(Object{"extensions": found})
	case q.kind == "quotas":
		all := Object{}
		for _, kind := range []string{networks, subnets, routers, ports, trunks, floatingIPs, securityGroups, securityRules} {
			all[singular(kind)] = Object{"limit": n.limit(singular(kind)), "used": len(n.where(kind, "project_id", Project)), "reserved": 0}
		}
		return ok(Object{"quota": all})
	case q.kind == routers && q.action != "":
		return l3.changeInterface(n.need(routers, q.id, http.StatusNotFound), q)
	case q.kind == trunks && q.action != "":
		return l3.changeSubports(n.need(trunks, q.id, http.StatusNotFound), q)
	case q.body[plural(securityRules)] != nil:
		made := q.body.children(plural(securityRules))
		for _, rule := range made {
			groups.createRule(rule)
		}
		for _, rule := range made {
			n.add(securityRules, rule)
		}
		return answer{status: http.StatusCreated, body: Object{plural(securityRules): made}}
	}
	return n.rest(q, map[string]hooks{
		networks: {
			create: func(o Object) { o.defaults(Object{"port_security_enabled": !n.config.PortSecurityOff}) },
			remove: n.removeNetwork,
			view:   func(o Object) Object { return Object{"subnets": ids(n.where(subnets, "network_id", o.id()))} },
		},
		subnets:     {create: n.createSubnet, remove: n.removeSubnet},
		routers:     {update: l3.updateRouter, remove: l3.removeRouter},
		ports:       {create: n.createPort, update: n.updatePort, remove: n.removePort},
		trunks:      {create: l3.createTrunk, remove: l3.removeTrunk},
		floatingIPs: {create: l3.createFloatingIP, update: func(o, patch Object) { l3.checkTarget(o.with(patch)) }},
		securityGroups: {
			create: groups.createGroup,
			remove: groups.removeGroup,
			view:   groups.viewGroup,
		},
		securityRules: {create: groups.createRule},
	}[q.kind])
}

func (n neutron) removeNetwork(o Object) bool {
	require(len(n.where(ports, "network_id", o.id())) == 0, http.StatusConflict, "There are one or more ports still in use on the network.")
	n.drop(subnets, "network_id", o.id())
	return true
}

func (n neutron) createSubnet(o Object) {
	n.need(networks, o.text("network_id"), http.StatusNotFound)
	cidr := netip.MustParsePrefix(o.text("cidr"))
	for _, other := range n.where(subnets, "network_id", o.text("network_id")) {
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

func (db *project) portsOn(subnetID string) []Object {
	return db.filter(ports, func(p Object) bool { return firstIP(p).text("subnet_id") == subnetID })
}

func (n neutron) removeSubnet(o Object) bool {
	require(len(n.portsOn(o.id())) == 0, http.StatusConflict, "One or more ports have an IP allocation from this subnet.")
	return true
}

// allocate gives out the wanted address, or the first free one.
func (n neutron) allocate(networkID string, wanted Object) Object {
	candidates := n.filter(subnets, func(s Object) bool {
		address, err := netip.ParseAddr(wanted.text("ip_address"))
		suits := wanted.text("subnet_id") == "" && (err != nil || netip.MustParsePrefix(s.text("cidr")).Contains(address))
		return s.text("network_id") == networkID && (suits || wanted.text("subnet_id") == s.id())
	})
	require(len(candidates) > 0, http.StatusBadRequest, "network %s has no such subnet", networkID)
	subnet, taken := candidates[0], map[string]bool{}
	for _, port := range n.portsOn(subnet.id()) {
		taken[firstIP(port).text("ip_address")] = true
	}
	for _, floating := range n.where(floatingIPs, "floating_network_id", networkID) {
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

func (n neutron) createPort(o Object) {
	network := n.need(networks, o.text("network_id"), http.StatusNotFound)
	o.defaults(Object{"admin_state_up": true, "port_security_enabled": network["port_security_enabled"], "device_id": ""})
	if o["port_security_enabled"] == true {
		o.defaults(Object{"security_groups": ids(n.where(securityGroups, "name", "default"))})
	}
	n.checkGroups(o)
	if ips, given := o["fixed_ips"].([]any); given && len(ips) == 0 {
		return
	}
	n.checkMayChoose(network, firstIP(o))
	o["fixed_ips"] = []any{n.allocate(network.id(), firstIP(o))}
}

// checkMayChoose is Neutron's default policy, under which only a network's owner names an address on it.
func (n neutron) checkMayChoose(network, wanted Object) {
	allowed := wanted.text("ip_address") == "" || network.text("project_id") == Project
	require(allowed, http.StatusForbidden, "(rule:create_port and rule:create_port:fixed_ips:ip_address) is disallowed by policy")
}

func (n neutron) checkGroups(port Object) {
	sorts := map[bool]bool{}
	for _, id := range port.values("security_groups") {
		sorts[n.need(securityGroups, id.(string), http.StatusNotFound)["stateful"] == false] = true
		require(len(sorts) == 1, http.StatusConflict, "A port cannot have both stateful and stateless security groups.")
		require(port["port_security_enabled"] == true, http.StatusBadRequest, "Port security must be enabled in order to use security groups.")
	}
}

func (n neutron) updatePort(o, patch Object) {
	n.checkGroups(o.with(patch))
	if pairs, given := patch["allowed_address_pairs"].([]any); given {
		require(n.find(networks, o.text("network_id")).text("project_id") == Project, http.StatusForbidden,
			"(rule:update_port and rule:update_port:allowed_address_pairs) is disallowed by policy")
		require(len(pairs) == 0 || o["port_security_enabled"] == true, http.StatusConflict,
			"Port Security must be enabled in order to have allowed address pairs on a port.")
	}
	if wanted := firstIP(patch); wanted != nil && wanted.text("ip_address") != firstIP(o).text("ip_address") {
		n.checkMayChoose(n.find(networks, o.text("network_id")), wanted)
		patch["fixed_ips"] = []any{n.allocate(o.text("network_id"), wanted)}
	}
}

func (n neutron) removePort(o Object) bool {
	require(o.text("device_owner") != routerInterface, http.StatusConflict, "Port %s cannot be deleted directly via the port API.", o.id())
	require(routing(n).trunkOf(o.id()) == nil, http.StatusConflict, "Port %s is currently a part of a trunk.", o.id())
	for _, floating := range n.where(floatingIPs, "port_id", o.id()) {
		floating["port_id"] = nil
	}
	return true
}
