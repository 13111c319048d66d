package openstack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/provider/providertest"
)

// scenario runs against both the fake and the real services, in a project of its own.
type scenario func(*testing.T, *site)

// scenarios meet the real cloud in CI. They show what muster leaves alone, and what it keeps closed.
var scenarios = map[string]scenario{
	"contract":   contract,
	"neighbours": neighbours,
	"mending":    mending,
	"ports":      closedUnlessNamed,
	"openings":   portsWithSources,
	"rules":      rulesOfOthers,
	"sources":    balancerSources,
	"strangers":  whatStrangersAdd,
	"shared":     sharedAddresses,
}

// longScenarios meet the real cloud in "make test-long".
var longScenarios = map[string]scenario{
	"changes":   changesInPlace,
	"lookups":   lookups,
	"rerouting": rerouting,
	"isolation": isolatedNetworks,
	"networks":  existingNetworks,
	"pools":     severalPools,
	"additions": additionsToTheBalancer,
	"routes":    aControllersRoutes,
	"resize":    resizes,
	"rebuild":   rebuilds,
	"takeover":  takesOver,
}

func testScenarios(t *testing.T, chosen map[string]scenario, open func(*testing.T) *site) {
	for name, run := range chosen {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, open(t))
		})
	}
}

// contract uses the plainest file: its networks are looked up, one by name and one as <prefix>-net.
func contract(t *testing.T, s *site) {
	s.lendNetwork("demo-net", "10.213.80.0/24")
	s.lendNetwork("internal_api", "10.213.81.0/24")
	h := harness(t, s.options, header+`
provider: {openstack: {cloud: mycloud}}
networks: [{name: ctlplane, cidr: 10.213.80.0/24}, {name: internal_api, cidr: 10.213.81.0/24}]
defaults: {image: blank, flavor: m1.tiny}
roles: [{name: master, kind: master, count: 1}, {name: worker, kind: worker, count: 1, networks: [ctlplane]}]`)
	h.Delete = func(_ *testing.T, _, id string) { s.remove("nova/servers/" + id) }
	h.Holdings = func(*testing.T) []string { return s.holdings() }
	providertest.Run(t, h)
}

const node = "demo-app-0"

// oneNode has a server with a port, a floating IP and a volume.
const oneNode = header + `
provider: {openstack: {cloud: mycloud, externalNetwork: public}}
networks: [{name: nodes, cidr: 10.213.82.0/24, create: true}]
roles: [{name: app, count: 1, image: blank, flavor: m1.tiny, volume: {size: 1}}]`

func neighbours(t *testing.T, s *site) {
	network, _ := s.lendNetwork("demo-net", "10.213.83.0/24")
	s.lend("neutron/floatingips", `{"floatingip": {"floating_network_id": %q}}`, s.id("neutron/networks", "public"))
	port := s.lend("neutron/ports", `{"port": {"name": "demo-app-0-nodes", "network_id": %q}}`, network)
	stranger := s.lend("nova/servers", `{"server": {"name": "demo-app-0", "imageRef": %q, "flavorRef": %q, "networks": [{"port": %q}], "metadata": {"clusterid": "demo.localdomain"}}}`,
		s.id("glance/images", "blank"), s.id("nova/flavors/detail", "m1.tiny"), port)
	s.await("the stranger's server", func() bool { return s.get("nova/servers/"+stranger).text("status") == "ACTIVE" })
	strangers := s.holdings()

	first, second := s.cluster(oneNode), s.cluster(oneNode)
	first.Apply(t)
	machine, withFirst := first.Settled(t).Server("demo-app-0"), s.holdings()
	second.Apply(t)
	same(t, "servers named demo-app-0", 3, len(s.where("nova/servers", "name", "demo-app-0")))
	second.Destroy(t)
	same(t, "the project without the second cluster", withFirst, s.holdings())
	same(t, "the first cluster's node", machine, first.Settled(t).Server("demo-app-0"))
	first.Destroy(t)
	same(t, "the project without either", strangers, s.holdings())
	s.expect(s.get("neutron/ports/"+port), "device_id", stranger)
}

