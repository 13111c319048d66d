package openstack_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

const dataAndLog = "volumes: [{name: data, size: 2, path: /srv/data}, {name: log, size: 1, path: /srv/log}]"

func TestTheLifeOfSeveralVolumes(t *testing.T) {
	t.Parallel()
	_, s := fakeSite(t)
	c := s.cluster(onLab("volume: {size: 2}, storage: /srv/data"))
	c.Apply(t)
	first := c.Settled(t).Server(node)
	edit := func(keys string, plan ...string) provider.Server {
		t.Helper()
		c.Spec = parse(t, onLab(keys))
		now := change(t, c, plan...).Server(node)
		for name, volume := range now.AllVolumes() {
			s.expect(s.get("cinder/volumes/"+volume.ID), "name", node+"-"+name, "size", fmt.Sprint(volume.Size), "attachments.server_id", now.ServerID)
		}
		return now
	}

	same(t, "the node once its volume is in the list", first, edit("volumes: [{name: data, size: 2, path: /srv/data}]"))
	added := edit("volumes: [{name: data, size: 2}, {name: log, size: 1}, {name: wal, size: 1}]",
		"create volume "+node+"/log", "create volume "+node+"/wal", "update server "+node)
	same(t, "the server and the data volume", []string{first.ServerID, first.VolumeID}, []string{added.ServerID, added.VolumeID})
	same(t, "the others", []string{"log", "wal"}, slices.Sorted(maps.Keys(added.Volumes)))

	const larger = "volumes: [{name: wal, size: 1}, {name: log, size: 3}, {name: data, size: 2}]"
	grown := edit(larger, "update volume "+node+"/log")
	same(t, "the sizes", map[string]int{"data": 2, "log": 3, "wal": 1}, grown.AllVolumes().Sizes())
	replaced := edit("flavor: m1.small, "+larger, "replace server "+node+"!")
	same(t, "the new server's volumes", grown.AllVolumes(), replaced.AllVolumes())

	renamed := edit("flavor: m1.small, volumes: [{name: journal, size: 1}, {name: log, size: 3}]",
		"create volume "+node+"/journal", "update server "+node, "delete volume "+node+"!", "delete volume "+node+"/wal!")
	same(t, "the sizes", map[string]int{"journal": 1, "log": 3}, renamed.AllVolumes().Sizes())
}

func TestAListedVolumeIsNeverEmptiedByAChange(t *testing.T) {
	t.Parallel()
	_, c := fakeCluster(t, fakecloud.Config{}, onLab("volumes: [{name: data, size: 1}, {name: log, size: 2}]"))
	c.Apply(t)
	for keys, want := range map[string][]string{
		"size: 1":              {"roles[0].volumes[1].size", "cannot shrink volume log from 2 to 1 GB: put that back"},
		"size: 2, type: other": {"roles[0].volumes[1].type", "cannot change the type of volume log"},
	} {
		c.Spec = parse(t, onLab("volumes: [{name: data, size: 1}, {name: log, "+keys+"}]"))
		_, err := c.TryPlan()
		wantError(t, err, want...)
	}
}

func TestEachVolumeCountsAgainstTheQuotas(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, onLab("count: 2, "+dataAndLog))
	cloud.SetQuota("gigabytes", 4)
	cloud.SetQuota("volumes", 3)
	_, err := c.TryPlan()
	wantError(t, err, "(GB), which is short by 2:", "volumes, which is short by 1:")
}

func TestMishapAtEveryCallWithSeveralVolumes(t *testing.T) {
	t.Parallel()
	testMishaps(t, onLab(dataAndLog)+"\nparallelism: 1", true)
}

// runAgreed is run with leave to delete the data volume.
func (c coordinator) runAgreed(ctx context.Context) error {
	job := apply.Job{Provider: c.New(), Journal: mortalJournal{c.journal, ctx.Err}}
	job.Cluster = provider.Cluster{ID: "crash-test", Spec: c.Spec}
	for key, id := range c.journal.Known() {
		if key == plan.VolumeKey(node, "data") {
			job.Deletions = append(job.Deletions, id)
		}
	}
	return apply.Converge(ctx, job)
}

func TestMishapWhileARunningNodesVolumesChange(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	after := onLab("volumes: [{name: log, size: 2}, {name: wal, size: 1}, {name: spool, size: 1}]") + "\nparallelism: 1"
	model := newCoordinator(t, onLab(dataAndLog))
	must(t, model.run(t.Context(), false))
	model.Spec = parse(t, after)
	model.cloud.Calls()
	must(t, model.runAgreed(t.Context()))
	wanted, sizes, seen := model.cloud.Holdings(), column(model.cloud, "volumes", "size"), counter{}
	for _, call := range model.cloud.Calls() {
		at := seen.next(call)
		for _, m := range mishaps {
			if call.Method == http.MethodGet {
				continue
			}
			t.Run(fmt.Sprintf("%s #%d/%s", at.call, at.nth, m.name), func(t *testing.T) {
				t.Parallel()
				c := newCoordinator(t, onLab(dataAndLog))
				must(t, c.run(t.Context(), false))
				c.Spec = parse(t, after)
				ctx, kill := context.WithCancel(t.Context())
				defer kill()
				seen, struck := counter{}, false
				c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
					if seen.next(call) != at {
						return fakecloud.Fault{}
					}
					struck = true
					if m.kill {
						kill()
					}
					return m.fault
				})
				err := c.runAgreed(ctx)
				c.cloud.Intercept(nil)
				same(t, "whether the call was made", true, struck)
				if m.kill {
					err = c.runAgreed(t.Context())
				}
				must(t, err)
				same(t, "the cloud", wanted, c.cloud.Holdings())
				same(t, "the sizes", fmt.Sprint(sizes), fmt.Sprint(column(c.cloud, "volumes", "size")))
				for name, status := range column(c.cloud, "volumes", "status") {
					same(t, fmt.Sprint("the status of ", name), "in-use", status)
				}
			})
		}
	}
}
