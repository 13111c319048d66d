package openstack_test

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
)

func count(calls []fakecloud.Call, call string) int {
	return len(slices.DeleteFunc(slices.Clone(calls), func(c fakecloud.Call) bool { return c.String() != call }))
}

func fakeCluster(t *testing.T, config fakecloud.Config, file string) (*fakecloud.Cloud, *providertest.Cluster) {
	cloud := fakecloud.NewWith(t, config)
	c := providertest.NewCluster(t, harness(t, direct(t, cloud), file))
	t.Cleanup(func() { cloud.Intercept(nil) })
	return cloud, c
}

func TestServerInError(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, strings.Replace(oneNode, "count: 1", "count: 2", 1))
	cloud.FailBuilds(node, 5)
	view, err := c.TryApply()
	wantError(t, err, "cannot create server "+node, "No valid host", "tried 3 times")
	calls := cloud.Calls()
	same(t, "servers made", 4, count(calls, "POST /compute/v2.1/servers"))
	same(t, "ports made, with the router's", 3, count(calls, "POST /network/v2.0/ports"))
	_, boots := c.Journal.Drain()
	same(t, "calls of boot", []string{node, "demo-app-1"}, boots)
	same(t, "the other node", provider.Active, view.Server("demo-app-1").State)
	if m := view.Server(node); m.State != provider.Faulty || !strings.Contains(m.Fault, "No valid host") || len(m.Addresses) != 1 {
		t.Errorf("the node is %+v, want it faulty, with Nova's reason and its address", m)
	}
	// It never ran, so replacing it needs nobody's word. One that has run may hold data.
	view = change(t, c, "replace server "+node)
	cloud.Set(view.Server(node).ServerID, "status", "ERROR")
	change(t, c, "replace server "+node+"!")
}

func TestVolumeInErrorIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, strings.Replace(oneNode, "size: 1", "size: 1, type: unschedulable", 1))
	_, err := c.TryApply()
	wantError(t, err, "cannot create volume "+node, "is error")
	same(t, "holds a volume", false, slices.Contains(cloud.Holdings(), "volumes "+node+"-data"))
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	synctest.Test(t, testRetryAfter)
}

func testRetryAfter(t *testing.T) {
	cloud, c := fakeCluster(t, fakecloud.Config{InMemory: true}, oneNode)
	var times []time.Time
	cloud.Intercept(func(call fakecloud.Call) (fault fakecloud.Fault) {
		if call.String() == "POST /compute/v2.1/servers" {
			if times = append(times, time.Now()); len(times) == 1 {
				return fakecloud.Fault{Status: http.StatusTooManyRequests, RetryAfter: "1"}
			}
		}
		return fault
	})
	c.Apply(t)
	if len(times) != 2 || times[1].Sub(times[0]) < time.Second {
		t.Errorf("the calls came at %v, want two, at least a second apart", times)
	}
	cloud.Intercept(func(fakecloud.Call) fakecloud.Fault { return fakecloud.Fault{Status: 503, RetryAfter: "7200"} })
	_, err := c.TryPlan()
	wantError(t, err, "try again in 2h")
}

func TestLastingFailureEnds(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, oneNode)
	cloud.Intercept(func(call fakecloud.Call) (fault fakecloud.Fault) {
		if call.String() == "POST /network/v2.0/floatingips" {
			fault.Status = 502
		}
		return fault
	})
	view, err := c.TryApply()
	wantError(t, err, "cannot create floating-ip", "answered 502", "tried 9 times")
	same(t, "the server, which waits for it", provider.State(""), view.Server(node).State)
	same(t, "whether the volume, which does not depend on it, was made", true, view.Server(node).VolumeID != "")
}

func TestPagedLists(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{PageSize: 1}, strings.Replace(everyKind, "count: 1", "count: 3", 1))
	before := cloud.Holdings()
	c.Apply(t)
	c.Journal = providertest.NewJournal(nil) // the lists alone must do
	c.Settled(t)

	cloud.Intercept(func(call fakecloud.Call) (fault fakecloud.Fault) {
		if call.Path == "/network/v2.0/trunks" && strings.Contains(call.Query, "marker") {
			fault.Status = 500
		}
		return fault
	})
	_, err := c.TryPlan()
	wantError(t, err, "cannot list trunks")
	cloud.Intercept(nil)
	c.Destroy(t)
	same(t, "the cloud", before, cloud.Holdings())
}

