package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/pkg/client"
)

var (
	hook     = setting.Hook{Command: "true"}
	allHooks = cluster.Hooks{Drain: hook, Leave: hook, Join: hook, Ready: hook}
)

// world plays the fleet, the nodes and the cloud.
type world struct {
	Fleet
	now    time.Time
	status client.Rollout
	log    []string
	// ignoresReboots has the nodes stay in the boots that they are in.
	ignoresReboots bool
}

func newWorld(masters, workers int, batch cluster.Amount) *world {
	w := &world{now: time.Unix(1e9, 0)}
	for _, role := range []*cluster.Role{
		{Name: "w", Count: workers, Rollout: cluster.Rollout{MaxUnavailable: batch}, Hooks: cluster.Hooks{Drain: hook}},
		{Name: "m", Count: masters, Kind: setting.Master, Rollout: cluster.Rollout{MaxUnavailable: batch}, Hooks: allHooks},
	} {
		for i := range role.Count {
			w.Nodes = append(w.Nodes, Node{Name: fmt.Sprint(role.Name, i), Role: role, Quorum: role.Kind == setting.Master,
				Enrolled: true, Connected: true, HasServer: true, Health: Up})
		}
	}
	return w
}

func (w *world) node(name string) *Node {
	return &w.Nodes[slices.IndexFunc(w.Nodes, func(n Node) bool { return n.Name == name })]
}

// step takes a decision and acts on it. A changed node is then Busy.
func (w *world) step() {
	w.now = w.now.Add(3 * time.Second)
	d := Decide(w.Fleet, w.now)
	w.status = d.Status
	for name, turn := range d.Turns {
		w.node(name).Turn = turn
	}
	for _, name := range d.Given(OpSettings) {
		w.node(name).Behind, w.node(name).Health, w.log = false, Busy, append(w.log, "release "+name)
	}
	for _, effect := range d.Effects {
		if n := w.node(effect.Node); slices.Contains(n.Requested, effect.What) {
			n.Requested, n.Health, w.log = nil, Busy, append(w.log, fmt.Sprint(effect.What, " ", n.Name))
		}
	}
	for _, name := range d.Given(OpReboot) {
		w.node(name).Request = nil
	}
	for _, name := range d.Given(OpStop) {
		w.node(name).Request, w.node(name).Off, w.node(name).Health = nil, true, Unreachable
	}
	for _, name := range d.Given(OpResize) {
		w.node(name).Order = nil
	}
	for _, call := range d.Calls {
		w.carryOut(call)
	}
	for i := range w.Nodes {
		w.Nodes[i].Heard = w.now
		if n := &w.Nodes[i]; d.WakeCloud && n.Turn.Resizing() {
			n.Health, w.log = Busy, append(w.log, "resize "+n.Name)
		}
		if n := &w.Nodes[i]; d.WakeCloud && n.Turn.Stage == Cloud && n.Order != nil {
			n.Order, n.Behind, n.Health, n.Connected, w.log = nil, false, Busy, true, append(w.log, "replace "+n.Name)
		}
	}
}

func (w *world) carryOut(call Call) {
	n := w.node(call.Node)
	w.log = append(w.log, strings.TrimSuffix(fmt.Sprintf("%s %s on %s", call.Turn.Stage, call.Node, call.On), " on "))
	switch {
	case call.Turn.Stage == PowerOn:
		n.Turn, n.Health = After(call.Turn, w.now), Busy
	case call.Turn.Stage != Reboot:
		n.Turn = After(call.Turn, w.now)
	case !w.ignoresReboots:
		n.Boot, n.Health, n.Update.Updater = fmt.Sprint(w.now), Busy, ""
	}
}

// run steps for some minutes, and lets each changed node come up, or fail.
func (w *world) run(becomes Health) string {
	w.log = nil
	for range 100 {
		w.step()
		for i := range w.Nodes {
			if n := &w.Nodes[i]; n.Health == Busy {
				n.Health, n.Trouble = becomes, "unit x is failed"
			}
		}
	}
	return strings.Join(w.log, ", ")
}

func (w *world) all(change func(*Node)) *world {
	for i := range w.Nodes {
		change(&w.Nodes[i])
	}
	return w
}

func behind(n *Node)   { n.Behind = true }
func replaced(n *Node) { n.Order = &Order{Action: Replace} }

func (w *world) expect(t *testing.T, becomes Health, log string, state string) {
	t.Helper()
	if got := w.run(becomes); got != log || w.status.State != state {
		t.Errorf("got  %s\nwant %s\nand %+v, want %s", got, log, w.status, state)
	}
}

