package fakecloud

import (
	"cmp"
	"net/http"
	"slices"
)

const provisioning = "provisioning_status"

// octavia has load balancers. A part keeps the id of its load balancer, and of its listener or pool, in the fields that its create call has.
type octavia struct{ *project }

func (lb octavia) serve(q request) answer {
	if q.kind == "quotas" {
		return ok(Object{"quota": Object{"load_balancer": lb.limit("load_balancer")}})
	}
	if q.kind == "providers" {
		return ok(Object{"providers": []Object{{"name": "amphora"}, {"name": "ovn"}}})
	}
	var pool Object
	if q.action == members {
		pool = lb.need(pools, q.id, http.StatusNotFound)
		q.kind, q.id = members, q.item
		q.query.Set("pool_id", pool.id())
	}
	parent := func(o Object) []any { return links(lb.find(balancers, o.text("loadbalancer_id"))) }
	return lb.rest(q, map[string]hooks{
		balancers: {
			create: lb.createBalancer,
			update: func(o, _ Object) { lb.occupy(o.id()) },
			remove: func(o Object) bool { return lb.removeBalancer(o, q.query.Get("cascade") == "true") },
			view: func(o Object) Object {
				return Object{listeners: links(lb.where(listeners, "loadbalancer_id", o.id())...)}
			},
		},
		listeners: {
			create: func(o Object) {
				lb.checkListener(o, o)
				o.defaults(Object{"timeout_client_data": 50000, "timeout_member_data": 50000})
				lb.createPart(listeners, o, o, func(other Object) bool {
					return other["protocol_port"] == o["protocol_port"] && other["protocol"] == o["protocol"]
				})
			},
			update: func(o, patch Object) {
				lb.checkListener(o, patch)
				lb.occupy(o.text("loadbalancer_id"))
			},
			remove: lb.removePart,
			view: func(o Object) Object {
				view := Object{balancers: parent(o)}
				for _, pool := range lb.where(pools, "listener_id", o.id()) {
					view["default_pool_id"] = pool.id()
				}
				return view
			},
		},
		pools: {
			create: func(o Object) {
				lb.supports(!lb.onOVN(lb.find(listeners, o.text("listener_id"))) || o["lb_algorithm"] == "SOURCE_IP_PORT", "that algorithm")
				lb.createPart(pools, o, lb.need(listeners, o.text("listener_id"), http.StatusNotFound), func(other Object) bool { return other["listener_id"] == o["listener_id"] })
			},
			remove: lb.removePart,
			view: func(o Object) Object {
				return Object{balancers: parent(o), listeners: links(lb.find(listeners, o.text("listener_id"))),
					members: links(lb.where(members, "pool_id", o.id())...)}
			},
		},
		monitors: {
			create: func(o Object) {
				lb.supports(!slices.Contains(lb.config.DriverLacks, "monitors"), "health monitors")
				udp := lb.need(pools, o.text("pool_id"), http.StatusNotFound)["protocol"] == "UDP"
				require(udp || o["type"] != "UDP-CONNECT", http.StatusBadRequest, "The UDP-CONNECT type is only supported for pools of type UDP.")
				lb.watchAlone(lb.need(pools, o.text("pool_id"), http.StatusNotFound))
				lb.createPart(monitors, o, lb.need(pools, o.text("pool_id"), http.StatusNotFound), func(other Object) bool { return other["pool_id"] == o["pool_id"] })
			},
			remove: lb.removePart,
			view:   func(o Object) Object { return Object{pools: links(lb.find(pools, o.text("pool_id")))} },
		},
		members: {
			create: func(o Object) {
				o["pool_id"] = pool.id()
				lb.watchAlone(pool)
				lb.createPart(members, o, pool, func(other Object) bool { return other["pool_id"] == o["pool_id"] && other["address"] == o["address"] })
				if lb.badMembers {
					o[provisioning] = "ERROR"
				}
			},
			remove: lb.removePart,
			view:   func(Object) Object { return Object{"pool_id": nil} }, // Octavia does not show it
		},
	}[q.kind])
}

func (lb octavia) supports(supported bool, what string) {
	require(supported, http.StatusNotImplemented, "Provider does not support a requested option: it does not support %s", what)
}

func (lb octavia) onOVN(part Object) bool {
	return lb.find(balancers, part.text("loadbalancer_id")).text("provider") == "ovn"
}

