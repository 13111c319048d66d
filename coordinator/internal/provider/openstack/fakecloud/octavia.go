package fakecloud

import (
	"cmp"
	"net/http"
	"slices"
)

const provisioning = "provisioning_status"

// A part keeps the id of its load balancer, and of its listener or pool, in the fields that its create call has.
func (c *Cloud) octavia(q request) answer {
	if q.kind == "quotas" {
		return ok(Object{"quota": Object{"load_balancer": c.limit("load_balancer")}})
	}
	var pool Object
	if q.action == members {
		pool = c.need(pools, q.id, http.StatusNotFound)
		q.kind, q.id = members, q.item
		q.query.Set("pool_id", pool.id())
	}
	parent := func(o Object) []any { return links(c.find(balancers, o.text("loadbalancer_id"))) }
	return c.rest(q, map[string]hooks{
		balancers: {
			create: c.createBalancer,
			update: func(o, _ Object) { c.occupy(o.id()) },
			remove: func(o Object) bool { return c.removeBalancer(o, q.query.Get("cascade") == "true") },
			view: func(o Object) Object {
				return Object{listeners: links(c.where(listeners, "loadbalancer_id", o.id())...)}
			},
		},
		listeners: {
			create: func(o Object) {
				c.checkListener(o, o)
				o.defaults(Object{"timeout_client_data": 50000, "timeout_member_data": 50000})
				c.createPart(listeners, o, o, func(other Object) bool { return other["protocol_port"] == o["protocol_port"] })
			},
			update: func(o, patch Object) {
				c.checkListener(o, patch)
				c.occupy(o.text("loadbalancer_id"))
			},
			remove: c.removePart,
			view: func(o Object) Object {
				view := Object{balancers: parent(o)}
				for _, pool := range c.where(pools, "listener_id", o.id()) {
					view["default_pool_id"] = pool.id()
				}
				return view
			},
		},
		pools: {
			create: func(o Object) {
				c.supports(!c.onOVN(c.find(listeners, o.text("listener_id"))) || o["lb_algorithm"] == "SOURCE_IP_PORT", "that algorithm")
				c.createPart(pools, o, c.need(listeners, o.text("listener_id"), http.StatusNotFound), func(other Object) bool { return other["listener_id"] == o["listener_id"] })
			},
			remove: c.removePart,
			view: func(o Object) Object {
				return Object{balancers: parent(o), listeners: links(c.find(listeners, o.text("listener_id")))}
			},
		},
		monitors: {
			create: func(o Object) {
				c.supports(!slices.Contains(c.config.DriverLacks, "monitors"), "health monitors")
				c.createPart(monitors, o, c.need(pools, o.text("pool_id"), http.StatusNotFound), func(other Object) bool { return other["pool_id"] == o["pool_id"] })
			},
			remove: c.removePart,
			view:   func(o Object) Object { return Object{pools: links(c.find(pools, o.text("pool_id")))} },
		},
		members: {
			create: func(o Object) {
				o["pool_id"] = pool.id()
				c.createPart(members, o, pool, func(other Object) bool { return other["pool_id"] == o["pool_id"] && other["address"] == o["address"] })
			},
			remove: c.removePart,
			view:   func(Object) Object { return Object{"pool_id": nil} }, // Octavia does not show it
		},
	}[q.kind])
}

func (c *Cloud) supports(supported bool, what string) {
	require(supported, http.StatusNotImplemented, "Provider does not support a requested option: it does not support %s", what)
}

func (c *Cloud) onOVN(part Object) bool {
	return c.find(balancers, part.text("loadbalancer_id")).text("provider") == "ovn"
}

func (c *Cloud) checkListener(listener, request Object) {
	require(!c.config.NoListenerFilter || request["allowed_cidrs"] == nil, http.StatusBadRequest,
		"Unknown attribute for argument listener_.listener: allowed_cidrs")
	c.supports(!c.onOVN(listener) || len(request.values("allowed_cidrs")) == 0, "allowed_cidrs option")
	c.supports(!slices.Contains(c.config.DriverLacks, "timeouts") || request["timeout_client_data"] == nil, "idle time-outs")
}

// occupy makes a load balancer pending, and refuses if it is so already.
func (c *Cloud) occupy(id string) {
	balancer := c.need(balancers, id, http.StatusNotFound)
	require(balancer[provisioning] == "ACTIVE", http.StatusConflict, "Load Balancer %s is immutable and cannot be updated.", id)
	balancer[provisioning] = "PENDING_UPDATE"
	c.after("load-balancer", func() { balancer[provisioning] = "ACTIVE" })
}

func (c *Cloud) createBalancer(o Object) {
	o.defaults(Object{"provider": cmp.Or(c.config.Driver, "amphora")})
	if subnet := o.text("vip_subnet_id"); subnet != "" {
		o["vip_network_id"] = c.need(subnets, subnet, http.StatusBadRequest)["network_id"]
	}
	port := Object{"name": "octavia-lb", "network_id": o["vip_network_id"], "fixed_ips": []any{Object{"subnet_id": o["vip_subnet_id"], "ip_address": o["vip_address"]}}}
	c.createPort(port)
	o["vip_port_id"], o["vip_address"], o["vip_subnet_id"] = c.add(ports, port).id(), firstIP(port)["ip_address"], firstIP(port)["subnet_id"]
	o[provisioning] = "PENDING_CREATE"
	c.after("load-balancer", func() { o[provisioning] = "ACTIVE" })
}

func (c *Cloud) removeBalancer(o Object, cascade bool) bool {
	require(o[provisioning] == "ACTIVE" || o[provisioning] == "ERROR", http.StatusConflict, "Invalid state %s of loadbalancer", o[provisioning])
	require(cascade || len(c.where(listeners, "loadbalancer_id", o.id())) == 0, http.StatusBadRequest, "Cannot delete Load Balancer with children")
	o[provisioning] = "PENDING_DELETE"
	c.after("load-balancer", func() {
		for _, kind := range []string{listeners, pools, monitors, members} {
			c.drop(kind, "loadbalancer_id", o.id())
		}
		c.removePort(c.find(ports, o.text("vip_port_id")))
		c.drop(ports, "id", o.text("vip_port_id"))
		c.drop(balancers, "id", o.id())
	})
	return false
}

func (c *Cloud) createPart(kind string, o, parent Object, clashes func(other Object) bool) {
	o["loadbalancer_id"], o[provisioning] = parent["loadbalancer_id"], "ACTIVE"
	for _, other := range c.where(kind, "loadbalancer_id", o.text("loadbalancer_id")) {
		require(!clashes(other), http.StatusConflict, "There is such a %s already.", singular(kind))
	}
	c.occupy(o.text("loadbalancer_id"))
}

func (c *Cloud) removePart(o Object) bool {
	c.occupy(o.text("loadbalancer_id"))
	c.drop(members, "pool_id", o.id())
	c.drop(monitors, "pool_id", o.id())
	return true
}
