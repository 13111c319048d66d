package daemon

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// withAgents gives each server that another provider makes one of the rig's agents.
type withAgents struct {
	provider.Provider
	rig *rig
}

type surveyWithAgents struct {
	provider.Survey
	rig *rig
}

func (p withAgents) Survey(ctx context.Context, c provider.Cluster) (provider.Survey, error) {
	s, err := p.Provider.Survey(ctx, c)
	return surveyWithAgents{s, p.rig}, err
}

func (s surveyWithAgents) Do(ctx context.Context, task plan.Task, boot provider.BootFunc) (string, error) {
	var start provider.Boot
	id, err := s.Survey.Do(ctx, task, func(node string) (_ provider.Boot, err error) {
		start, err = boot(node)
		return start, err
	})
	if err != nil || task.Kind != plan.Server || task.Action != plan.Create {
		return id, err
	}
	agents := s.rig.cloud
	agents.mu.Lock()
	defer agents.mu.Unlock()
	agents.servers[task.Node], agents.ports[task.Node] = &server{boot: start.Config}, s.Server(task.Node).Addresses["own"]
	// On OpenStack a first enrolment names the server, which the rig's agents do not.
	key := agentKey.Public().(ed25519.PublicKey)
	who := wire.Identity{Node: task.Node, Generation: start.Config.Generation}
	_, err = s.rig.Uplinks.Enrol(wire.Enrolment{Identity: who, Token: start.Config.Token, PublicKey: key, Servers: []string{id}}, netip.Addr{})
	return id, err
}

// volumesRig has the nodes w0 and w1 on a fake OpenStack, each with the volumes data and log mounted.
type volumesRig struct {
	*rig
	openStack *fakecloud.Cloud
}

const dataVolume, logVolume = "{name: data, size: 1, path: /srv/data}", "{name: log, size: 1, path: /srv/log}"

func newVolumesRig(t *testing.T) volumesRig {
	cloud := fakecloud.New(t)
	options := openstack.Options{CloudsFile: cloud.WriteClouds(t.TempDir()), Poll: time.Millisecond, Pause: time.Millisecond}
	p := &withAgents{Provider: openstack.NewWith(cluster.OpenStack{Cloud: fakecloud.Entry}, openshiftcloud.Design, options)}
	r := volumesRig{emptyRig(t, p), cloud}
	p.rig = r.rig
	r.do(r.listing(dataVolume, logVolume))
	r.run()
	r.report("w0", wire.Report{Mounted: []string{"data", "log"}})
	r.report("w1", wire.Report{Mounted: []string{"data", "log"}})
	r.holds("w0-data w0-log w1-data w1-log")
	return r
}

func (r volumesRig) listing(volumes ...string) client.PlanRequest {
	spec, err := cluster.Parse("test", fmt.Appendf(nil, `
apiVersion: muster/v1
name: demo
coordinator: {address: 127.0.0.1}
provider: {openstack: {cloud: mycloud}}
networks: [{name: own, cidr: 10.213.48.0/24, create: true}]
roles: [%s]`, role("w", 2, "image: blank, flavor: m1.tiny, volumes: ["+strings.Join(volumes, ", ")+"]")))
	must(r.t, err)
	return client.PlanRequest{Bundle: &cluster.Bundle{Spec: *spec}}
}

func (r volumesRig) report(node string, report wire.Report) {
	report.Levels = wire.Levels{Agent: wire.Level, Assignment: wire.Level}
	must(r.t, r.cloud.servers[node].link.Receive(wire.Up{Report: &report}))
}

// holds lets the daemon do all that it can, and compares the cloud's volumes.
func (r volumesRig) holds(want string) {
	r.t.Helper()
	r.run()
	var names []string
	for _, volume := range r.openStack.Objects("volumes")["volumes"] {
		names = append(names, fmt.Sprint(volume["name"]))
	}
	slices.Sort(names)
	if got, status := strings.Join(names, " "), r.status(); got != want || status.Work.Error != "" {
		r.t.Fatalf("the cloud holds %s, want %s, with %+v", got, want, status)
	}
}