// watchAlone refuses a new member or monitor on OVN while another load balancer is taking one. The real driver says nothing.
func (lb octavia) watchAlone(pool Object) {
	if !lb.onOVN(pool) {
		return
	}
	own := lb.find(balancers, pool.text("loadbalancer_id"))
	for _, other := range lb.where(balancers, "provider", "ovn") {
		require(other["watching"] == nil || other.id() == own.id(), http.StatusBadRequest, "The real driver could now make two ports for its monitors.")
	}
	own["watching"] = true
	lb.after("load-balancer", func() { delete(own, "watching") })
}

func (lb octavia) checkListener(listener, request Object) {
	require(!lb.config.NoListenerFilter || request["allowed_cidrs"] == nil, http.StatusBadRequest,
		"Unknown attribute for argument listener_.listener: allowed_cidrs")
	lb.supports(!lb.onOVN(listener) || len(request.values("allowed_cidrs")) == 0, "allowed_cidrs option")
	lb.supports(!slices.Contains(lb.config.DriverLacks, "timeouts") || request["timeout_client_data"] == nil, "idle time-outs")
}

// occupy makes a load balancer pending, and refuses if it is so already.
func (lb octavia) occupy(id string) {
	balancer := lb.need(balancers, id, http.StatusNotFound)
	require(balancer[provisioning] == "ACTIVE", http.StatusConflict, "Load Balancer %s is immutable and cannot be updated.", id)
	balancer[provisioning] = "PENDING_UPDATE"
	lb.after("load-balancer", func() { balancer[provisioning] = "ACTIVE" })
}

func (lb octavia) createBalancer(o Object) {
	o.defaults(Object{"provider": cmp.Or(lb.config.Driver, "amphora")})
	if subnet := o.text("vip_subnet_id"); subnet != "" {
		o["vip_network_id"] = lb.need(subnets, subnet, http.StatusBadRequest)["network_id"]
	}
	port := Object{"name": "octavia-lb", "network_id": o["vip_network_id"], "fixed_ips": []any{Object{"subnet_id": o["vip_subnet_id"], "ip_address": o["vip_address"]}}}
	neutron(lb).createPort(port)
	o["vip_port_id"], o["vip_address"], o["vip_subnet_id"] = lb.add(ports, port).id(), firstIP(port)["ip_address"], firstIP(port)["subnet_id"]
	o[provisioning] = "PENDING_CREATE"
	lb.after("load-balancer", func() { o[provisioning] = "ACTIVE" })
}

func (lb octavia) removeBalancer(o Object, cascade bool) bool {
	require(o[provisioning] == "ACTIVE" || o[provisioning] == "ERROR", http.StatusConflict, "Invalid state %s of loadbalancer", o[provisioning])
	require(cascade || len(lb.where(listeners, "loadbalancer_id", o.id())) == 0, http.StatusBadRequest, "Cannot delete Load Balancer with children")
	require(o["deleting"] == nil, http.StatusBadRequest, "The real driver would now run two deletions against each other.")
	o[provisioning] = "PENDING_DELETE"
	after := lb.after
	if o["provider"] == "ovn" { // its monitors' news sets the state while the deletion goes on
		o[provisioning], o["deleting"] = "ACTIVE", true
		after = func(service string, finish func()) {
			lb.after(service, func() { lb.after(service, func() { lb.after(service, finish) }) })
		}
	}
	after("load-balancer", func() {
		for _, kind := range []string{listeners, pools, monitors, members} {
			lb.drop(kind, "loadbalancer_id", o.id())
		}
		neutron(lb).removePort(lb.find(ports, o.text("vip_port_id")))
		lb.drop(ports, "id", o.text("vip_port_id"))
		lb.drop(balancers, "id", o.id())
	})
	return false
}

func (lb octavia) createPart(kind string, o, parent Object, clashes func(other Object) bool) {
	o["loadbalancer_id"], o[provisioning] = parent["loadbalancer_id"], "ACTIVE"
	for _, other := range lb.where(kind, "loadbalancer_id", o.text("loadbalancer_id")) {
		require(!clashes(other), http.StatusConflict, "There is such a %s already.", singular(kind))
	}
	lb.occupy(o.text("loadbalancer_id"))
}

func (lb octavia) removePart(o Object) bool {
	lb.occupy(o.text("loadbalancer_id"))
	lb.drop(members, "pool_id", o.id())
	lb.drop(monitors, "pool_id", o.id())
	return true
}
