package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/namesake"
	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// cloudFile gives its nodes the same names whatever the cluster's is.
func cloudFile(t *testing.T, name, rest string) *cluster.Bundle {
	spec, err := cluster.Parse("test", fmt.Appendf(nil, `
apiVersion: muster/v1
name: %s
coordinator: {address: 127.0.0.1}
provider: {openstack: {cloud: mycloud, externalNetwork: public}}
networks: [{name: own, cidr: 10.213.48.0/24, create: true}]
roles: [{name: w, count: 2, hostnameFormat: "w%%index%%", image: blank, flavor: m1.tiny, volume: {size: 1}, %s}]`, name, rest))
	must(t, err)
	return &cluster.Bundle{Spec: *spec}
}

// emptyStateOn returns a daemon with a new store, on a fake OpenStack. No agent calls it.
func emptyStateOn(t *testing.T, cloud *fakecloud.Cloud) *rig {
	dir := t.TempDir()
	db, stored, err := store.Open(filepath.Join(dir, store.FileName))
	must(t, err)
	settings := cloudFile(t, "any", "").Spec.Provider
	options := openstack.Options{CloudsFile: cloud.WriteClouds(dir), Poll: time.Millisecond, Pause: time.Millisecond}
	d := &Daemon{store: db, gate: noPort{},
		providers: &providers{stateDir: dir, settings: settings, last: openstack.NewWith(*settings.OpenStack, openshiftcloud.Design, options)}}
	agent := filepath.Join(dir, "release", runtime.GOARCH, "muster-agent")
	must(t, os.MkdirAll(filepath.Dir(agent), 0o700))
	must(t, os.WriteFile(agent, []byte("agent"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "release", "VERSION"), []byte("1"), 0o600))
	d.agents, err = release.Open(t.Context(), dir, filepath.Join(dir, "release"))
	must(t, err)
	d.fleet, err = fleet.Open(db, stored)
	must(t, err)
	d.life, d.end = context.WithCancel(t.Context())
	t.Cleanup(func() { must(t, db.Close()) })
	return &rig{Daemon: d, t: t}
}

// finishes carries out a request, which must succeed.
func (r *rig) finishes(request client.PlanRequest) {
	r.t.Helper()
	r.do(request)
	if _, work := r.fleet.Desired(); work.Pending || work.Error != "" {
		r.t.Fatalf("the work stands at %+v", work)
	}
}

func orphans(file *cluster.Bundle, mark string) client.PlanRequest {
	return client.PlanRequest{Destroy: true, Orphans: &client.Orphans{Bundle: file, Mark: mark}}
}

func TestAnEmptyStateRefusesBesideItsClustersServers(t *testing.T) {
	for _, rest := range []string{"", "metadata: {env-host-type: mine}"} {
		cloud, file := fakecloud.New(t), cloudFile(t, "demo", rest)
		lost := emptyStateOn(t, cloud)
		lost.finishes(client.PlanRequest{Bundle: file})
		want := []namesake.Cluster{{Mark: lost.fleet.CA.ClusterID, Nodes: []string{"w0", "w1"}}}

		r := emptyStateOn(t, cloud)
		for _, request := range []client.PlanRequest{{Bundle: file}, orphans(file, ""), orphans(file, "mistyped")} {
			_, err := r.Plan(t.Context(), request)
			if refusal, is := errors.AsType[*namesake.Error](err); !is || !reflect.DeepEqual(refusal.Clusters, want) {
				t.Errorf("%+v: got %v", request, err)
			}
		}
		r.plan(client.PlanRequest{Bundle: cloudFile(t, "other", "")})
	}
}

func TestOrphansGoByTheirMarkAndNothingElseDoes(t *testing.T) {
	cloud, file := fakecloud.New(t), cloudFile(t, "demo", "")
	other := emptyStateOn(t, cloud)
	other.finishes(client.PlanRequest{Bundle: cloudFile(t, "other", "")})
	twin := emptyStateOn(t, cloud)
	twin.finishes(client.PlanRequest{Bundle: file})
	before := cloud.Objects()

	lost := emptyStateOn(t, cloud)
	purposely := client.PlanRequest{Bundle: file, AllowNamesake: true}
	if notes := fmt.Sprint(lost.plan(purposely).Notes); !strings.Contains(notes, twin.fleet.CA.ClusterID) {
		t.Errorf("the plan does not name the namesake: %s", notes)
	}
	lost.finishes(purposely)
	if p := lost.plan(client.PlanRequest{Bundle: file}); len(p.Changes) > 0 {
		t.Errorf("the namesake's second plan has %+v", p.Changes)
	}
	lost.refuses(orphans(file, twin.fleet.CA.ClusterID), "this daemon holds the cluster demo")

	r := emptyStateOn(t, cloud)
	r.refuses(orphans(file, other.fleet.CA.ClusterID), "belong to no cluster named demo")
	r.refuses(orphans(file, lost.fleet.CA.ClusterID+"_server"), "is not a mark")
	r.refuses(orphans(file, "0123"), "nothing carries the mark 0123, but a cluster named demo exists")
	request := orphans(file, lost.fleet.CA.ClusterID)
	if _, err := r.Approve(r.plan(request).ID, client.Approval{}, "test"); err == nil {
		t.Error("servers were deleted without AllowDelete")
	}
	r.finishes(request)
	for kind, after := range cloud.Objects() {
		if !reflect.DeepEqual(before[kind], after) && len(before[kind])+len(after) > 0 {
			t.Errorf("the %s were\n%v\nand are\n%v", kind, before[kind], after)
		}
	}
	if p := r.plan(client.PlanRequest{Destroy: true}); len(p.Changes) > 0 || r.proposals[len(r.proposals)-1].state.Mark != "" {
		t.Errorf("a later destroy still goes by that mark: %+v", p)
	}
}
