package fakecloud

import (
	"net/http"
	"net/netip"
	"slices"
)

const routerInterface = "network:router_interface"

// routing is Neutron's extensions for routers, floating IPs and trunks.
type routing struct{ *project }

func (r routing) removeRouter(o Object) bool {
	require(len(r.where(ports, "device_id", o.id())) == 0, http.StatusConflict, "Router %s still has ports", o.id())
	return true
}

func gatewayOf(router Object) string { return router.child("external_gateway_info").text("network_id") }

func (r routing) updateRouter(o, patch Object) {
	if gatewayOf(o.with(patch)) == gatewayOf(o) {
		return
	}
	for _, port := range r.where(ports, "device_id", o.id()) {
		require(!r.carriesFloatingIPs(port), http.StatusConflict, "Gateway cannot be updated, since it is required by one or more floating IPs.")
	}
}

func (r routing) carriesFloatingIPs(routerPort Object) bool {
	return slices.ContainsFunc(r.portsOn(firstIP(routerPort).text("subnet_id")), func(behind Object) bool {
		return len(r.where(floatingIPs, "port_id", behind.id())) > 0
	})
}

func (r routing) changeInterface(router Object, q request) answer {
	port := r.need(ports, q.body.text("port_id"), http.StatusNotFound)
	if q.action == "add_router_interface" {
		require(port.text("device_id") == "", http.StatusConflict, "Port %s already has an attached device.", port.id())
		port["device_id"], port["device_owner"] = router.id(), routerInterface
		return ok(Object{"id": router.id()})
	}
	require(port.text("device_id") == router.id(), http.StatusNotFound, "Router %s does not have that interface", router.id())
	require(!r.carriesFloatingIPs(port), http.StatusConflict, "Router interface is required by one or more floating IPs.")
	cidr := netip.MustParsePrefix(r.find(subnets, firstIP(port).text("subnet_id")).text("cidr"))
	for _, route := range router.children("routes") {
		require(!cidr.Contains(netip.MustParseAddr(route.text("nexthop"))), http.StatusConflict,
			"Router interface cannot be deleted, as it is required by one or more routes.")
	}
	r.drop(ports, "id", port.id())
	return ok(Object{"id": router.id()})
}

func (r routing) createFloatingIP(o Object) {
	pool := r.need(networks, o.text("floating_network_id"), http.StatusNotFound)
	r.checkTarget(o)
	o["floating_ip_address"] = neutron(r).allocate(pool.id(), nil)["ip_address"]
}

// checkTarget wants a router in front of the port, with its gateway on the address's pool.
func (r routing) checkTarget(floating Object) {
	if floating.text("port_id") == "" {
		return
	}
	port := r.need(ports, floating.text("port_id"), http.StatusNotFound)
	routed := slices.ContainsFunc(r.portsOn(firstIP(port).text("subnet_id")), func(p Object) bool {
		return gatewayOf(r.find(routers, p.text("device_id"))) == floating.text("floating_network_id")
	})
	require(routed, http.StatusNotFound, "External network is not reachable from the port's subnet.")
	for _, other := range r.where(floatingIPs, "port_id", port.id()) {
		require(other.id() == floating.id() || other["floating_network_id"] != floating["floating_network_id"],
			http.StatusConflict, "That fixed IP already has a floating IP on the external network.")
	}
}

// trunkOf returns the trunk of which a port is the parent or a subport, or nil.
func (r routing) trunkOf(portID string) Object {
	for _, trunk := range r.objects[trunks] {
		if slices.ContainsFunc(append(trunk.children("sub_ports"), trunk), func(p Object) bool { return p.text("port_id") == portID }) {
			return trunk
		}
	}
	return nil
}

func (r routing) checkUntrunked(parts []Object) {
	for _, part := range parts {
		port := r.need(ports, part.text("port_id"), http.StatusNotFound)
		require(r.trunkOf(port.id()) == nil && port.text("device_id") == "", http.StatusConflict, "Port %s is currently in use.", port.id())
	}
}

func (r routing) createTrunk(o Object) {
	r.checkUntrunked(append(o.children("sub_ports"), o))
	r.takeSubports(o.children("sub_ports"))
}

// takeSubports changes each port's owner, as the OVN driver does.
func (r routing) takeSubports(subports []Object) {
	for _, subport := range subports {
		port := r.find(ports, subport.text("port_id"))
		port["first_owner"], port["device_owner"] = port["device_owner"], "trunk:subport"
	}
}

func (r routing) removeTrunk(o Object) bool {
	require(r.find(ports, o.text("port_id")).text("device_id") == "", http.StatusConflict, "Trunk %s is currently in use.", o.id())
	return true
}

func (r routing) changeSubports(trunk Object, q request) answer {
	if q.action == "add_subports" {
		r.checkUntrunked(q.body.children("sub_ports"))
		r.takeSubports(q.body.children("sub_ports"))
		trunk["sub_ports"] = append(trunk.values("sub_ports"), q.body.values("sub_ports")...)
		return ok(trunk)
	}
	for _, subport := range q.body.children("sub_ports") {
		require(r.trunkOf(subport.text("port_id")).id() == trunk.id(), http.StatusNotFound, "SubPort could not be found.")
		trunk["sub_ports"] = slices.DeleteFunc(trunk.values("sub_ports"), func(p any) bool { return asObject(p)["port_id"] == subport["port_id"] })
	}
	return ok(trunk)
}
