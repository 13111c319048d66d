package openstack_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/internal/cluster"
)

const sharedBase = header + `
provider: {openstack: {cloud: mycloud, externalNetwork: public}}
networks: [{name: nodes, cidr: 10.213.64.0/24, create: true}]
defaults: {image: blank, flavor: m1.tiny, floatingIP: false}
`

// sharedAddresses is a scenario for both clouds. Its changes are all made in place.
func sharedAddresses(t *testing.T, s *site) {
	file := func(rest string) string { return sharedBase + rest }
	c := s.cluster(file(`
loadBalancers: {site: {role: web, ports: [{port: 80, memberPort: 8080}, 80/udp], from: [10.213.200.0/24], floatingIP: true}}
virtualIPs: {front: {roles: [web], floatingIP: true}}
roles: [{name: web, count: 1, allowedAddresses: [10.213.96.0/20]}]`))
	c.Apply(t)
	view := c.Settled(t)

	balancer, reserved := s.named("octavia/lbaas/loadbalancers", "demo-site-lb"), s.named("neutron/ports", "demo-front-vip")
	floating := func(port string) netip.Addr {
		return netip.MustParseAddr(s.one("neutron/floatingips", "port_id", port).text("floating_ip_address"))
	}
	vip := reserved.text("fixed_ips.ip_address")
	same(t, "the shared addresses", cluster.SharedIPs{
		"load balancer site": {Address: netip.MustParseAddr(balancer.text("vip_address")), FloatingIP: floating(balancer.text("vip_port_id"))},
		"virtual IP front":   {Address: netip.MustParseAddr(vip), FloatingIP: floating(reserved.text("id"))},
	}, view.Shared())
	for _, front := range []struct{ name, protocol, monitor, memberPort string }{{"80-tcp", "TCP", "TCP", "8080"}, {"80-udp", "UDP", "UDP-CONNECT", "80"}} {
		listener := s.named("octavia/lbaas/listeners", "demo-site-"+front.name+"-lb-listener")
		s.expect(listener, "protocol", front.protocol, "protocol_port", "80")
		same(t, "the sources", []string{"10.213.200.0/24", "10.213.64.0/24"}, strings.Split(listener.text("allowed_cidrs"), ","))
		pool := listener.text("default_pool_id")
		s.expect(s.one("octavia/lbaas/healthmonitors", "pools.id", pool), "type", front.monitor)
		s.expect(s.one("octavia/lbaas/pools/"+pool+"/members", "protocol_port", front.memberPort), "address", view.Server("demo-web-0").Addresses["nodes"].String())
	}

	pairs := func() []string {
		return strings.Split(s.named("neutron/ports", "demo-web-0-nodes").text("allowed_address_pairs.ip_address"), ",")
	}
	same(t, "the pairs", []string{"10.213.96.0/20", vip}, pairs())
	s.call("PUT", "neutron/ports/"+s.named("neutron/ports", "demo-web-0-nodes").text("id"),
		`{"port": {"allowed_address_pairs": [{"ip_address": "10.213.96.0/20"}, {"ip_address": %q}, {"ip_address": "10.213.130.0/24"}]}}`, vip)
	c.Settled(t)

	// A survey of one node finds its members although they are not recorded.
	request := c.Request(false)
	request.Only = map[string]bool{"demo-web-0": true}
	maps.DeleteFunc(request.Known, func(key plan.Key, _ string) bool { return key.Kind == plan.Member })
	for wish, want := range map[provider.Wish][]string{
		provider.InPools:    nil,
		provider.OutOfPools: {"delete member demo-web-0/site/80-tcp", "delete member demo-web-0/site/80-udp"},
	} {
		request.Pooling = func(string) provider.Wish { return wish }
		narrow, err := apply.Look(t.Context(), c.Provider, request)
		must(t, err)
		same(t, "the scope", request.Only, narrow.Only)
		same(t, "the plan", want, lines(narrow))
	}

	c.Spec = parse(t, file(`
loadBalancers: {site: {role: web, ports: [{port: 80, memberPort: 8080}, 80/udp], from: [10.213.200.0/24], floatingIP: true}}
virtualIPs: {back: {roles: [web]}}
roles: [{name: web, count: 1, allowedAddresses: [10.213.128.7]}]`))
	change(t, c, "create virtual-ip back", "update port demo-web-0/nodes", "delete virtual-ip front!", "delete virtual-floating-ip front!")
	back := s.named("neutron/ports", "demo-back-vip").text("fixed_ips.ip_address")
	same(t, "the pairs, with a stranger's", []string{"10.213.128.7", "10.213.130.0/24", back}, pairs())
}

const sharedKinds = sharedBase + `
parallelism: 1
loadBalancers: {dns: {role: web, ports: [53/udp], floatingIP: true}}
virtualIPs: {front: {roles: [web], floatingIP: true}}
roles: [{name: web, count: 1, allowedAddresses: [10.213.96.0/20]}]`

func TestMishapAtEveryChangeOfSharedAddresses(t *testing.T) {
	t.Parallel()
	testMishaps(t, sharedKinds, false)
}

