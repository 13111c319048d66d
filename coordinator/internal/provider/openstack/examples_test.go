package openstack_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
)

// testNames puts the test clouds' names, and ranges that exist nowhere else, in place of an operator's.
var testNames = strings.NewReplacer(
	"centos-stream-9", "blank", "datacentre", "lab", "10.20.0.0/24", "10.213.0.0/24", "192.168.99.", "10.213.64.",
	"10.128.0.0/14", "10.213.68.0/22", "10.11.0.0/16", "10.213.72.0/22", "172.30.0.0/16", "10.213.76.0/22",
)

func testExamples(t *testing.T, open func(*testing.T) *site) {
	for name, check := range map[string]func(*site, apply.View){
		"tenant": checkTenant, "provider": checkProvider, "flannel": checkFlannel, "kuryr": checkKuryr,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, err := os.ReadFile("../../../../examples/openstack-" + name + ".yaml")
			must(t, err)
			s := open(t)
			s.lend("nova/os-keypairs", `{"keypair": {"name": "ops", "public_key": %q}}`, publicKey(1))
			before := s.holdings()
			c := s.cluster(testNames.Replace(string(file)))
			c.Apply(t)
			check(s, c.Settled(t))
			c.Destroy(t)
			same(t, "the project after destroy", before, s.holdings())
		})
	}
}

func (s *site) id(list, name string) string {
	s.t.Helper()
	return s.named(list, name).text("id")
}

func (s *site) server(name string) doc {
	s.t.Helper()
	return s.named("nova/servers/detail", name)
}

func (s *site) groupNames() map[string]string {
	names := map[string]string{}
	for _, group := range s.get("neutron/security-groups").items() {
		_, rest, _ := strings.Cut(group.text("name"), "-")
		names[group.text("id")] = strings.TrimSuffix(rest, "-secgrp")
	}
	return names
}

func (s *site) expectGroups(port doc, want ...string) {
	s.t.Helper()
	var got []string
	names := s.groupNames()
	for _, id := range port.at("security_groups").items() {
		got = append(got, names[fmt.Sprint(id.value)])
	}
	same(s.t, "the security groups of "+port.text("name"), want, got)
}

// ingress gives a group's rules as "PROTOCOL MIN-MAX SOURCE".
func (s *site) ingress(group string) (rules []string) {
	s.t.Helper()
	names := s.groupNames()
	for _, r := range s.named("neutron/security-groups", group).at("security_group_rules").items() {
		if r.text("direction") == "ingress" {
			rules = append(rules, fmt.Sprintf("%s %s-%s %s", r.text("protocol"), r.text("port_range_min"), r.text("port_range_max"),
				r.text("remote_ip_prefix")+names[r.text("remote_group_id")]))
		}
	}
	return rules
}

// members gives the ADDRESS:PORT of each member behind a port of the one load balancer, which must have a monitor.
func (s *site) members(port string) (members []string) {
	s.t.Helper()
	pool := s.one("octavia/lbaas/listeners", "protocol_port", port).text("default_pool_id")
	s.expect(s.one("octavia/lbaas/healthmonitors", "pools.id", pool), "type", "TCP")
	for _, m := range s.get("octavia/lbaas/pools/" + pool + "/members").items() {
		members = append(members, m.text("address")+":"+m.text("protocol_port"))
	}
	return members
}