func (r volumesRig) shows(node, phase, reason string) {
	r.t.Helper()
	if _, shown, err := r.node(node); err != nil || shown.Phase != phase || shown.Reason != reason {
		r.t.Errorf("%s is %s (%q, %v), want %s (%q)", node, shown.Phase, shown.Reason, err, phase, reason)
	}
}

func TestAVolumeIsDeletedOnlyOnceItsNodeHasUnmountedIt(t *testing.T) {
	r := newVolumesRig(t)
	removal := r.plan(r.listing(dataVolume))
	if _, err := r.Planner.Approve(removal.ID, client.Approval{}, "test"); err == nil {
		t.Fatal("the volumes may go without the operator's word")
	}
	must(t, r.approve(removal))
	r.holds("w0-data w0-log w1-data w1-log")
	r.shows("w0", client.Configuring, "has yet to unmount volume log")
	r.shows("w1", client.Ready, "waits its turn for new settings")

	r.report("w0", wire.Report{Mounted: []string{"data"}})
	_, err := r.Rollouts.Advance()
	must(t, err)
	if s := r.status(); !s.Work.Running && s.Rollout.State != client.RolloutRunning {
		t.Error("apply would return before the volume is deleted")
	}
	r.holds("w0-data w1-data w1-log")

	r.restart()
	r.holds("w0-data w1-data w1-log")
	r.report("w1", wire.Report{Mounted: []string{"data"}})
	r.holds("w0-data w1-data")
	if status := r.status(); status.Work.Running || status.Rollout.State != client.RolloutIdle || len(r.plan(r.listing(dataVolume)).Changes) > 0 {
		t.Errorf("something is left to do: %+v", status)
	}
}

func TestAVolumeWithNoPathWaitsForItsNodesTurn(t *testing.T) {
	r := newVolumesRig(t)
	r.do(r.listing(dataVolume, logVolume, "{name: raw, size: 1}"))
	r.holds("w0-data w0-log w0-raw w1-data w1-log w1-raw")
	must(t, r.pause(true))
	r.do(r.listing(dataVolume, logVolume))
	r.holds("w0-data w0-log w0-raw w1-data w1-log w1-raw")
	must(t, r.pause(false))
	r.holds("w0-data w0-log w1-data w1-log")
}

func TestAVolumeThatIsPutBackInTimeIsKept(t *testing.T) {
	r := newVolumesRig(t)
	before := r.openStack.Objects("volumes")
	r.do(r.listing(dataVolume))
	r.run()
	r.do(r.listing(logVolume, dataVolume))
	r.report("w0", wire.Report{Mounted: []string{"data"}})
	r.holds("w0-data w0-log w1-data w1-log")
	if after := r.openStack.Objects("volumes"); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Errorf("the volumes were %v, and are %v", before, after)
	}
}

func TestAReplacementFreesAVolumeThatCannotBeUnmounted(t *testing.T) {
	r := newVolumesRig(t)
	r.do(r.listing(dataVolume))
	r.holds("w0-data w0-log w1-data w1-log")
	r.do(replace("w0"))
	r.holds("w0-data w1-data w1-log")
}

func TestANodeNamesTheVolumeThatHoldsItUp(t *testing.T) {
	r := newVolumesRig(t)
	r.report("w0", wire.Report{VolumeSize: 1, VolumeSizes: map[string]int{"log": 1}})
	r.do(r.listing(dataVolume, strings.Replace(logVolume, "size: 1", "size: 2", 1)))
	if log := r.run(); log != "" {
		t.Errorf("more room took a rollout: %s", log)
	}
	r.shows("w0", client.Configuring, "has yet to grow its file system to 2 GB, on volume log")

	const trouble = "volume log is not mounted: unit srv-log.mount is inactive (dead)"
	r.report("w1", wire.Report{Units: []wire.UnitReport{{Name: "srv-log.mount", State: "inactive (dead)", Failed: true}}})
	n, shown, err := r.node("w1")
	must(t, err)
	if finding := why.Tell(&n, shown, nil).Finding; shown.Reason != trouble || finding == nil || finding.Message != trouble {
		t.Errorf("the reason is %q, and why finds %+v", shown.Reason, finding)
	}
}