// A kill may come between any two calls, and the file may change before the next run.
func TestNoKillLeavesAnAddressAllowed(t *testing.T) {
	t.Parallel()
	file := func(allowed string) string {
		return sharedBase + "parallelism: 1\nroles: [{name: web, count: 1, allowedAddresses: [" + allowed + "]}]"
	}
	model := newCoordinator(t, file("10.213.96.0/20"))
	must(t, model.run(t.Context(), false))
	restore := model.snapshot(t)
	model.cloud.Calls()
	model.Spec = parse(t, file("10.213.128.0/20"))
	must(t, model.run(t.Context(), false))
	seen, points := counter{}, 0
	for _, call := range model.cloud.Calls() {
		at := seen.next(call)
		if !strings.Contains(call.Path, "/ports/") || call.Method == http.MethodGet {
			continue
		}
		points++
		c := newCoordinator(t, file("10.213.128.0/20"))
		restore(t, c)
		if struck, _ := c.strike(t, at, mishaps[1], false); !struck {
			t.Fatalf("%v was never made", at)
		}
		c.Spec = parse(t, file(""))
		must(t, c.run(t.Context(), false))
		for _, p := range c.cloud.Objects("ports")["ports"] {
			if left := fmt.Sprint(p["allowed_address_pairs"], p["tags"]); strings.Contains(left, "10.213") {
				t.Errorf("after a kill at %v, the port keeps %s", at, left)
			}
		}
	}
	if points < 3 {
		t.Errorf("the change took %d calls, want a tag, the pairs and the old tag's removal", points)
	}
}

func TestSharedAddressesCountAgainstTheQuotas(t *testing.T) {
	t.Parallel()
	// Besides a port for each of the two, there are the router's and the node's.
	for quota, limit := range map[string]int{"port": 3, "floatingip": 1, "load_balancer": 0} {
		c := newCoordinator(t, sharedKinds)
		before := c.cloud.Holdings()
		c.cloud.SetQuota(quota, limit)
		wantError(t, c.run(t.Context(), false), "cannot fit the quota", "short by 1")
		same(t, "the cloud", before, c.cloud.Holdings())
		c.cloud.SetQuota(quota, limit+1)
		must(t, c.run(t.Context(), false))
	}
}

func TestABalancerInErrorHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	file := func(count int) string {
		return sharedBase + fmt.Sprintf("loadBalancers: {a: {role: web, ports: [80]}, b: {role: web, ports: [80]}}\nroles: [{name: web, count: %d}]", count)
	}
	c := s.cluster(file(1))
	c.Apply(t)
	id := s.named("octavia/lbaas/loadbalancers", "demo-a-lb").text("id")
	cloud.Set(id, "provisioning_status", "ERROR")
	c.Spec = parse(t, file(2))
	view, _ := lookUnasked(t, c)
	same(t, "the plan", []string{"create port demo-web-1/nodes", "create server demo-web-1", "create member demo-web-1/b/80-tcp"}, lines(view))
	cloud.Set(id, "provisioning_status", "ACTIVE")
}

func TestAVirtualIPWithANewAddressKeepsItsFloatingIP(t *testing.T) {
	t.Parallel()
	_, s := fakeSite(t)
	file := func(address string) string {
		return sharedBase + "virtualIPs: {front: {roles: [web], floatingIP: true, address: " + address + "}}\nroles: [{name: web, count: 1}]"
	}
	c := s.cluster(file("10.213.64.200"))
	c.Apply(t)
	before := c.Settled(t).Shared()["virtual IP front"]
	c.Spec = parse(t, file("10.213.64.201"))
	view := change(t, c, "update subnet nodes", "replace virtual-ip front!", "update virtual-floating-ip front", "update port demo-web-0/nodes")
	same(t, "the addresses", cluster.SharedIP{Address: netip.MustParseAddr("10.213.64.201"), FloatingIP: before.FloatingIP}, view.Shared()["virtual IP front"])
	s.expect(s.named("neutron/ports", "demo-web-0-nodes"), "allowed_address_pairs.ip_address", "10.213.64.201")
}

func TestPairsOnAnotherProjectsNetworkAreExplained(t *testing.T) {
	t.Parallel()
	c := newCoordinator(t, header+`
provider: {openstack: {cloud: mycloud}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
virtualIPs: {front: {roles: [web]}}
roles: [{name: web, count: 1, image: blank, flavor: m1.tiny}]`)
	wantError(t, c.run(t.Context(), false), "network lab is another project's", "remove virtualIPs and allowedAddresses")
	if slices.ContainsFunc(c.cloud.Objects("servers")["servers"], func(o fakecloud.Object) bool { return o["name"] == "demo-web-0" }) {
		t.Error("the server was made, although it cannot have its virtual IP")
	}
}

func TestABalancerThatLooksActiveIsNotDeletedTwice(t *testing.T) {
	t.Parallel()
	c := newCoordinator(t, strings.Replace(sharedKinds, "ports: [53/udp]", "ports: [53/udp], provider: ovn", 1))
	before := c.cloud.Holdings()
	must(t, c.run(t.Context(), false))
	must(t, c.run(t.Context(), true))
	same(t, "the cloud", before, c.cloud.Holdings())
}

func TestAnUnknownDriverReplacesNoBalancer(t *testing.T) {
	t.Parallel()
	file := func(driver string) string {
		return sharedBase + "loadBalancers: {site: {role: web, ports: [80], provider: " + driver + "}}\nroles: [{name: web, count: 0}]"
	}
	_, c := fakeCluster(t, fakecloud.Config{}, file("ovn"))
	c.Apply(t)
	c.Spec = parse(t, file("OVN"))
	_, err := c.TryPlan()
	wantError(t, err, `cannot use "OVN" as loadBalancers.site.provider: choose from ["amphora" "ovn"]`)
}

func TestLoadBalancersOnOVNTakeTheirMembersInTurn(t *testing.T) {
	_, c := fakeCluster(t, fakecloud.Config{Driver: "ovn"}, sharedBase+`
loadBalancers: {a: {role: web, ports: [80]}, b: {role: web, ports: [81]}, c: {role: web, ports: [82], provider: ovn}}
roles: [{name: web, count: 4}]`)
	c.Apply(t)
	c.Settled(t)
}