func checkTenant(s *site, view apply.View) {
	t, public := s.t, s.id("neutron/networks", "public")
	subnet := s.named("neutron/subnets", "tenant-subnet")
	s.expect(subnet, "network_id", s.id("neutron/networks", "tenant-net"), "cidr", "10.213.64.0/24", "gateway_ip", "10.213.64.1",
		"allocation_pools.start", "10.213.64.20", "allocation_pools.end", "10.213.64.254", "dns_nameservers", "10.213.64.53", "enable_dhcp", "true")
	router := s.named("neutron/routers", "tenant-router")
	s.expect(router, "external_gateway_info.network_id", public)
	s.expect(s.one("neutron/ports", "fixed_ips.ip_address", "10.213.64.1"), "device_id", router.text("id"), "device_owner", "network:router_interface")

	master, port := s.server("tenant-master-1"), s.named("neutron/ports", "tenant-master-1-nodes")
	volume := s.named("cinder/volumes/detail", "tenant-master-1-data")
	floating := s.one("neutron/floatingips", "port_id", port.text("id"))
	s.expect(master, "status", "ACTIVE", "key_name", "ops", "flavor.id", s.id("nova/flavors/detail", "m1.medium"), "image.id", s.id("glance/images", "blank"),
		"metadata.group", "masters.tenant.example.test", "metadata.environment", "dev", "metadata.clusterid", "tenant.example.test",
		"metadata.host-type", "master", "metadata.sub-host-type", "default", "metadata.node_labels", `{"region":"default"}`,
		"metadata.openshift_hostname", "tenant-master-1", "metadata.env", "tenant", "metadata.env-host-type", "tenant-openshift-master", "metadata.team", "platform")
	s.expect(port, "device_id", master.text("id"), "fixed_ips.ip_address", "10.213.64.11", "fixed_ips.subnet_id", subnet.text("id"))
	s.expectGroups(port, "common", "master", "node", "etcd")
	s.expect(volume, "size", "15", "status", "in-use", "attachments.server_id", master.text("id"), "metadata.purpose", "openshift_docker_storage")
	s.expect(floating, "floating_network_id", public)
	machine := view.Server("tenant-master-1")
	same(t, "the master's machine", fmt.Sprint(master.text("id"), " 10.213.64.11 ", floating.text("floating_ip_address"), " ", volume.text("id")),
		fmt.Sprint(machine.ServerID, " ", machine.Addresses["nodes"], " ", machine.FloatingIP, " ", machine.VolumeID))
	group := s.one("nova/os-server-groups", "policies", "soft-anti-affinity")
	same(t, "the server group", []string{s.server("tenant-master-0").text("id"), master.text("id"), s.server("tenant-master-2").text("id")},
		strings.Split(group.text("members"), ","))

	s.expect(s.server("tenant-worker-0"), "flavor.id", s.id("nova/flavors/detail", "m1.large"), "metadata.team", "apps",
		"metadata.group", "nodes.tenant.example.test", "metadata.host-type", "node", "metadata.sub-host-type", "app")
	s.expect(s.server("tenant-infra-0"), "metadata.group", "infra.tenant.example.test", "metadata.node_labels", `{"region":"infra"}`)
	s.expect(s.server("tenant-bootstrap-0"), "os-extended-volumes:volumes_attached", "")
	s.expectGroups(s.named("neutron/ports", "tenant-infra-0-nodes"), "common", "node", "infra", "role-infra")
	same(t, "the worker's floating IPs", 0, len(s.where("neutron/floatingips", "port_id", s.id("neutron/ports", "tenant-worker-0-nodes"))))

	same(t, "common", []string{"tcp 22-22 10.0.0.0/8", "icmp - 10.0.0.0/8", "icmp - common", "tcp 7846-7846 common", "udp 7846-7846 common"},
		s.ingress("tenant-common-secgrp"))
	same(t, "etcd", []string{"tcp 2379-2379 master", "tcp 2380-2380 etcd"}, s.ingress("tenant-etcd-secgrp"))
	same(t, "bootstrap", []string{"tcp 6443-6443 0.0.0.0/0", "tcp 49500-49500 common", "tcp 49500-49500 10.213.64.0/24", " - node", " - bootstrap"},
		s.ingress("tenant-bootstrap-secgrp"))
	same(t, "infra", []string{"tcp 80-80 0.0.0.0/0", "tcp 443-443 0.0.0.0/0", "tcp 1936-1936 common"}, s.ingress("tenant-infra-secgrp"))
	same(t, "role-infra", []string{"tcp 8080-8080 10.0.0.0/8", "tcp 8080-8080 common"}, s.ingress("tenant-role-infra-secgrp"))
	same(t, "node", []string{
		" - node", " - bootstrap", "tcp 53-53 common", "udp 53-53 common", "tcp 10250-10250 common", "tcp 10255-10255 common",
		"tcp 30000-32767 common", "tcp 30000-32767 10.213.64.0/24",
	}, s.ingress("tenant-node-secgrp"))
	same(t, "master", []string{
		"tcp 6443-6443 0.0.0.0/0", "tcp 4001-4001 common", "tcp 8053-8053 common", "udp 8053-8053 common", "tcp 24224-24224 common",
		"udp 24224-24224 common", "tcp 2224-2224 common", "udp 5404-5405 common", "tcp 9090-9090 common",
		"tcp 2379-2379 common", "tcp 2380-2380 common", "tcp 10250-10250 common", "tcp 49500-49500 common", "tcp 49500-49500 10.213.64.0/24",
	}, s.ingress("tenant-master-secgrp"))

	balancer := s.named("octavia/lbaas/loadbalancers", "tenant-api-lb")
	s.expect(balancer, "provisioning_status", "ACTIVE", "vip_subnet_id", subnet.text("id"), "vip_address", apiAddress(view).String())
	s.one("neutron/floatingips", "port_id", balancer.text("vip_port_id"))
	bootstrap := s.named("neutron/ports", "tenant-bootstrap-0-nodes").text("fixed_ips.ip_address")
	for _, port := range []string{"6443", "49500"} {
		same(t, "the members on "+port, []string{bootstrap + ":" + port, "10.213.64.10:" + port, "10.213.64.11:" + port, "10.213.64.12:" + port}, s.members(port))
	}
}

