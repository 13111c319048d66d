package daemon

import (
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