func TestMissingFromListIsNotGone(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, everyKind)
	c.Apply(t)
	server := c.Journal.Known()[plan.Key{Kind: plan.Server, Name: "demo-master-0"}]
	cloud.Hide(server)
	forgetful := *c
	forgetful.Journal = providertest.NewJournal(nil)
	forgetful.Settled(t)

	for key, id := range c.Journal.Known() {
		if key.Kind != "load-balancer" {
			cloud.Hide(id[strings.LastIndex(id, "/")+1:])
		}
	}
	c.Settled(t)

	cloud.Intercept(func(call fakecloud.Call) (fault fakecloud.Fault) {
		if strings.HasSuffix(call.Path, server) {
			fault.Status = 500
		}
		return fault
	})
	_, err := c.TryPlan()
	wantError(t, err, "cannot tell whether server "+server+" still exists")
}

func TestTwinsAndCopies(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(oneNode)
	c.Apply(t)
	real := s.server(node)
	twin := func() string {
		return s.call("POST", "nova/servers", `{"server": {"name": %q, "imageRef": %q, "flavorRef": %q, "metadata": {"muster:mark": %q}}}`,
			node, real.text("image.id"), real.text("flavor.id"), real.text("metadata.muster:mark")).text("id")
	}
	// Even if it is the one on record, the server without the port goes.
	must(t, c.Journal.Finished(nil, plan.Task{Change: plan.Change{Key: plan.Key{Kind: plan.Server, Name: node}}}, twin(), nil))
	same(t, "the server that stays", real.text("id"), change(t, c, "delete server "+node).Server(node).ServerID)

	cloud.Set(twin(), "created", time.Now().AddDate(0, 1, 0).UTC().Format(time.RFC3339))
	change(t, c, "delete server "+node+"!")
}

func TestServerThatLostItsMarkIsLeftAlone(t *testing.T) {
	t.Parallel()
	_, s := fakeSite(t)
	c := s.cluster(oneNode)
	c.Apply(t)
	server := s.server(node)
	s.call("PUT", "nova/servers/"+server.text("id")+"/metadata", `{"metadata": {}}`)
	_, err := c.TryPlan()
	wantError(t, err, "lacks the cluster's mark", "--property muster:mark="+server.text("metadata.muster:mark"))
	s.call("PUT", "nova/servers/"+server.text("id")+"/metadata", `{"metadata": {"muster:mark": %q}}`, server.text("metadata.muster:mark"))
	change(t, c, "update server "+node)
}

func TestCallsDoNotGrowWithNodes(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	var plans []int
	for _, nodes := range []int{30, 300} {
		file := strings.NewReplacer("count: 1", "count: "+strconv.Itoa(nodes), "82.0/24", "80.0/22").Replace(oneNode)
		cloud, c := fakeCluster(t, fakecloud.Config{}, file)
		c.Spec.Parallelism = nodes
		c.Apply(t)
		for _, call := range cloud.Calls() {
			if call.Method == http.MethodGet && strings.Contains(call.Path, "/00000000-") && !strings.Contains(call.Path, "security-groups") && !strings.Contains(call.Path, "/ports/") {
				t.Fatalf("%s: a server or volume was polled by itself", call)
			}
		}
		c.Settled(t)
		plans = append(plans, len(cloud.Calls()))
	}
	same(t, "calls of an empty plan for 300 servers, against 30", plans[0], plans[1])
}

func TestCloudThatKeepsDeletedServers(t *testing.T) {
	t.Parallel()
	cloud := fakecloud.NewWith(t, fakecloud.Config{SoftDelete: true})
	s := newSite(t, hasty(t, cloud), fakecloud.Project)
	before, c := cloud.Holdings(), s.cluster(oneNode)
	s.call("DELETE", "nova/servers/"+c.Apply(t).Server(node).ServerID, "")
	change(t, c, "replace server "+node+"!")
	c.Destroy(t)
	same(t, "the cloud", before, cloud.Holdings())
}
