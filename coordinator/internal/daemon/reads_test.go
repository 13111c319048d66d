package daemon

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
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

// readsOfRollingReplacement returns the bytes of the cloud's answers, from the plan for a new image to the end of its rollout.
func readsOfRollingReplacement(t *testing.T, count int) int64 {
	var read atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		cloud := fakecloud.NewWith(t, fakecloud.Config{InMemory: true})
		second := cloud.AddImage("second")
		counting := transportFunc(func(r *http.Request) (*http.Response, error) {
			response, err := cloud.RoundTrip(r)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			read.Add(int64(len(body)))
			response.Body = io.NopCloser(bytes.NewReader(body))
			return response, err
		})
		r := rigOn(t, cloud, counting)
		r.do(webFleet(t, count, 3, "image: blank"))
		r.rollOut(10)

		read.Store(0)
		r.do(webFleet(t, count, 3, "image: second"))
		if left := r.status().Rollout.Left; left != count {
			t.Fatalf("%d of %d servers wait for a turn", left, count)
		}
		r.rollOut(10 * count)
		for _, s := range cloud.Objects("servers")["servers"] {
			if s["imageRef"] == second {
				count--
			}
		}
		if count != 0 {
			t.Errorf("%d servers were not replaced", count)
		}
	})
	return read.Load()
}

// The batches are of one size in both fleets, so anything that each batch reads of the whole fleet grows a hundredfold.
func TestARolloutsReadsGrowInStepWithTheFleet(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	hush(t)
	small, large := readsOfRollingReplacement(t, 30), readsOfRollingReplacement(t, 300)
	ratio := float64(large) / float64(small)
	t.Logf("30 servers: %d bytes; 300 servers: %d bytes; %.1f times", small, large, ratio)
	if ratio > 12 {
		t.Errorf("300 servers take %.1f times the bytes of 30, want at most 12", ratio)
	}
}
