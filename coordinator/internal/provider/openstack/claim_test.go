package openstack_test

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

// takingOver names another image than the server has.
const takingOver = header + `
parallelism: 1
provider: {openstack: {cloud: mycloud, floatingIPPools: [public]}}
networks: [{name: nodes, cidr: 10.213.88.0/24, existing: theirs}]
roles: [{name: app, count: 1, image: other, flavor: m1.tiny, volume: {size: 1}}]`

const theirAddress = "10.213.88.20"

// theirs is what another tool has made. A test has to attach the volume, and to take it all over and delete it.
type theirs struct{ server, port, floatingIP, volume string }

func (s *site) makeTheirs(name string) (made theirs) {
	network, subnet := s.lendNetwork("theirs", "10.213.88.0/24")
	router := s.lendRouter("edge", "public")
	gateway := s.call("POST", "neutron/ports", `{"port": {"network_id": %q, "fixed_ips": [{"subnet_id": %q, "ip_address": "10.213.88.1"}]}}`,
		network, subnet).text("id")
	s.call("PUT", "neutron/routers/"+router+"/add_router_interface", `{"port_id": %q}`, gateway)
	s.t.Cleanup(func() {
		s.call("PUT", "neutron/routers/"+router+"/remove_router_interface", `{"port_id": %q}`, gateway)
	})
	made.port = s.call("POST", "neutron/ports", `{"port": {"name": "stack-port", "network_id": %q, "fixed_ips": [{"subnet_id": %q, "ip_address": %q}]}}`,
		network, subnet, theirAddress).text("id")
	made.floatingIP = s.call("POST", "neutron/floatingips", `{"floatingip": {"floating_network_id": %q, "port_id": %q}}`,
		s.id("neutron/networks", "public"), made.port).text("id")
	made.server = s.call("POST", "nova/servers", `{"server": {"name": %q, "imageRef": %q, "flavorRef": %q, "networks": [{"port": %q}], "metadata": {"stack": "old"}}}`,
		name, s.id("glance/images", "blank"), s.id("nova/flavors/detail", "m1.tiny"), made.port).text("id")
	s.await("their server", func() bool { return s.get("nova/servers/"+made.server).text("status") == "ACTIVE" })
	made.volume = s.call("POST", "cinder/volumes", `{"volume": {"name": "stack-volume", "size": 1}}`).text("id")
	s.awaitVolume(made.volume, "available")
	return made
}

func claiming(claim provider.Claim) func(*provider.Cluster) {
	return func(request *provider.Cluster) {
		request.Claims = map[string]provider.Claim{node: claim}
		request.Addresses = func() map[string]map[string]netip.Addr {
			return map[string]map[string]netip.Addr{node: {"nodes": netip.MustParseAddr(theirAddress)}}
		}
	}
}

func (s *site) expectKept(made theirs, server string) {
	s.t.Helper()
	s.expect(s.get("neutron/ports/"+made.port), "device_id", server, "fixed_ips.ip_address", theirAddress)
	s.expect(s.get("neutron/floatingips/"+made.floatingIP), "port_id", made.port)
	s.expect(s.get("cinder/volumes/"+made.volume), "attachments.server_id", server)
	same(s.t, "the number of volumes and of floating IPs", 2, len(s.get("cinder/volumes").items())+len(s.get("neutron/floatingips").items()))
}

func takesOver(t *testing.T, s *site) {
	made := s.makeTheirs("stack-server")
	s.attachVolume(made.server, made.volume, true)
	c := s.cluster(takingOver)
	before := s.holdings()

	c.Amend = claiming(provider.Claim{New: true, Generation: 1})
	_, err := c.TryPlan()
	wantError(t, err, made.server+" (stack-server)", "--server")
	c.Amend = claiming(provider.Claim{New: true, ServerID: made.server, Generation: 1})
	view := c.Plan(t)
	expectNote(t, view, "deletion_policy: Retain", "state rm")
	for _, line := range lines(view) {
		if !strings.HasPrefix(line, "update ") && !strings.HasPrefix(line, "create security-group ") {
			t.Errorf("the takeover would %s", line)
		}
	}
	same(t, "the project after a plan", before, s.holdings())

	c.Amend = claiming(provider.Claim{ServerID: made.server, Generation: 1})
	c.Apply(t)
	c.Amend = nil
	c.Settled(t)
	s.expect(s.server(node), "id", made.server, "metadata.stack", "old", "image.id", s.id("glance/images", "blank"))
	s.expectKept(made, made.server)

	c.Spec.Roles[0].Flavor.Name = "m1.small"
	s.expectKept(made, change(t, c, "replace server "+node+"!").Server(node).ServerID)
	c.Destroy(t)
	same(t, "the volumes and floating IPs that are left", 0, len(s.get("cinder/volumes").items())+len(s.get("neutron/floatingips").items()))
}

func TestAnOlderNovaDeletesNoVolumeOfAServerThatWasTakenOver(t *testing.T) {
	cloud := fakecloud.NewWith(t, fakecloud.Config{NovaMinor: 60})
	s := newSite(t, direct(t, cloud), fakecloud.Project)
	made := s.makeTheirs(node)
	s.call("POST", "nova/servers/"+made.server+"/os-volume_attachments", `{"volumeAttachment": {"volumeId": %q}}`, made.volume)
	s.awaitVolume(made.volume, "in-use")
	cloud.Set(made.volume, "ephemeral", true)
	c := s.cluster(takingOver)
	c.Amend = claiming(provider.Claim{ServerID: made.server, Generation: 1})
	c.Apply(t)
	c.Spec.Roles[0].Flavor.Name = "m1.small"
	s.expectKept(made, change(t, c, "replace server "+node+"!").Server(node).ServerID)
}

func TestATakeoverAndAReplacementKeepAllThroughAKill(t *testing.T) {
	t.Parallel()
	for _, replacing := range []bool{false, true} {
		killAtEachChange(t, func(t *testing.T) (coordinator, func()) {
			c := newCoordinator(t, takingOver)
			s := newSite(t, direct(t, c.cloud), fakecloud.Project)
			made := s.makeTheirs(node)
			s.attachVolume(made.server, made.volume, true)
			t.Cleanup(func() { must(t, c.run(context.Background(), true)) })
			c.cloud.Set(made.port, fakecloud.MadeByNova, true)
			c.amend = claiming(provider.Claim{ServerID: made.server, Generation: 1})
			if replacing {
				must(t, c.mend(t.Context()))
				c.Spec.Roles[0].Flavor.Name = "m1.small"
			}
			return c, func() {
				server := s.server(node).text("id")
				same(t, "whether the server is new", replacing, server != made.server)
				s.expectKept(made, server)
			}
		})
	}
}