func mending(t *testing.T, s *site) {
	c := s.cluster(oneNode)
	c.Apply(t)
	was := c.Settled(t).Server(node)
	port := func() doc { return s.one("neutron/ports", "device_id", s.server(node).text("id")) }
	floating := func() doc { return s.one("neutron/floatingips", "port_id", port().text("id")) }

	s.remove("neutron/floatingips/" + floating().text("id"))
	now := change(t, c, "create floating-ip "+node).Server(node)
	s.expect(floating(), "floating_ip_address", now.FloatingIP.String())
	was.FloatingIP = now.FloatingIP

	s.remove("neutron/ports/" + port().text("id"))
	now = change(t, c, "create port "+node+"/nodes", "update floating-ip "+node, "update server "+node).Server(node)
	s.expect(port(), "fixed_ips.ip_address", now.Addresses["nodes"].String())
	s.expect(floating(), "floating_ip_address", was.FloatingIP.String())
	was.Addresses = now.Addresses
	same(t, "the node with a new port", was, now)

	keepsAllButTheServer := func(plan string) {
		t.Helper()
		now = change(t, c, plan).Server(node)
		if now.ServerID == was.ServerID {
			t.Errorf("after %q the server is the same", plan)
		}
		was.ServerID = now.ServerID
		same(t, "the node after "+plan, was, now)
		s.expect(s.get("cinder/volumes/"+was.VolumeID), "attachments.server_id", now.ServerID)
		s.expect(floating(), "floating_ip_address", was.FloatingIP.String())
	}
	s.remove("nova/servers/" + was.ServerID)
	keepsAllButTheServer("create server " + node)
	c.Spec.Roles[0].Flavor.Name = "m1.small"
	keepsAllButTheServer("replace server " + node + "!")
}

func changesInPlace(t *testing.T, s *site) {
	file := header + `
provider: {openstack: {cloud: mycloud, publicKey: "` + publicKey(1) + `", loadBalancer: {}}}
networks: [{name: nodes, cidr: 10.213.84.0/24, create: true, pool: {start: 10.213.84.100, end: 10.213.84.200}}]
defaults: {image: blank, flavor: m1.tiny}
roles:
- {name: bootstrap, kind: bootstrap, count: 1, ignition: {url: "https://configs.example.test/b.ign"}}
- {name: master, kind: master, count: 1, metadata: {old: a}, volume: {size: 1}, fixedIPs: {nodes: [10.213.84.10]}}`
	c := s.cluster(file)
	c.Apply(t)
	server := s.server("demo-master-0").text("id")
	edit := func(from, to string, plan ...string) {
		t.Helper()
		file = strings.Replace(file, from, to, 1)
		c.Spec = parse(t, file)
		change(t, c, plan...)
	}

	edit("kind: bootstrap, count: 1", "kind: bootstrap, count: 0", "delete server demo-bootstrap-0!", "delete port demo-bootstrap-0/nodes",
		"delete member demo-bootstrap-0/api", "delete member demo-bootstrap-0/config", "delete security-group bootstrap",
		"update security-group node")
	same(t, "the members", []string{"10.213.84.10:49500"}, s.members("49500"))

	edit("{old: a}", "{new: b}, ports: [8080]", "update server demo-master-0", "create security-group role-master", "update port demo-master-0/nodes")
	s.expect(s.server("demo-master-0"), "metadata.old", "", "metadata.new", "b")
	edit("[8080]", "[53/udp]", "update security-group role-master")
	same(t, "the role's rules", []string{"udp 53-53 common"}, s.ingress("demo-role-master-secgrp"))

	edit("[53/udp]", "[1-65535/udp]", "update security-group role-master")
	s.expect(s.one("neutron/security-group-rules?direction=ingress", "security_group_id", s.id("neutron/security-groups", "demo-role-master-secgrp")),
		"protocol", "udp", "port_range_min", "", "port_range_max", "")

	edit("10.213.84.10]", "10.213.84.11]", "update port demo-master-0/nodes", "replace member demo-master-0/api", "replace member demo-master-0/config")
	same(t, "the members", []string{"10.213.84.11:6443"}, s.members("6443"))

	edit(publicKey(1), publicKey(2), "replace key-pair main")
	edit("create: true,", "create: true, nameservers: [10.213.84.53],", "update subnet nodes")
	edit("}}]\n", "}}, {name: storage, cidr: 10.213.85.0/24, create: true}]\n",
		"create network storage", "create subnet storage", "create port demo-master-0/storage", "update server demo-master-0")
	edit(", {name: storage, cidr: 10.213.85.0/24, create: true}", "",
		"delete network storage", "delete subnet storage!", "delete port demo-master-0/storage", "update server demo-master-0")

	edit("{size: 1}", "{size: 2}", "update volume demo-master-0")
	same(t, "the size that the node is told", 2, c.Settled(t).Server("demo-master-0").VolumeSize)
	s.expect(s.named("cinder/volumes/detail", "demo-master-0-data"), "size", "2", "attachments.server_id", server)
	edit("{size: 2}", "{size: 1}", "replace volume demo-master-0!", "update server demo-master-0")
	s.expect(s.named("cinder/volumes/detail", "demo-master-0-data"), "size", "1", "attachments.server_id", server)

	// Behind muster's back.
	s.call("PUT", "nova/servers/"+server, `{"server": {"name": "renamed"}}`)
	s.call("PUT", "neutron/ports/"+s.id("neutron/ports", "demo-master-0-nodes"), `{"port": {"security_groups": [], "port_security_enabled": false}}`)
	s.remove("neutron/security-group-rules/" + s.ruleID("demo-etcd-secgrp", "2380"))
	change(t, c, "update server demo-master-0", "update port demo-master-0/nodes", "update security-group etcd")
	s.expect(s.server("demo-master-0"), "id", server)

	edit("cloud: mycloud", "cloud: mycloud, createSecurityGroups: false", "update port demo-master-0/nodes", "delete security-group common",
		"delete security-group etcd", "delete security-group master", "delete security-group node", "delete security-group role-master")
	s.expect(s.named("neutron/ports", "demo-master-0-nodes"), "security_groups", s.id("neutron/security-groups", "default"))
}

