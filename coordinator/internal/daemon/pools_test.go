package daemon

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// rigOn returns a rig with the OpenStack provider, whose calls to the cloud take a transport.
func rigOn(t *testing.T, cloud *fakecloud.Cloud, transport http.RoundTripper) *rig {
	options := openstack.Options{CloudsFile: cloud.WriteClouds(t.TempDir()), Transport: transport}
	p := &withAgents{Provider: openstack.NewWith(cluster.OpenStack{Cloud: fakecloud.Entry}, openshiftcloud.Design, options)}
	p.rig = emptyRig(t, p)
	return p.rig
}

// webFleet has servers with a port, a floating IP, a volume and a place in a pool.
func webFleet(t *testing.T, count, batch int, keys string) client.PlanRequest {
	spec, err := cluster.Parse("test", fmt.Appendf(nil, `
apiVersion: muster/v1
name: demo
coordinator: {address: 127.0.0.1}
provider: {openstack: {cloud: mycloud, externalNetwork: public}}
networks: [{name: own, cidr: 10.213.64.0/22, create: true}]
loadBalancers: {site: {role: web, ports: [80], from: [anywhere], drainTime: 1ns}}
roles: [{name: web, count: %d, %s, flavor: m1.tiny, volume: {size: 1}, rollout: {maxUnavailable: %d, minReady: 1ns}}]`, count, keys, batch))
	must(t, err)
	return client.PlanRequest{Bundle: &cluster.Bundle{Spec: *spec}}
}

// rollOut turns the daemon until it is idle, and hears only new agents.
func (r *rig) rollOut(mostSteps int) {
	for range mostSteps {
		for name, s := range r.cloud.servers {
			if s.summary.Sequence == 0 {
				r.agent(name, s)
			}
		}
		r.ensure("change the load balancers' members")
		time.Sleep(time.Millisecond)
		decision, err := r.Rollouts.Advance()
		must(r.t, err)
		r.runCloud()
		if decision.Status.State == client.RolloutIdle {
			return
		}
	}
	r.t.Fatalf("the rollout does not end: %+v", r.status().Rollout)
}

// pooledRig has three web nodes in a pool, which take their turns one at a time. It returns what gives them a package.
func pooledRig(t *testing.T) (r *rig, cloud *fakecloud.Cloud, change func() client.PlanRequest) {
	hush(t)
	cloud = fakecloud.NewWith(t, fakecloud.Config{InMemory: true})
	r = rigOn(t, cloud, cloud)
	r.do(webFleet(t, 3, 1, "image: blank"))
	r.rollOut(10)
	return r, cloud, func() client.PlanRequest { return webFleet(t, 3, 1, "image: blank, packages: [p]") }
}

// turnFor turns the daemon for a while, and returns how the rollout stands then.
func (r *rig) turnFor(seconds int) client.Rollout {
	for range seconds {
		r.step()
		r.ensure("change the load balancers' members")
		time.Sleep(time.Second)
	}
	return r.status().Rollout
}

func TestAMemberThatComesBackInErrorHoldsUpTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, cloud, change := pooledRig(t)
		cloud.FailMembers(true)
		r.do(change())
		if got := r.turnFor(30); got.State != client.RolloutWaiting || got.Left != 2 || !strings.Contains(got.Message, "cannot put demo-web-0 in the pools") {
			t.Fatalf("the rollout is %+v", got)
		}
		cloud.FailMembers(false)
		if got := r.turnFor(200); got.State != client.RolloutIdle || len(cloud.Objects("members")["members"]) != 3 {
			t.Errorf("once the cloud has recovered, the rollout is %+v", got)
		}
	})
}

func TestNewSettingsCanDoWithoutABalancerInError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, cloud, change := pooledRig(t)
		cloud.Set(cloud.Objects("loadbalancers")["loadbalancers"][0]["id"].(string), "provisioning_status", "ERROR")
		apply := func(request client.PlanRequest) {
			_, err := r.Planner.Approve(r.plan(request).ID, client.Approval{}, "test")
			must(t, err)
		}
		apply(change())
		if got := r.turnFor(10); got.Left != 2 || !strings.Contains(got.Message, "demo-web-0 cannot leave its pools: a load balancer is in ERROR") {
			t.Fatalf("the rollout is %+v", got)
		}
		waived := change()
		waived.SkipDrain = true
		apply(waived)
		if got := r.turnFor(300); got.State != client.RolloutIdle {
			t.Errorf("under the waiver, the rollout is %+v", got)
		}
	})
}
