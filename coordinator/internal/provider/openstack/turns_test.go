package openstack_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
	"github.com/muster/muster/coordinator/internal/rollout"
)

// applyAround carries out all of the plan that does not wait for the turn of these nodes.
func applyAround(t *testing.T, c *providertest.Cluster, action rollout.Action, waiting ...string) {
	t.Helper()
	job := apply.Job{Provider: c.Provider, Journal: c.Journal, Cluster: provider.Cluster{ID: c.ID, Spec: c.Spec}, Waits: func(change plan.Change) bool {
		return slices.Contains(waiting, change.Node) && rollout.Order{Action: action}.Holds(change)
	}}
	for _, change := range c.Plan(t).Changes {
		job.Deletions = append(job.Deletions, change.ID)
	}
	must(t, apply.Converge(t.Context(), job))
}

func TestARemovalKeepsAllUntilItsTurn(t *testing.T) {
	t.Parallel()
	_, s := fakeSite(t)
	const waiting = "demo-old-1"
	file := header + `
provider: {openstack: {cloud: mycloud, externalNetwork: public, loadBalancer: {}}}
networks: [{name: nodes, cidr: 10.213.82.0/24, create: true}]
roles:
  - {name: old, kind: master, count: 2, image: blank, flavor: m1.tiny, volume: {size: 1}, serverGroup: {policy: soft-anti-affinity}}
  - {name: app, count: 0, image: blank, flavor: m1.tiny}`
	c := s.cluster(file)
	was := c.Apply(t).Server(waiting)
	c.Spec = parse(t, strings.NewReplacer("count: 2", "count: 0", "count: 0", "count: 1").Replace(file))
	applyAround(t, c, rollout.Remove, waiting)

	view := c.Plan(t)
	same(t, "the waiting node", was, view.Server(waiting))
	same(t, "the removed node", "", view.Server("demo-old-0").ServerID)
	same(t, "the new node", provider.Active, view.Server(node).State)
	var kinds []string
	for _, change := range view.Changes {
		if change.Node == waiting {
			kinds = append(kinds, change.Kind)
		} else if change.Node != "" || change.Action != plan.Delete {
			t.Errorf("%s %s was held up", change.Action, change.Key)
		}
	}
	same(t, "what waits", []string{"floating-ip", "member", "port", "server", "volume"}, kinds)
	s.expect(s.one("neutron/floatingips", "floating_ip_address", was.FloatingIP.String()), "port_id", s.id("neutron/ports", waiting+"-nodes"))
	s.expect(s.get("cinder/volumes/"+was.VolumeID), "status", "in-use")
	c.Apply(t)
	c.Settled(t)
}

func TestReplacementsInTurnKeepAddressesAndVolumes(t *testing.T) {
	t.Parallel()
	plain := strings.Replace(oneNode, "name: app, count: 1", "name: app, kind: worker, count: 2", 1)
	kuryr := strings.Replace(plain, "public", "public, kuryr: {subports: 1}", 1)
	for name, files := range map[string][2]string{"alone": {plain, plain}, "gaining a trunk": {plain, kuryr}, "losing a trunk": {kuryr, plain}} {
		t.Run(name, func(t *testing.T) {
			_, s := fakeSite(t)
			c := s.cluster(files[0])
			c.Apply(t)
			before := c.Settled(t)
			c.Spec = parse(t, strings.Replace(files[1], "m1.tiny", "m1.small", 1))
			nodes := []string{node, "demo-app-1"}
			for done := range len(nodes) + 1 {
				applyAround(t, c, rollout.Replace, nodes[done:]...)
				view := c.Plan(t)
				for i, name := range nodes {
					was, is := before.Server(name), view.Server(name)
					same(t, name+" has a new server", i < done, was.ServerID != is.ServerID)
					is.ServerID = was.ServerID
					same(t, name, was, is)
					s.expect(s.get("cinder/volumes/"+was.VolumeID), "status", "in-use")
				}
			}
			c.Settled(t)
		})
	}
}
