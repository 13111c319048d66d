package openstack_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

func (s *site) awaitBalancer(id string) {
	s.t.Helper()
	s.await("the load balancer", func() bool {
		return s.get("octavia/lbaas/loadbalancers/"+id).text("provisioning_status") == "ACTIVE"
	})
}

// balancerParts returns a function that adds a part to a load balancer, and gives its id.
func (s *site) balancerParts(balancer string) func(list, body string, args ...any) string {
	s.awaitBalancer(balancer)
	return func(list, body string, args ...any) string {
		defer s.awaitBalancer(balancer)
		return s.call("POST", "octavia/lbaas/"+list, body, args...).text("id")
	}
}

func additionsToTheBalancer(t *testing.T, s *site) {
	const file = header + `
provider: {openstack: {cloud: mycloud, createSecurityGroups: false, loadBalancer: {}}}
networks: [{name: nodes, cidr: 10.213.97.0/24, create: true}]
roles: [{name: master, kind: master, count: 1, image: blank, flavor: m1.tiny}]`
	c := s.cluster(file)
	c.Apply(t)
	balancer, pool := s.id("octavia/lbaas/loadbalancers", "demo-api-lb"), s.id("octavia/lbaas/pools", "demo-api-lb-pool")
	add := s.balancerParts(balancer)
	listener := add("listeners", `{"listener": {"name": "web", "loadbalancer_id": %q, "protocol": "TCP", "protocol_port": 80}}`, balancer)
	// Neutron picks the master's address at random, but never the gateway's.
	member := add("pools/"+pool+"/members", `{"member": {"address": "10.213.97.1", "protocol_port": 8443}}`)
	c.Settled(t)

	c.Spec = parse(t, strings.Replace(file, ", loadBalancer: {}", "", 1))
	_, err := c.TryPlan()
	wantError(t, err, "cannot delete load-balancer api", `listener "web" (`+listener, member)
	c.Spec = parse(t, file+"\napiPort: 9443")
	_, err = c.TryPlan()
	wantError(t, err, "cannot replace pool api", member)

	for _, stranger := range [][2]string{{member, "pools/" + pool + "/members/"}, {listener, "listeners/"}} {
		job := apply.Job{Provider: c.Provider, Journal: c.Journal, Cluster: provider.Cluster{ID: c.ID, Spec: c.Spec, Destroy: true}}
		wantError(t, apply.Converge(t.Context(), job), stranger[0], "muster did not make")
		s.remove("octavia/lbaas/" + stranger[1] + stranger[0]) // which fails if it is gone
		s.awaitBalancer(balancer)
	}
}

func TestVolumeLargerThanAskedFor(t *testing.T) {
	t.Parallel()
	_, c := fakeCluster(t, fakecloud.Config{VolumeStep: 8}, oneNode)
	c.Apply(t)
	c.Settled(t)
	for _, size := range []int{3, 9} {
		c.Spec.Roles[0].Volume.Size = size
		change(t, c, "update volume "+node)
	}
	c.Spec.Roles[0].Volume.Size = 8
	change(t, c, "replace volume "+node+"!", "update server "+node)
}

func TestImageWhoseNameStartsTheOldOne(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, strings.Replace(oneNode, "blank", "blank (deprecated)", 1))
	cloud.AddImage("blank (deprecated)")
	c.Apply(t)
	c.Spec.Roles[0].Image = "blank"
	change(t, c, "replace server "+node+"!")
}

func (s *site) lendRouter(name, pool string) string {
	return s.lend("neutron/routers", `{"router": {"name": %q, "external_gateway_info": {"network_id": %q}}}`, name, s.id("neutron/networks", pool))
}

