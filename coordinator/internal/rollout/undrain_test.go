package rollout

import (
	"testing"

	"github.com/muster/muster/pkg/client"
)

// calledOffWorld has two workers, the first of whose replacement was called off at its drain.
func calledOffWorld() (*world, *Node) {
	w := newWorld(0, 2, "1")
	n := w.node("w0")
	n.Role.Hooks.Undrain = hook
	n.Turn = Turn{Operation: OpReplace, Stage: Drain, Failure: "it timed out"}.UnderNewPlan(nil, w.now)
	return w, n
}

func TestADrainThatIsCalledOffIsUndoneOnce(t *testing.T) {
	w, n := calledOffWorld()
	w.expect(t, Up, "undrain w0 on w0", client.RolloutIdle)
	if n.Turn != (Turn{}) {
		t.Errorf("its turn is %+v", n.Turn)
	}
}

func TestADrainedNodeThatIsDownHoldsUpNoOther(t *testing.T) {
	for _, diesAt := range []Stage{"", Undrain} {
		w, n := calledOffWorld()
		if diesAt != "" {
			w.step()
		}
		if n.Turn.Stage != diesAt {
			t.Fatalf("its turn is %+v", n.Turn)
		}
		n.Health, n.Connected, w.node("w1").Behind = Unreachable, false, true
		w.expect(t, Up, "release w1", client.RolloutIdle)
		n.Health, n.Connected = Up, true
		w.expect(t, Up, "undrain w0 on w0", client.RolloutIdle)
	}
}

func TestADrainedNodeIsUndrainedBeforeItReturnsToItsPools(t *testing.T) {
	w, n := calledOffWorld()
	n.Pools = Pools{Pooled: true, Absent: true}
	w.expect(t, Up, "undrain w0 on w0", client.RolloutRunning)
}

func TestANewOrderGetsPastAFailedUndrain(t *testing.T) {
	w, n := calledOffWorld()
	replaced(n)
	n.Turn = Turn{Operation: OpUndrain, Stage: Undrain, OwesUndrain: true, Failure: "it failed"}.UnderNewPlan(&Order{Action: Replace}, w.now)
	w.expect(t, Up, "drain w0 on w0, replace w0", client.RolloutIdle)
}

func TestAMemberThatStepsBackStaysDrainedUntilItsOrderGoes(t *testing.T) {
	w := newWorld(3, 0, "1")
	n := w.node("m0")
	replaced(n)
	n.Role.Hooks.Undrain = hook
	n.Turn, w.node("m1").Health = Turn{Operation: OpReplace, Stage: Drain, Began: w.now}, Unreachable
	w.expect(t, Up, "", client.RolloutWaiting)
	n.Order = nil
	w.expect(t, Up, "undrain m0 on m0", client.RolloutIdle)
}

func TestARoleWithNoUndrainForgetsTheDrain(t *testing.T) {
	w, n := calledOffWorld()
	n.Role.Hooks.Undrain.Command = ""
	w.expect(t, Up, "", client.RolloutIdle)
	if n.Turn != (Turn{}) {
		t.Errorf("its turn is %+v", n.Turn)
	}
}
