package daemon

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/pkg/client"
)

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