func TestALeavingNodeDrainsBeforeOthersTakeSettingsThatOmitIt(t *testing.T) {
	w := newWorld(0, 2, "1")
	w.node("w0").Role = &cluster.Role{Name: "controller", Count: 1}
	w.node("w0").Behind = true
	w.node("w1").Order = &Order{Action: Remove}
	w.step()
	w.step()
	if want := []string{"drain w1 on w1"}; !slices.Equal(w.log, want) {
		t.Errorf("got %q, want %q", w.log, want)
	}
}

func TestAFailureStopsAfterOneBatchAndTheOldFileMendsIt(t *testing.T) {
	w := newWorld(0, 5, "40%").all(behind)
	w.expect(t, Failed, "release w0, release w1", client.RolloutStopped)
	if want := "the rollout stopped at w0, with 3 more nodes to go: unit x is failed"; w.status.Message != want {
		t.Errorf("got %q, want %q", w.status.Message, want)
	}
	w.all(func(n *Node) { n.Health = Up }).expect(t, Up, "", client.RolloutStopped)
	w.all(func(n *Node) { n.Behind, n.Turn = false, n.Turn.UnderNewPlan(nil, w.now) }).expect(t, Up, "", client.RolloutIdle)
}

func TestAUnitThatKeepsCrashingStopsIt(t *testing.T) {
	w := newWorld(0, 2, "1").all(behind)
	for i := range 20 {
		w.step()
		w.node("w0").Health = []Health{Up, Failed}[i%2]
	}
	if w.status.State != client.RolloutStopped || !w.node("w1").Behind {
		t.Errorf("the rollout is %+v", w.status)
	}
}

func TestMastersGoSinglyWithTheirHooks(t *testing.T) {
	w := newWorld(3, 1, "100%")
	replaced(w.node("w0"))
	replaced(w.node("m0"))
	replaced(w.node("m2"))
	w.node("m2").Health, w.node("m2").Connected = Unreachable, false
	w.expect(t, Up, "leave m2 on m0, join m2 on m0, replace m2, ready m2 on m2, "+
		"drain m0 on m0, leave m0 on m1, join m0 on m1, replace m0, ready m0 on m0, drain w0 on w0, replace w0", client.RolloutIdle)
}

func TestAMasterWaitsForAQuorumAndAnAbsentNodeIsNotForgotten(t *testing.T) {
	w := newWorld(3, 1, "1").all(behind)
	w.node("m1").Health, w.node("m1").Connected = Unreachable, false
	w.expect(t, Up, "release w0", client.RolloutWaiting)
	w.node("m1").Health, w.node("m1").Connected = Up, true
	w.expect(t, Up, "release m0, release m1, release m2", client.RolloutIdle)
}

func TestFailedMastersGetTheirCureTogether(t *testing.T) {
	w := newWorld(3, 0, "1").all(behind).all(func(n *Node) { n.Health = Failed })
	w.expect(t, Up, "release m0, release m1, release m2", client.RolloutIdle)
}

func TestAPauseAndAFailedPlanStartNothing(t *testing.T) {
	w := newWorld(0, 2, "1").all(replaced)
	w.Paused = true
	w.expect(t, Up, "", client.RolloutPaused)
	w.Paused, w.CloudError = false, "quota"
	w.expect(t, Up, "", client.RolloutStopped)
}

func TestNoBatchIsTooLargeAndNoQuorumIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		masters, workers, batch := rapid.SampledFrom([]int{3, 5}).Draw(t, "masters"), rapid.IntRange(0, 9).Draw(t, "workers"), rapid.IntRange(1, 4).Draw(t, "batch")
		w := newWorld(masters, workers, cluster.Amount(fmt.Sprint(batch))).all(func(n *Node) {
			rapid.SampledFrom([]func(*Node){behind, replaced, func(*Node) {}}).Draw(t, "change")(n)
		})
		count := func(holds func(Node) bool) int {
			return len(slices.DeleteFunc(slices.Clone(w.Nodes), func(n Node) bool { return !holds(n) }))
		}
		for range 60 {
			n := &w.Nodes[rapid.IntRange(0, len(w.Nodes)-1).Draw(t, "node")]
			n.Health = rapid.SampledFrom([]Health{Up, Up, Up, Busy, Unreachable}).Draw(t, "health")
			before := slices.Clone(w.Nodes)
			w.step()
			for i, n := range w.Nodes {
				othersUp := count(func(o Node) bool { return o.Quorum && o.Name != n.Name && o.Health == Up })
				if n.Quorum && n.Turn.Open() && !before[i].Turn.Open() && othersUp <= masters/2 {
					t.Fatalf("%s began its turn with %d of %d masters up", n.Name, othersUp, masters)
				}
			}
			if len(w.status.Batch) > batch || count(func(n Node) bool { return n.Quorum && n.Turn.Open() }) > 1 {
				t.Fatalf("the batch is %v", w.status.Batch)
			}
		}
		w.all(func(n *Node) { n.Health, n.Turn = Up, n.Turn.Again(w.now) })
		for range 3 {
			w.run(Up)
		}
		if w.status.State != client.RolloutIdle {
			t.Fatalf("once all is well, the rollout is %+v", w.status)
		}
	})
}

