package openstack_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
)

// inPlace is oneNode with leave to resize and to rebuild.
var inPlace = strings.Replace(oneNode, "count: 1", "count: 1, flavorChange: resize, imageChange: rebuild", 1)

// inTurn is what the daemon says while a node's turn judges its resize.
func inTurn(request *provider.Cluster) { request.Judged = map[string]bool{node: true} }

func act(t *testing.T, p provider.Provider, serverID string, action provider.Action) error {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	return p.Act(ctx, serverID, action)
}

func resizes(t *testing.T, s *site) {
	c := s.cluster(inPlace)
	c.Apply(t)
	was := c.Settled(t).Server(node)
	expect := func(status, flavor string) {
		t.Helper()
		s.expect(s.server(node), "id", was.ServerID, "status", status, "flavor.id", s.id("nova/flavors/detail", flavor))
	}

	c.Spec.Roles[0].Flavor.Name, c.Amend = "m1.small", inTurn
	change(t, c, "resize server "+node)
	expect("VERIFY_RESIZE", "m1.small")
	for range 2 {
		must(t, act(t, c.Provider, was.ServerID, provider.RevertResize))
	}
	expect("ACTIVE", "m1.tiny")
	c.Spec.Roles[0].Flavor.Name = "m1.tiny"
	c.Settled(t)

	c.Spec.Roles[0].Flavor.Name = "m1.small"
	change(t, c, "resize server "+node)
	c.Amend = nil
	same(t, "the plan for a resize that no turn judges", []string{"resize server " + node}, lines(c.Plan(t)))
	for range 2 {
		must(t, act(t, c.Provider, was.ServerID, provider.ConfirmResize))
	}
	expect("ACTIVE", "m1.small")
	same(t, "the node", was, c.Settled(t).Server(node))
	wantError(t, act(t, c.Provider, was.ServerID, provider.RevertResize), "has been confirmed meanwhile")
}

func rebuilds(t *testing.T, s *site) {
	c := s.cluster(inPlace)
	c.Apply(t)
	was := c.Settled(t).Server(node)
	s.call("POST", "nova/servers/"+was.ServerID+"/metadata", `{"metadata": {"theirs": "kept"}}`)
	must(t, act(t, c.Provider, was.ServerID, provider.Stop))

	c.Spec.Roles[0].Image, c.Generation = "other", 1_900_000_000
	same(t, "the node", was, change(t, c, "rebuild server "+node+"!").Server(node))
	s.expect(s.server(node), "status", "ACTIVE", "image.id", s.id("glance/images", "other"),
		"metadata.theirs", "kept", "metadata.muster:generation", "1900000000")
	s.expect(s.get("cinder/volumes/"+was.VolumeID), "attachments.server_id", was.ServerID)

	c.Spec.Roles[0].Image, c.Spec.Roles[0].Flavor.Name = "blank", "m1.small"
	same(t, "the plan for both", []string{"replace server " + node + "!"}, lines(c.Plan(t)))
}

func TestASmallerDiskNeedsANewServer(t *testing.T) {
	cloud, s := fakeSite(t)
	cloud.AddFlavor("narrow", 4096, 5)
	c := s.cluster(inPlace)
	c.Apply(t)
	c.Spec.Roles[0].Flavor.Name = "narrow"
	view := c.Plan(t)
	same(t, "the plan", []string{"replace server " + node + "!"}, lines(view))
	expectNote(t, view, "smaller disk")
}

func TestAChangeInPlaceIsMadeOnceThroughAKill(t *testing.T) {
	t.Parallel()
	for status, edit := range map[string]func(*coordinator){
		"VERIFY_RESIZE": func(c *coordinator) { c.Spec.Roles[0].Flavor.Name, c.amend = "m1.small", inTurn },
		"ACTIVE":        func(c *coordinator) { c.Spec.Roles[0].Image = "other" },
	} {
		killAtEachChange(t, func(t *testing.T) (coordinator, func()) {
			c := newCoordinator(t, inPlace)
			must(t, c.run(t.Context(), false))
			c.journal = providertest.NewJournal(func(node string) (provider.Boot, error) {
				start, err := boot("", node)
				start.Config.Generation = 2
				return start, err
			})
			id := c.cloud.Objects("servers")["servers"][0]["id"]
			edit(&c)
			return c, func() {
				c.cloud.Settle()
				server := c.cloud.Objects("servers")["servers"][0]
				same(t, "the server, its status and its restarts", []any{id, status, 1}, []any{server["id"], server["status"], server[fakecloud.Boots]})
			}
		})
	}
}
