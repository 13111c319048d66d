package daemon

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// mastersOnSecondChange returns a rig in which a second change is approved while m0 is ready again, and still in its turn.
func mastersOnSecondChange(t *testing.T) *rig {
	r := newRig(t, masters(3))
	r.do(r.file(masters(3, "packages: [a]")))
	for steps := 0; len(r.cloud.log) == 0; steps++ {
		if steps == 100 {
			t.Fatal("no master gets the first change")
		}
		r.step()
	}
	r.cloud.log = nil
	r.do(r.file(masters(3, "packages: [b]")))
	return r
}

func (r *rig) fails(name string) {
	s := r.cloud.servers[name]
	s.summary.Sequence++
	s.summary.State = wire.Failed
	r.reports(name, wire.Report{Steps: []wire.StepReport{{Name: "packages", State: wire.StepFailed}}})
}

func TestASecondChangeAsksForTheQuorumAgain(t *testing.T) {
	r := mastersOnSecondChange(t)
	r.trouble["dead m2"] = true
	r.expect("", client.RolloutWaiting)
	delete(r.trouble, "dead m2")
	r.expect("assign m0, assign m1, assign m2", client.RolloutIdle)
}

func TestASecondChangeReachesAMasterThatFailsOnTheFirst(t *testing.T) {
	r := mastersOnSecondChange(t)
	r.fails("m0")
	r.expect("assign m0, assign m1, assign m2", client.RolloutIdle)
}

func quorum(name string, count int, rest string) string {
	return role(name, count, "quorum: true, hooks: {leave: x, join: x}, "+rest)
}

func TestEachQuorumStandsByItself(t *testing.T) {
	r := newRig(t, quorum("a", 3, ""), quorum("b", 3, ""))
	r.trouble["dead a2"] = true
	r.run()

	// The members of b make no quorum for a, and a's dead one takes none from b.
	r.do(r.file(quorum("a", 3, "packages: [p]"), quorum("b", 3, "packages: [p]")))
	r.expect("assign b0, assign b1, assign b2", client.RolloutWaiting)
	if message := r.status().Rollout.Message; !strings.Contains(message, "too few of the other members") {
		t.Error(message)
	}
	r.do(replace("b0"))
	r.step()
	decision, err := r.Rollouts.Advance()
	must(t, err)
	if len(decision.Calls) != 1 || decision.Calls[0].On != "b1" {
		t.Errorf("the hooks of b0 are %+v, want one on b1", decision.Calls)
	}
	r.refuses(r.file(quorum("a", 3, ""), quorum("b", 0, "")), "another member")
}

func TestARoleChangesAfterThoseThatItWaitsFor(t *testing.T) {
	r := newRig(t, role("web", 2, "after: [db]"), role("db", 2, ""))
	r.do(r.file(role("web", 2, "after: [db], packages: [p]"), role("db", 2, "packages: [p]")))
	r.expect("assign d0, assign d1, assign w0, assign w1", client.RolloutIdle)

	// A server whose successor could not come up stays.
	r.trouble["dead d1"] = true
	r.run()
	r.do(replace("w0"))
	r.expect("", client.RolloutWaiting)
	if message := r.status().Rollout.Message; !strings.Contains(message, "role db to be ready: d1 is unreachable") {
		t.Error(message)
	}
	delete(r.trouble, "dead d1")
	r.expect("delete w0, create w0", client.RolloutIdle)
}