func TestPlan(t *testing.T) {
	change := func(action plan.Action, name string) plan.Change {
		return plan.Change{Action: action, Key: plan.Key{Kind: plan.Server, Name: name}, Node: name}
	}
	for _, c := range []struct {
		what    string
		change  plan.Change
		waivers Waivers
		setUp   func(*Subject)
		want    string
	}{
		{what: "a worker is replaced in its turn", change: change(plan.Replace, "w0"), want: "replace"},
		{what: "one that never was ready need not wait", change: change(plan.Replace, "w0"), setUp: func(s *Subject) { s.WasReady = false }},
		{what: "a removal waits for its drain", change: change(plan.Delete, "w0"), want: "remove"},
		{what: "unless that is skipped", change: change(plan.Delete, "w0"), waivers: Waivers{SkipDrain: true}},
		{what: "a lost worker is made at once", change: change(plan.Create, "w0")},
		{what: "a lost master leaves and joins", change: change(plan.Create, "m0"), want: "replace"},
		{what: "a new master joins", change: change(plan.Create, "m0"), setUp: func(s *Subject) { s.Enrolled, s.WasReady = s.Name != "m0", s.Name != "m0" }, want: "add"},
		{what: "the first masters come together", change: change(plan.Create, "m0"), setUp: func(s *Subject) { s.Enrolled, s.WasReady = s.Name != "m0", false }},
		{what: "a master needs hooks", change: change(plan.Delete, "m0"), setUp: func(s *Subject) { s.Role = &cluster.Role{} }, want: "refused"},
		{what: "or the override", change: change(plan.Replace, "m0"), setUp: func(s *Subject) { s.Role = &cluster.Role{} }, waivers: Waivers{SkipMembership: true}, want: "replace"},
		{what: "the only master has nobody to run them", change: change(plan.Replace, "m0"), setUp: func(s *Subject) { s.Quorum = s.Name == "m0" }, want: "refused"},
	} {
		subjects := map[string]Subject{}
		for _, n := range newWorld(3, 1, "1").Nodes {
			s := Subject{Node: n, WasReady: true}
			if c.setUp != nil {
				c.setUp(&s)
			}
			subjects[n.Name] = s
		}
		schedule, err := Plan([]plan.Change{c.change}, subjects, func(string) Waivers { return c.waivers })
		got := string(schedule.Orders[c.change.Name].Action)
		if err != nil {
			got = "refused"
		}
		if got != c.want {
			t.Errorf("%s: got %q (%v), want %q", c.what, got, err, c.want)
		}
	}
}

func TestTheOnlyMasterThatStaysIsReplacedWhileOthersCanRunItsHooks(t *testing.T) {
	w := newWorld(3, 0, "1").all(func(n *Node) { n.Order = &Order{Action: Remove} })
	replaced(w.node("m2"))
	if log := w.run(Up); !strings.HasPrefix(log, "drain m2 on m2, leave m2 on m0, join m2 on m0, replace m2, ready m2 on m2, drain m0") {
		t.Error(log)
	}
}

func TestSkipMembershipSparesAResizeTheQuorumOnlyIfTheMemberWasNeverReady(t *testing.T) {
	for name, c := range map[string]struct{ wasReady, neverSeenReady, spared bool }{
		"has served":                       {wasReady: true},
		"was never ready":                  {spared: true},
		"is not ready, as a restore finds": {wasReady: true, neverSeenReady: true, spared: true},
	} {
		subjects := map[string]Subject{"m0": {Node: *newWorld(3, 0, "1").node("m0"), WasReady: c.wasReady, NeverSeenReady: c.neverSeenReady}}
		change := plan.Change{Action: plan.Update, Means: plan.Resize, Key: plan.Key{Kind: plan.Server, Name: "m0"}, Node: "m0"}
		schedule, err := Plan([]plan.Change{change}, subjects, func(string) Waivers { return Waivers{SkipMembership: true} })
		if order := schedule.Orders["m0"]; err != nil || order.Action != ResizeServer || order.SkipMembership != c.spared {
			t.Errorf("for one that %s: %+v, %v", name, order, err)
		}
	}
}
