package rollout

import (
	"slices"
	"testing"

	"github.com/muster/muster/pkg/client"
)

func cutShortMasters(names ...string) *world {
	w := newWorld(3, 0, "1")
	for _, name := range names {
		replaced(w.node(name))
		w.node(name).Turn = Turn{Operation: OpResize, Unproven: true}
	}
	return w
}

func TestTwoMembersWhoseTurnsWereCutShortDoNotWaitForEachOther(t *testing.T) {
	w := cutShortMasters("m0", "m1")
	w.expect(t, Up, "ready m0 on m0, "+
		"drain m1 on m1, leave m1 on m0, join m1 on m0, replace m1, ready m1 on m1, "+
		"drain m0 on m0, leave m0 on m1, join m0 on m1, replace m0, ready m0 on m0", client.RolloutIdle)
}

func TestAMemberThatWasCutShortMakesWayForOneThatIsDown(t *testing.T) {
	w := cutShortMasters("m0")
	replaced(w.node("m1"))
	w.node("m1").Health, w.node("m1").Connected = Unreachable, false
	w.expect(t, Up, "ready m0 on m0, "+
		"leave m1 on m0, join m1 on m0, replace m1, ready m1 on m1, "+
		"drain m0 on m0, leave m0 on m1, join m0 on m1, replace m0, ready m0 on m0", client.RolloutIdle)
}

func TestAMemberThatWasCutShortMakesWayForOneThatNeverBecomesReady(t *testing.T) {
	w := cutShortMasters("m0", "m1")
	w.node("m0").Health = Busy
	for range 20 {
		w.step()
	}
	if !slices.Contains(w.log, "replace m0") || w.log[0] != "ready m1 on m1" {
		t.Errorf("it did %q", w.log)
	}
}

func TestAMemberThatWasCutShortWaitsForOneThatHasNoTurnToTake(t *testing.T) {
	w := cutShortMasters("m0")
	w.node("m1").Health, w.node("m1").Connected = Unreachable, false
	w.expect(t, Up, "", client.RolloutWaiting)
}
