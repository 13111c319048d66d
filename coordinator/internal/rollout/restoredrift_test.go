package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/pkg/client"
)

// restoreAll runs a world in which a master restores when it may, and is then down for a while and ends as after.
// It fails the test if a restore begins before the last master has been back for minReady.
func (w *world) restoreAll(t *testing.T, after Health) (restored []string) {
	var last *Node
	var back time.Time
	for range 100 {
		w.now = w.now.Add(time.Second)
		d := Decide(w.Fleet, w.now)
		w.status = d.Status
		for name, turn := range d.Turns {
			w.node(name).Turn = turn
		}
		if last != nil && w.now.Equal(back) {
			last.Health = after
		}
		for _, name := range d.Given(OpRestoreDrift) {
			if last != nil && w.now.Before(back.Add(5*time.Second)) {
				t.Fatalf("%s restores while %s has yet to settle", name, last.Name)
			}
			last, back, restored = w.node(name), w.now.Add(3*time.Second), append(restored, name)
			last.Requested, last.Health = nil, Busy
		}
	}
	return restored
}

func TestMastersRestoreOneAtATimeAndOnlyWithAQuorum(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*world)
		after   Health
		want    []string
		state   string
	}{
		"all are up":                   {func(*world) {}, Up, []string{"m0", "m1", "m2"}, client.RolloutIdle},
		"one is down":                  {func(w *world) { w.node("m2").Health, w.node("m2").Connected = Unreachable, false }, Up, nil, client.RolloutIdle},
		"one has not been heard":       {func(w *world) { w.node("m2").Health = Busy }, Up, nil, client.RolloutIdle},
		"rollouts are paused":          {func(w *world) { w.Paused = true }, Up, nil, client.RolloutPaused},
		"the first fails":              {func(*world) {}, Failed, []string{"m0"}, client.RolloutStopped},
		"one had failed, and is cured": {func(w *world) { w.node("m1").Health = Failed }, Up, []string{"m1", "m0", "m2"}, client.RolloutIdle},
		"one had failed, and stays so": {func(w *world) { w.node("m1").Health = Failed }, Failed, []string{"m1"}, client.RolloutIdle},
	} {
		w := newWorld(3, 0, "100%").all(func(n *Node) { n.Requested = []Operation{OpRestoreDrift} })
		test.prepare(w)
		if got := w.restoreAll(t, test.after); !slices.Equal(got, test.want) || w.status.State != test.state {
			t.Errorf("%s: got %v and %+v, want %v and %s", name, got, w.status, test.want, test.state)
		}
	}
}

func TestAMasterMayRestoreInItsTurnForNewSettings(t *testing.T) {
	w := newWorld(3, 0, "1")
	n := w.node("m1")
	n.Turn, n.Health, n.Requested = Turn{Operation: OpSettings, Stage: Settle, Began: w.now}, Failed, []Operation{OpRestoreDrift}
	if got := w.restoreAll(t, Up); !slices.Equal(got, []string{"m1"}) || w.status.State != client.RolloutIdle {
		t.Errorf("got %v and %+v", got, w.status)
	}
}
