package openstack_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

// shared has a node with an existing group and an item of the file's own.
const shared = header + `
parallelism: 1
provider: {openstack: {cloud: mycloud, createSecurityGroups: false}}
networks: [{name: nodes, cidr: 10.213.43.0/24, create: true}]
roles:
- {name: app, count: 1, image: blank, flavor: m1.tiny, securityGroups: [audit], metadata: {cost centre: a},
   fixedIPs: {nodes: [10.213.43.10]}}`

func expectNote(t *testing.T, view apply.View, parts ...string) {
	t.Helper()
	notes := view.Notes(view.Changes)
	if !slices.ContainsFunc(notes, func(note string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(note, part) })
	}) {
		t.Errorf("notes = %q, want one with %q", notes, parts)
	}
}

func (s *site) lendGroup(name string) string {
	return s.lend("neutron/security-groups", `{"security_group": {"name": %q}}`, name)
}

func (s *site) expectGroupIDs(port string, want ...string) {
	s.t.Helper()
	same(s.t, "the port's groups", want, strings.Split(s.get("neutron/ports/"+port).text("security_groups"), ","))
}

func (s *site) awaitVolume(id, status string) {
	s.t.Helper()
	s.await("a volume to be "+status, func() bool { return s.get("cinder/volumes/"+id).text("status") == status })
}

func (s *site) lendVolume(name string) string {
	id := s.lend("cinder/volumes", `{"volume": {"name": %q, "size": 1, "metadata": {"owner": "csi"}}}`, name)
	s.awaitVolume(id, "available")
	return id
}

func (s *site) attachVolume(server, volume string, perishable bool) {
	s.t.Helper()
	s.clients["nova"].Microversion = "2.79"
	s.call("POST", "nova/servers/"+server+"/os-volume_attachments",
		`{"volumeAttachment": {"volumeId": %q, "delete_on_termination": %t}}`, volume, perishable)
	s.clients["nova"].Microversion = ""
	s.awaitVolume(volume, "in-use")
}

func whatStrangersAdd(t *testing.T, s *site) {
	audit, web, theirs := s.lendGroup("audit"), s.lendGroup("web"), s.lendGroup("lb-sg-service")
	claim, scratch := s.lendVolume("pvc-1"), s.lendVolume("scratch")
	file := strings.Replace(shared, "count: 1", "count: 1, bootVolume: {size: 1}", 1)
	c := s.cluster(file)
	server, port := c.Apply(t).Server(node).ServerID, s.id("neutron/ports", node+"-nodes")
	s.call("PUT", "neutron/ports/"+port,
		`{"port": {"security_groups": [%q, %q], "allowed_address_pairs": [{"ip_address": "10.213.44.0/24"}]}}`, audit, theirs)
	s.call("PUT", "neutron/ports/"+port+"/tags/theirs", "")
	s.call("POST", "nova/servers/"+server+"/metadata", `{"metadata": {"HA_Enabled": "True"}}`)
	s.attachVolume(server, claim, false)
	s.attachVolume(server, scratch, true)
	c.Settled(t)

	// The provider is told nothing of the earlier file, as after a restore.
	file = strings.NewReplacer("[audit]", "[web]", "cost centre: a", "team: b", "43.10]", "43.11]").Replace(file)
	c.Spec = parse(t, file)
	change(t, c, "update subnet nodes", "update port "+node+"/nodes", "update server "+node)
	s.expectGroupIDs(port, web, theirs)
	s.expect(s.get("neutron/ports/"+port), "allowed_address_pairs.ip_address", "10.213.44.0/24", "fixed_ips.ip_address", "10.213.43.11")
	s.expect(s.server(node), "metadata.HA_Enabled", "True", "metadata.team", "b", "metadata.cost centre", "")

	// What the file once named is a stranger's when a stranger puts it back.
	c.Dropped = map[string]provider.Dropped{"app": {MetadataKeys: []string{"cost centre"}, SecurityGroups: []string{"audit"}}}
	s.call("PUT", "neutron/ports/"+port, `{"port": {"security_groups": [%q, %q, %q]}}`, audit, web, theirs)
	s.call("POST", "nova/servers/"+server+"/metadata", `{"metadata": {"cost centre": "c"}}`)
	c.Settled(t)

	c.Spec.Roles[0].Flavor.Name = "m1.small"
	view := c.Plan(t)
	expectNote(t, view, "move to the new server of "+node, "pvc-1 ("+claim, "scratch ("+scratch)
	expectNote(t, view, "With server "+node, ": HA_Enabled, cost centre.")
	server = change(t, c, "replace server "+node+"!").Server(node).ServerID
	for _, volume := range []string{claim, scratch} {
		s.expect(s.get("cinder/volumes/"+volume), "attachments.server_id", server, "metadata", "map[owner:csi]")
	}
	same(t, "the volumes, with one root disk", 3, len(s.get("cinder/volumes").items()))

	c.Spec.Roles[0].Count = 0
	view = c.Plan(t)
	expectNote(t, view, "detaches volumes", claim)
	expectNote(t, view, "security groups", "lb-sg-service")
	expectNote(t, view, "allowed address pairs", "10.213.44.0/24")
	expectNote(t, view, "tags that muster did not set: theirs.")
	c.Apply(t)
	s.awaitVolume(claim, "available")
	s.expect(s.get("cinder/volumes/"+claim), "metadata", "map[owner:csi]")
}

