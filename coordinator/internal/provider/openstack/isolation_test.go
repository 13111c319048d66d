package openstack_test

import (
	"net/netip"
	"strings"
	"testing"
)

func isolatedNetworks(t *testing.T, s *site) {
	before := s.holdings()
	c := s.cluster(header + `
provider: {openstack: {cloud: mycloud, externalNetwork: public}}
networks:
- {name: ctlplane, cidr: 10.213.120.0/24, create: true, gateway: 10.213.120.254}
- {name: storage, cidr: 'fd5e:213:121::/64', create: true, pool: {start: 'fd5e:213:121::10', end: 'fd5e:213:121::1f'}}
- {name: tenant, cidr: 10.213.122.0/24, create: true, unattached: true, vlan: 50, gateway: 10.213.122.100, pool: {start: 10.213.122.10, end: 10.213.122.19}}
- {name: external, cidr: 'fd5e:213:123::/64', create: true, unattached: true}
defaults: {image: blank, flavor: m1.tiny, floatingIP: false}
roles:
- {name: app, count: 1, fixedIPs: {ctlplane: [10.213.120.5], storage: ['fd5e:213:121::5'], external: ['fd5e:213:123::5']}}
- {name: other, count: 1, networks: [storage]}`)
	c.Apply(t)
	view := c.Settled(t)
	was, other := view.Server(node), view.Server("demo-other-0")

	primary := s.named("neutron/subnets", "demo-subnet")
	s.expect(primary, "gateway_ip", "10.213.120.254")
	same(t, "the pools' starts", []string{"10.213.120.1", "10.213.120.6"}, strings.Split(primary.text("allocation_pools.start"), ","))
	s.expect(s.named("neutron/ports", "demo-subnet-router-port"), "fixed_ips.ip_address", "10.213.120.254")
	s.expect(s.named("neutron/subnets", "demo-tenant-subnet"), "gateway_ip", "10.213.122.100")
	same(t, "router ports on the unattached network", 0, len(s.where("neutron/ports", "name", "demo-tenant-subnet-router-port")))
	within := func(address netip.Addr, start, end string) {
		if address.Less(netip.MustParseAddr(start)) || netip.MustParseAddr(end).Less(address) {
			t.Errorf("%v is outside its pool, %s to %s", address, start, end)
		}
	}
	within(was.Addresses["tenant"], "10.213.122.10", "10.213.122.19")
	within(other.Addresses["storage"], "fd5e:213:121::10", "fd5e:213:121::1f")
	expectPorts := func(server string) {
		t.Helper()
		s.expect(s.named("neutron/ports", node+"-ctlplane"), "device_id", server, "fixed_ips.ip_address", "10.213.120.5")
		s.expect(s.named("neutron/ports", node+"-storage"), "device_id", server, "fixed_ips.ip_address", "fd5e:213:121::5")
		s.expect(s.named("neutron/ports", node+"-tenant"), "device_id", "", "fixed_ips.ip_address", was.Addresses["tenant"].String())
		s.expect(s.named("neutron/ports", node+"-external"), "device_id", "", "fixed_ips.ip_address", "fd5e:213:123::5")
	}
	expectPorts(was.ServerID)

	s.remove("nova/servers/" + was.ServerID)
	now := change(t, c, "create server "+node).Server(node)
	same(t, "the new server's addresses", was.Addresses, now.Addresses)
	expectPorts(now.ServerID)

	app := &c.Spec.Roles[0]
	fixed := app.FixedIPs
	app.Count, app.FixedIPs = 2, map[string][]netip.Addr{"storage": {was.Addresses["storage"], other.Addresses["storage"]}}
	_, err := c.TryPlan()
	wantError(t, err, "cannot use "+other.Addresses["storage"].String(), "demo-other-0-storage has it")
	app.Count, app.FixedIPs = 1, fixed

	c.Destroy(t)
	same(t, "the project after destroy", before, s.holdings())
}