func checkProvider(s *site, view apply.View) {
	for _, list := range []string{"networks", "subnets", "routers", "floatingips"} {
		same(s.t, "the project's own "+list, 0, len(s.where("neutron/"+list, "project_id", s.project)))
	}
	master, worker := s.server("provider-master-0"), s.server("provider-worker-0")
	s.expect(master, "image", "", "config_drive", "True", "OS-EXT-AZ:availability_zone", "nova")
	s.expect(s.one("cinder/volumes/detail", "attachments.server_id", master.text("id")), "size", "20", "bootable", "true")
	s.expect(worker, "image.id", s.id("glance/images", "blank"), "metadata.node_labels", `{"disk":"ssd","region":"primary"}`)
	s.expect(s.one("cinder/volumes/detail", "attachments.server_id", worker.text("id")), "size", "15", "availability_zone", "nova", "bootable", "false")
	machine := view.Server("provider-worker-0")
	s.expect(s.one("neutron/ports", "device_id", worker.text("id")),
		"network_id", s.id("neutron/networks", "lab"), "fixed_ips.ip_address", machine.Addresses["nodes"].String())
	same(s.t, "has a floating IP", false, machine.FloatingIP.IsValid())
}

func checkFlannel(s *site, _ apply.View) {
	network := s.named("neutron/networks", "flannel-data-net")
	s.expect(network, "port_security_enabled", "false")
	s.expect(s.named("neutron/subnets", "flannel-data-subnet"), "network_id", network.text("id"), "cidr", "10.213.68.0/22", "gateway_ip", "")
	for _, node := range []string{"flannel-master-0", "flannel-worker-0"} {
		s.expect(s.named("neutron/ports", node+"-data"),
			"network_id", network.text("id"), "device_id", s.server(node).text("id"), "port_security_enabled", "false", "security_groups", "")
	}
	etcd := s.server("flannel-store-0")
	s.expect(etcd, "metadata.group", "etcds.flannel.example.test", "metadata.host-type", "etcd")
	s.expectGroups(s.one("neutron/ports", "device_id", etcd.text("id")), "common", "etcd")
	s.expectGroups(s.named("neutron/ports", "flannel-master-0-nodes"), "common", "master", "node")
	if rules := s.ingress("flannel-master-secgrp"); !slices.Contains(rules, "tcp 8443-8443 0.0.0.0/0") {
		s.t.Errorf("the masters' rules are %q, want the API on 8443", rules)
	}
}

func checkKuryr(s *site, view apply.View) {
	pods, services := s.named("neutron/subnets", "kuryr-pod-subnet"), s.named("neutron/subnets", "kuryr-service-subnet")
	s.expect(pods, "cidr", "10.213.72.0/22", "enable_dhcp", "false")
	s.expect(services, "cidr", "10.213.76.0/22", "enable_dhcp", "false", "gateway_ip", "10.213.79.254",
		"allocation_pools.start", "10.213.78.1", "allocation_pools.end", "10.213.79.253")
	for _, gateway := range []string{"10.213.64.1", "10.213.72.1", "10.213.79.254"} {
		s.expect(s.one("neutron/ports", "fixed_ips.ip_address", gateway), "device_id", s.id("neutron/routers", "kuryr-router"))
	}
	for _, node := range []string{"kuryr-master-0", "kuryr-worker-0"} {
		trunk := s.named("neutron/trunks", node)
		s.expect(trunk, "port_id", s.one("neutron/ports", "device_id", s.server(node).text("id")).text("id"), "sub_ports.segmentation_type", "vlan,vlan")
		for _, subport := range trunk.at("sub_ports").items() {
			port := s.named("neutron/ports", node+"-subport-"+subport.text("segmentation_id"))
			s.expect(port, "id", subport.text("port_id"), "fixed_ips.subnet_id", pods.text("id"), "device_owner", "trunk:subport")
			s.expectGroups(port, "pod-service")
		}
	}
	same(s.t, "pod-service", []string{" - 10.213.64.0/24", " - 10.213.76.0/22", " - pod-service"}, s.ingress("kuryr-pod-service-secgrp"))
	s.expect(s.named("octavia/lbaas/loadbalancers", "kuryr-api-lb"), "vip_address", "10.213.76.1", "vip_subnet_id", services.text("id"))
	for _, port := range []string{"443", "8443"} {
		same(s.t, "the members on "+port, []string{view.Server("kuryr-master-0").Addresses["nodes"].String() + ":8443"}, s.members(port))
	}
}