func TestResourcesWithoutARecordLoseOnlyWhatTheSpecDropped(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{Without: []string{"standard-attr-tag"}}, shared)
	s := newSite(t, hasty(t, cloud), fakecloud.Project)
	group := func(name string) string { return cloud.Add("security-groups", fakecloud.Object{"name": name}) }
	audit, web, theirs := group("audit"), group("web"), group("theirs")
	server, port := c.Apply(t).Server(node).ServerID, s.id("neutron/ports", node+"-nodes")
	s.call("DELETE", "nova/servers/"+server+"/metadata/muster:keys", "") // as the first release left it
	s.call("POST", "nova/servers/"+server+"/metadata", `{"metadata": {"HA_Enabled": "True"}}`)
	s.call("PUT", "neutron/ports/"+port, `{"port": {"security_groups": [%q, %q]}}`, audit, theirs)
	c.Settled(t)
	c.Spec.Roles[0].Count = 0
	expectNote(t, c.Plan(t), "metadata items that muster did not set: HA_Enabled.")
	expectNote(t, c.Plan(t), "detaches security groups that muster did not make: theirs.")

	c.Spec = parse(t, strings.NewReplacer("[audit]", "[web]", "cost centre: a", "").Replace(shared))
	c.Dropped = map[string]provider.Dropped{"app": {MetadataKeys: []string{"cost centre"}, SecurityGroups: []string{"audit"}}}
	change(t, c, "update port "+node+"/nodes", "update server "+node)
	s.expectGroupIDs(port, web, theirs)
	s.expect(s.server(node), "metadata.HA_Enabled", "True", "metadata.cost centre", "")
}

func TestTheRecordHoldsAsManyKeysAsAFileMay(t *testing.T) {
	t.Parallel()
	s := openFake(t)
	c := s.cluster(oneNode)
	c.Spec.Roles[0].Metadata = map[string]string{}
	for i := range 111 {
		c.Spec.Roles[0].Metadata[fmt.Sprint("key", i)] = "set"
	}
	c.Apply(t)
	c.Spec.Roles[0].Metadata = nil
	change(t, c, "update server "+node)
	if left := s.server(node).text("metadata"); strings.Contains(left, ":set") {
		t.Errorf("the server still has items of the file's: %s", left)
	}
}

func TestAGroupThatComesBetweenTheReadAndTheWriteStays(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	audit, web, theirs := s.lendGroup("audit"), s.lendGroup("web"), s.lendGroup("theirs")
	var port string
	options := s.options
	options.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPut && port != "" && strings.HasSuffix(r.URL.Path, port) {
			cloud.Set(port, "security_groups", []any{audit, theirs})
			port = ""
		}
		return http.DefaultTransport.RoundTrip(r)
	})
	c := s.cluster(shared)
	c.Provider = harness(t, options, shared).New()
	c.Apply(t)
	port = s.id("neutron/ports", node+"-nodes")
	c.Spec.Roles[0].SecurityGroups = []string{"web"}
	c.Apply(t)
	s.expectGroupIDs(s.id("neutron/ports", node+"-nodes"), web, theirs)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// mend is one process's life, with leave to lose whatever its first plan shows, and no memory of earlier ones.
func (c coordinator) mend(ctx context.Context) error {
	job := apply.Job{Provider: c.New(), Journal: mortalJournal{c.journal, ctx.Err}}
	job.Cluster = provider.Cluster{ID: "crash-test", Spec: c.Spec}
	if c.amend != nil {
		c.amend(&job.Cluster)
	}
	offer := job.Cluster
	offer.OfferOptional = true
	view, err := apply.Look(ctx, job.Provider, offer)
	if err != nil {
		return err
	}
	for _, change := range view.Changes {
		job.Deletions = append(job.Deletions, plan.Loss(change.ID, change.Means))
	}
	return apply.Converge(ctx, job)
}

