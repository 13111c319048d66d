package openstack_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

const balanced = header + `
provider: {openstack: {cloud: mycloud, createSecurityGroups: false, loadBalancer: {}}}
networks: [{name: nodes, cidr: 10.213.101.0/24, create: true}]
defaults: {image: blank, flavor: m1.tiny}
roles:
- {name: bootstrap, kind: bootstrap, count: 0, ignition: {url: "https://configs.example.test/b.ign"}}
- {name: master, kind: master, count: 1}`

// anHour is in milliseconds, as a JSON number prints.
const anHour = "3.6e+06"

func (s *site) expectSources(port string, want ...string) {
	s.t.Helper()
	same(s.t, "who may connect to "+port, want, strings.FieldsFunc(s.one("octavia/lbaas/listeners", "protocol_port", port).text("allowed_cidrs"),
		func(r rune) bool { return r == ',' }))
}

func balancerSources(t *testing.T, s *site) {
	const nodes = "10.213.101.0/24"
	c := s.cluster(balanced)
	c.Apply(t)
	s.expectSources("49500", nodes)
	s.expectSources("6443")

	// The first release left Octavia's time-outs as they were, and someone may want a longer one.
	api := s.id("octavia/lbaas/listeners", "demo-api-lb-listener")
	s.expect(s.get("octavia/lbaas/listeners/"+api), "timeout_client_data", anHour, "timeout_member_data", anHour)
	s.call("PUT", "octavia/lbaas/listeners/"+api, `{"listener": {"timeout_client_data": 7200000, "timeout_member_data": 50000}}`)
	s.awaitBalancer(s.id("octavia/lbaas/loadbalancers", "demo-api-lb"))
	change(t, c, "update listener api")
	s.expect(s.get("octavia/lbaas/listeners/"+api), "timeout_client_data", "7.2e+06", "timeout_member_data", anHour)

	file := strings.Replace(balanced, "loadBalancer:", `ingress: {api: [10.213.200.0/24, "fd00:213::/64"]}, loadBalancer:`, 1)
	c.Spec = parse(t, file)
	change(t, c, "update listener api")
	s.expectSources("6443", nodes, "10.213.200.0/24")

	config := s.id("octavia/lbaas/listeners", "demo-config-lb-listener")
	s.call("PUT", "octavia/lbaas/listeners/"+config, `{"listener": {"allowed_cidrs": ["0.0.0.0/0"]}}`)
	s.awaitBalancer(s.id("octavia/lbaas/loadbalancers", "demo-api-lb"))
	change(t, c, "update listener config")
	s.expectSources("49500", nodes)

	c.Spec = parse(t, strings.Replace(file, "loadBalancer: {}", "loadBalancer: {filter: false}", 1))
	change(t, c, "update listener api", "update listener config")
	s.expectSources("49500")
	s.expectSources("6443")
}

func TestPodsReachAFilteredAPI(t *testing.T) {
	t.Parallel()
	s := openFake(t)
	s.cluster(strings.Replace(balanced, "createSecurityGroups: false", "kuryr: {}, externalNetwork: public, ingress: {api: [10.213.200.0/24]}", 1)).Apply(t)
	for _, port := range []string{"443", "6443"} {
		s.expectSources(port, "10.213.200.0/24", "10.213.101.0/24", "10.11.0.0/16", "172.30.0.0/16")
	}
	s.expectSources("49500", "10.213.101.0/24", "172.30.0.0/16")
}

func TestABalancerThatCannotFilterOpensTheConfigPortOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"filter: false", "provider: ovn"} {
		cloud, c := fakeCluster(t, fakecloud.Config{NoListenerFilter: true}, balanced)
		s := newSite(t, hasty(t, cloud), fakecloud.Project)
		_, err := c.TryApply()
		wantError(t, err, "listener config", "cannot filter by source", "loadBalancer.filter")
		same(t, "listeners on the config port", 0, len(s.where("octavia/lbaas/listeners", "protocol_port", "49500")))

		c.Spec = parse(t, strings.Replace(balanced, "loadBalancer: {}", "loadBalancer: {"+way+"}", 1))
		c.Apply(t)
		c.Settled(t)
		s.expectSources("49500")
	}
}
