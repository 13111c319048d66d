package daemon

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/namesake"
	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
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
	options := openstack.Options{CloudsFile: cloud.WriteClouds(t.TempDir()), Poll: time.Millisecond, Pause: time.Millisecond}
	return emptyRig(t, openstack.NewWith(*cloudFile(t, "any", "").Spec.Provider.OpenStack, openshiftcloud.Design, options))
}

// finishes carries out a request, which must succeed.
func (r *rig) finishes(request client.PlanRequest) {
	r.t.Helper()
	r.do(request)
	if work := r.status().Work; work.Running || work.Error != "" {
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
		want := []namesake.Cluster{{Mark: lost.State.CA.ClusterID, Nodes: []string{"w0", "w1"}}}

		r := emptyStateOn(t, cloud)
		for _, request := range []client.PlanRequest{{Bundle: file}, orphans(file, ""), orphans(file, "mistyped")} {
			_, err := r.Planner.Plan(t.Context(), request)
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
	if notes := fmt.Sprint(lost.plan(purposely).Notes); !strings.Contains(notes, twin.State.CA.ClusterID) {
		t.Errorf("the plan does not name the namesake: %s", notes)
	}
	lost.finishes(purposely)
	if p := lost.plan(client.PlanRequest{Bundle: file}); len(p.Changes) > 0 {
		t.Errorf("the namesake's second plan has %+v", p.Changes)
	}
	lost.refuses(orphans(file, twin.State.CA.ClusterID), "this daemon holds the cluster demo")

	r := emptyStateOn(t, cloud)
	r.refuses(orphans(file, other.State.CA.ClusterID), "belong to no cluster named demo")
	r.refuses(orphans(file, lost.State.CA.ClusterID+"_server"), "is not a mark")
	r.refuses(orphans(file, "0123"), "nothing carries the mark 0123, but a cluster named demo exists")
	request := orphans(file, lost.State.CA.ClusterID)
	if _, err := r.Planner.Approve(r.plan(request).ID, client.Approval{}, "test"); err == nil {
		t.Error("servers were deleted without AllowDelete")
	}
	r.finishes(request)
	for kind, after := range cloud.Objects() {
		if !reflect.DeepEqual(before[kind], after) && len(before[kind])+len(after) > 0 {
			t.Errorf("the %s were\n%v\nand are\n%v", kind, before[kind], after)
		}
	}
	p := r.plan(client.PlanRequest{Destroy: true})
	must(t, r.approve(p))
	if len(p.Changes) > 0 || r.State.Desired().Mark != "" {
		t.Errorf("a later destroy still goes by that mark: %+v", p)
	}
}