// killAtEachChange runs a plan again and again, each time from a fresh set-up and with a kill at a later call.
func killAtEachChange(t *testing.T, setUp func(*testing.T) (c coordinator, check func())) {
	skipIfShort(t)
	for _, effect := range []fakecloud.Effect{fakecloud.NoEffect, fakecloud.TakesEffect} {
		for nth, struck := 1, true; struck; nth++ {
			c, check := setUp(t)
			ctx, kill := context.WithCancel(t.Context())
			left := nth
			c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
				if call.Method == http.MethodGet {
					return fakecloud.Fault{}
				}
				if left--; left != 0 {
					return fakecloud.Fault{}
				}
				kill()
				return fakecloud.Fault{Status: 503, Effect: effect}
			})
			err := c.mend(ctx)
			struck = ctx.Err() != nil
			kill()
			c.cloud.Intercept(nil)
			if struck {
				err = c.mend(t.Context())
			}
			must(t, err)
			check()
			if t.Failed() {
				t.Fatalf("that was with a kill at change %d, with effect %d", nth, effect)
			}
		}
	}
}

func TestAStrangersVolumeFollowsItsNodeThroughAKill(t *testing.T) {
	t.Parallel()
	killAtEachChange(t, func(t *testing.T) (coordinator, func()) {
		c := newCoordinator(t, oneNode)
		must(t, c.run(t.Context(), false))
		s := newSite(t, hasty(t, c.cloud), fakecloud.Project)
		old := s.server(node).text("id")
		volume := c.cloud.Add("volumes", fakecloud.Object{"status": "available", "metadata": map[string]any{"owner": "csi"}})
		s.attachVolume(old, volume, false)
		c.Spec.Roles[0].Flavor.Name = "m1.small"
		return c, func() {
			server := s.server(node).text("id")
			same(t, "whether the server is new", true, server != old)
			s.expect(s.get("cinder/volumes/"+volume), "attachments.server_id", server, "metadata", "map[owner:csi]")
		}
	})
}

func TestAVolumeThatItsOwnerMovedMeanwhileStaysThere(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(strings.Replace(oneNode, "count: 1", "count: 2", 1))
	view := c.Apply(t)
	volume := cloud.Add("volumes", fakecloud.Object{"status": "available"})
	s.attachVolume(view.Server(node).ServerID, volume, false)
	cloud.Set(view.Server(node).ServerID, "status", "ERROR")
	cloud.FailBuilds(node, 3)
	_, err := c.TryApply()
	wantError(t, err, "No valid host")

	other := view.Server("demo-app-1").ServerID
	s.attachVolume(other, volume, false)
	change(t, c, "replace server "+node, "update attachment "+node+"/"+volume)
	s.expect(s.get("cinder/volumes/"+volume), "attachments.server_id", other, "metadata", "map[]")
}

func TestAPlanNamesWhatRestsOnTheCluster(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(strings.Replace(oneNode, "count: 1", "count: 1, floatingIP: false", 1))
	server, own := c.Apply(t).Server(node).ServerID, s.named("neutron/ports", node+"-nodes")
	port := s.lend("neutron/ports", `{"port": {"name": "sidecar", "network_id": %q}}`, own.text("network_id"))
	cloud.Set(port, "device_id", server)
	floating := s.lend("neutron/floatingips", `{"floatingip": {"floating_network_id": %q, "port_id": %q}}`,
		s.id("neutron/networks", "public"), own.text("id"))
	if view := c.Settled(t); strings.Contains(fmt.Sprint(view.Notes(view.Changes)), "sidecar") {
		t.Error("a plan that disturbs nothing names the stranger's port")
	}
	view, err := apply.Look(t.Context(), c.Provider, provider.Cluster{ID: c.ID, Spec: c.Spec, Destroy: true})
	must(t, err)
	expectNote(t, view, "server "+node+" unplugs", "sidecar ("+port)
	expectNote(t, view, "use subnet nodes", "sidecar ("+port)
	expectNote(t, view, "detaches floating IPs", s.get("neutron/floatingips/"+floating).text("floating_ip_address"))
}

func TestAGroupThatAStrangerPutOnAPortIsInThePublicLine(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(twoKinds)
	c.Apply(t)
	theirs := cloud.Add("security-groups", fakecloud.Object{"name": "exporters"})
	s.addRule(theirs, 9100, "remote_ip_prefix", everyone)
	own := s.id("neutron/security-groups", "demo-common-secgrp")
	s.call("PUT", "neutron/ports/"+s.id("neutron/ports", "demo-db-0-nodes"), `{"port": {"security_groups": [%q, %q]}}`, own, theirs)
	expectNote(t, c.Plan(t), "Public:", "9100/tcp on demo-db-0 from anywhere (group exporters)")
}