func rerouting(t *testing.T, s *site) {
	edge := s.lendRouter("edge", "public")
	file := strings.Replace(oneNode, ", volume: {size: 1}", "", 1)
	c := s.cluster(file)
	was := c.Apply(t).Server(node)
	for _, edit := range [][2]string{{"public", "public, router: edge"}, {"10.213.82.", "10.213.98."}} {
		file = strings.Replace(file, edit[0], edit[1], 1)
		c.Spec = parse(t, file)
		asks := slices.Contains(lines(c.Apply(t)), "replace subnet nodes!")
		same(t, "whether the loss of the node's address needs the operator's word", edit[0] != "public", asks)
		same(t, "the server", was.ServerID, c.Settled(t).Server(node).ServerID)
		s.expect(s.one("neutron/floatingips", "floating_ip_address", was.FloatingIP.String()), "port_id", s.id("neutron/ports", node+"-nodes"))
		s.expect(s.named("neutron/ports", "demo-subnet-router-port"), "device_id", edge)
	}
}

func TestAnotherExternalNetwork(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, oneNode+"\nparallelism: 1")
	cloud.AddPool("other", "10.213.96.0/24")
	c.Apply(t)
	c.Spec.Provider.OpenStack.ExternalNetwork = "other"
	same(t, "the address", "10.213.96.2", change(t, c, "update router main", "replace floating-ip "+node+"!").Server(node).FloatingIP.String())
}

func TestTrunkUnderAServerThatStays(t *testing.T) {
	t.Parallel()
	_, s := fakeSite(t)
	plain := strings.Replace(oneNode, "name: app", "name: app, kind: worker", 1)
	kuryr := strings.Replace(plain, "public", "public, kuryr: {subports: 1}", 1)
	c := s.cluster(plain)
	server := c.Apply(t).Server(node).ServerID

	c.Spec = parse(t, kuryr)
	_, err := c.TryPlan()
	wantError(t, err, "cannot create trunk "+node, "openstack server delete "+server)
	c.Spec.Roles[0].Flavor.Name = "m1.small"
	server = c.Apply(t).Server(node).ServerID

	c.Spec = parse(t, strings.Replace(plain, "m1.tiny", "m1.small", 1))
	_, err = c.TryPlan()
	wantError(t, err, "cannot delete trunk "+node, "openstack server delete "+server)
	s.remove("nova/servers/" + server)
	c.Apply(t)
	same(t, "trunks", 0, len(s.get("neutron/trunks").items()))
}

func severalPools(t *testing.T, s *site) {
	network, subnet := s.lendNetwork("nodes", "10.213.99.0/24")
	for i, pool := range []string{"public", "public-small"} {
		router := "neutron/routers/" + s.lendRouter(pool, pool)
		port := s.call("POST", "neutron/ports", `{"port": {"network_id": %q, "fixed_ips": [{"subnet_id": %q, "ip_address": "10.213.99.%d"}]}}`, network, subnet, 1+200*i).text("id")
		s.call("PUT", router+"/add_router_interface", `{"port_id": %q}`, port)
		t.Cleanup(func() { s.call("PUT", router+"/remove_router_interface", `{"port_id": %q}`, port) })
	}
	// Use up the small pool, but for one address.
	small := s.id("neutron/networks", "public-small")
	allocation := `{"floatingip": {"floating_network_id": "` + small + `"}}`
	spare := s.call("POST", "neutron/floatingips", "%s", allocation)
	for range 8 {
		if taken, err := s.try("POST", "neutron/floatingips", allocation); err == nil {
			t.Cleanup(func() { s.remove("neutron/floatingips/" + taken.text("id")) })
		}
	}
	s.remove("neutron/floatingips/" + spare.text("id"))

	c := s.cluster(header + `
provider: {openstack: {cloud: mycloud, createSecurityGroups: false, floatingIPPools: [public-small, public]}}
networks: [{name: nodes, cidr: 10.213.99.0/24}]
roles: [{name: app, count: 2, image: blank, flavor: m1.tiny}]`)
	c.Apply(t)
	c.Settled(t)
	var pools []string
	for _, name := range []string{node, "demo-app-1"} {
		pools = append(pools, s.one("neutron/floatingips", "port_id", s.id("neutron/ports", name+"-nodes")).text("floating_network_id"))
	}
	same(t, "the nodes' pools", []string{small, s.id("neutron/networks", "public")}, pools)
}
