package daemon

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/pkg/client"
)

func TestYesCoversServersAndNoVolume(t *testing.T) {
	r := newRig(t, workers(3))
	yes := client.Approval{AllowNamed: true}
	for _, request := range []client.PlanRequest{{Scale: &client.Scale{Role: "worker", Count: 2}}, {Remove: []string{"w2"}}, r.file(workers(2))} {
		if _, err := r.Planner.Approve(r.plan(request).ID, yes, "test"); err == nil || !strings.Contains(err.Error(), "volume w2") {
			t.Fatalf("got %v, want a refusal that names the volume", err)
		}
	}
	if _, err := r.Planner.Approve(r.plan(client.PlanRequest{Replace: []string{"w0"}}).ID, client.Approval{}, "test"); err == nil {
		t.Fatal("a server was replaced with no word from the operator")
	}

	// A loss that was allowed, and waits for its turn, need not be allowed again.
	must(t, r.pause(true))
	r.do(client.PlanRequest{Remove: []string{"w2"}})
	_, err := r.Planner.Approve(r.plan(client.PlanRequest{Replace: []string{"w0"}}).ID, yes, "test")
	must(t, err)
	must(t, r.pause(false))
	if log := strings.Split(r.run(), ", "); !slices.Contains(log, "create w0") || !slices.Contains(log, "delete w2") {
		t.Errorf("got %v, want w0 replaced and w2 removed", log)
	}
}
