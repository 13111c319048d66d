package openstack_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/provider"
)

func onNetwork(network, role string) string {
	return header + "provider: {openstack: {cloud: mycloud}}\nnetworks: [{name: nodes, " + network + "}]\n" +
		"roles: [{name: app, image: blank, flavor: m1.tiny, " + role + "}]"
}

func existingNetworks(t *testing.T, s *site) {
	withoutPortSecurity(t, s)
	severalSubnets(t, s)
	addressOnAnothersNetwork(t, s)
}

func withoutPortSecurity(t *testing.T, s *site) {
	network, _ := s.lendNetwork("bare", "10.213.40.0/24")
	s.call("PUT", "neutron/networks/"+network, `{"network": {"port_security_enabled": false}}`)
	c := s.cluster(onNetwork("cidr: 10.213.40.0/24, existing: bare", "count: 1"))
	_, err := c.TryPlan()
	wantError(t, err, "network nodes: it has no port security", "portSecurity: false")

	c.Rules = provider.RuleHistory{OpenByDefault: true}
	c.Plan(t) // what the first release stored runs on

	c.Rules, c.Spec = provider.RuleHistory{}, parse(t, onNetwork("cidr: 10.213.40.0/24, existing: bare, portSecurity: false", "count: 1"))
	same(t, "the lines that say so", 1, len(notesWith(c.Plan(t), "Public: everything on network nodes (no port security) from anywhere")))
	c.Apply(t)
	c.Settled(t)
	c.Destroy(t)
}

// The range has two of the four subnets, and each of those has one address to give.
func severalSubnets(t *testing.T, s *site) {
	network, _ := s.lendNetwork("wide", "10.213.41.0/25")
	for _, cidr := range []string{"10.213.42.0/29", "10.213.42.8/29", "10.213.41.128/25"} {
		address := netip.MustParsePrefix(cidr).Addr().Next().Next()
		s.lend("neutron/subnets", `{"subnet": {"network_id": %q, "cidr": %q, "ip_version": 4, "enable_dhcp": false,
			"allocation_pools": [{"start": %q, "end": %[3]q}]}}`, network, cidr, address)
	}
	file := onNetwork("cidr: 10.213.42.0/24, existing: wide, providerNetwork: true", "count: 2")
	c := s.cluster(strings.Replace(file, "10.213.42.0", "10.213.40.0", 1))
	_, err := c.TryPlan()
	wantError(t, err, `cannot find a subnet 10.213.40.0/24 on network "wide"`, "10.213.42.8/29")

	c.Spec = parse(t, file)
	c.Apply(t)
	view := c.Settled(t)
	same(t, "the addresses", []string{"10.213.42.2", "10.213.42.10"},
		[]string{view.Server("demo-app-0").Addresses["nodes"].String(), view.Server("demo-app-1").Addresses["nodes"].String()})
	c.Destroy(t)
}

func addressOnAnothersNetwork(t *testing.T, s *site) {
	const says = "network nodes is another project's"
	c := s.cluster(onNetwork("cidr: 10.213.0.0/24, existing: lab", "count: 1, fixedIPs: {nodes: [10.213.0.42]}"))
	same(t, "the warnings", 1, len(notesWith(c.Plan(t), "Warning: "+says)))
	_, err := c.TryApply()
	wantError(t, err, says, "remove fixedIPs", "403")

	c.Spec = parse(t, onNetwork("cidr: 10.213.41.0/25, existing: wide", "count: 1, fixedIPs: {nodes: [10.213.41.42]}"))
	same(t, "the warnings on the project's own network", []string{}, notesWith(c.Plan(t), "Warning"))
}