func lookups(t *testing.T, s *site) {
	network, subnet := s.lendNetwork("theirs", "10.213.86.0/24")
	router := s.lendRouter("edge", "public")
	group := s.lend("neutron/security-groups", `{"security_group": {"name": "site-audit"}}`)
	spread := s.lend("nova/os-server-groups", `{"server_group": {"name": "spread", "policies": ["affinity"]}}`)
	balancer := s.lend("octavia/lbaas/loadbalancers", `{"loadbalancer": {"name": "front", "vip_subnet_id": %q}}`, subnet)
	add := s.balancerParts(balancer)
	listener := add("listeners", `{"listener": {"loadbalancer_id": %q, "protocol": "TCP", "protocol_port": 8443}}`, balancer)
	pool := add("pools", `{"pool": {"listener_id": %q, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}}`, listener)
	add("healthmonitors", `{"healthmonitor": {"pool_id": %q, "type": "TCP", "delay": 5, "timeout": 4, "max_retries": 1}}`, pool)
	add("pools/"+pool+"/members", `{"member": {"address": "10.213.86.99", "protocol_port": 8443}}`)
	// fields leaves out what the services change by themselves, and the lists of members, which are checked apart.
	fields := func() map[string]any {
		all := map[string]any{}
		for _, address := range []string{
			"neutron/networks/" + network, "neutron/subnets/" + subnet, "neutron/routers/" + router, "neutron/security-groups/" + group,
			"nova/os-server-groups/" + spread, "octavia/lbaas/loadbalancers/" + balancer, "octavia/lbaas/listeners/" + listener, "octavia/lbaas/pools/" + pool,
		} {
			for key, value := range s.get(address).value.(map[string]any) {
				if !slices.Contains([]string{"updated_at", "revision_number", "operating_status", "availability_zones", "members", "security_group_rules"}, key) {
					all[address+" "+key] = value
				}
			}
		}
		return all
	}
	before, theirs, rules := s.holdings(), fields(), s.get("neutron/security-groups/"+group).text("security_group_rules.id")

	c := s.cluster(header + fmt.Sprintf(`
provider: {openstack: {cloud: mycloud, router: edge, floatingIPPools: [public], createSecurityGroups: false, loadBalancer: {name: front}}}
networks: [{name: nodes, cidr: 10.213.87.0/24, create: true}, {name: other, cidr: 10.213.86.0/24, existing: theirs, subnet: %s}]
roles: [{name: master, kind: master, count: 1, image: %s, flavor: "%s", securityGroups: [site-audit], serverGroup: spread, schedulerHints: {slot: "m-%%index%%"}}]`,
		subnet, s.id("glance/images", "blank"), s.id("nova/flavors/detail", "m1.tiny")))
	c.Apply(t)
	view := c.Settled(t)
	machine := view.Server("demo-master-0")
	s.expect(s.named("neutron/ports", "demo-master-0-other"), "security_groups", group, "fixed_ips.subnet_id", subnet)
	s.expect(s.get("nova/os-server-groups/"+spread), "members", machine.ServerID)
	s.expect(s.one("neutron/ports", "fixed_ips.ip_address", "10.213.87.1"), "device_id", s.id("neutron/routers", "edge"))
	s.expect(s.get("octavia/lbaas/loadbalancers/"+balancer), "vip_address", apiAddress(view).String())
	same(t, "the members", []string{"10.213.86.99:8443", machine.Addresses["nodes"].String() + ":8443"}, s.members("8443"))

	same(t, "the fields of what was looked up", theirs, fields())

	c.Destroy(t)
	same(t, "those fields after destroy", theirs, fields())
	same(t, "the project after destroy", before, s.holdings())
	same(t, "the members after destroy", []string{"10.213.86.99:8443"}, s.members("8443"))
	same(t, "the group's rules", slices.Sorted(strings.SplitSeq(rules, ",")), strings.Split(s.get("neutron/security-groups/"+group).text("security_group_rules.id"), ","))
}
