package rollout

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

func TestATurnWaitsForThePools(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	role := &cluster.Role{Name: "web", Count: 2}
	withdrawing := Turn{Operation: OpSettings, Stage: Withdraw, Began: now.Add(-time.Minute)}
	replacing, waiver := withdrawing, &Order{Action: Replace, Waivers: Waivers{SkipDrain: true}}
	replacing.Operation = OpReplace
	for name, c := range map[string]struct {
		change  func(a, b *Node)
		stage   Stage
		given   bool
		state   string
		message string
	}{
		"it leaves first":      {func(_, _ *Node) {}, Withdraw, false, client.RolloutRunning, "changing a"},
		"it is still in":       {func(a, _ *Node) { a.Turn, a.Leaving = withdrawing, true }, Withdraw, false, client.RolloutRunning, ""},
		"its clients linger":   {func(a, _ *Node) { a.Turn, a.Drained = withdrawing, now.Add(time.Second) }, Withdraw, false, client.RolloutRunning, ""},
		"its clients are gone": {func(a, _ *Node) { a.Turn, a.Drained = withdrawing, now }, Settle, true, client.RolloutRunning, ""},
		"the change is called off": {func(a, b *Node) { a.Turn, a.Behind, a.Absent, b.Behind = withdrawing, false, true, false },
			"", false, client.RolloutRunning, "putting a in the pools"},
		"the cloud refuses": {func(a, _ *Node) { a.Turn, a.Leaving, a.PoolError = withdrawing, true, "503" },
			Withdraw, false, client.RolloutWaiting, "a cannot leave its pools: 503"},
		"the cloud refuses for too long": {func(a, _ *Node) {
			a.Turn, a.Leaving, a.PoolError = withdrawing, true, "503"
			a.Turn.Began = now.Add(-24 * time.Hour)
		}, Withdraw, false, client.RolloutStopped, "it cannot leave its pools: 503"},
		"the last is not back": {func(_, b *Node) { b.Behind, b.Absent = false, true }, "", false, client.RolloutRunning, "putting b in the pools"},
		"the last cannot return": {func(_, b *Node) { b.Behind, b.Absent, b.PoolError = false, true, "503" },
			"", false, client.RolloutWaiting, "cannot put b in the pools: 503"},
		"a waiver still has it leave": {func(a, _ *Node) { a.Turn, a.Order, a.Leaving = replacing, waiver, true },
			Withdraw, false, client.RolloutRunning, ""},
		"a waiver skips the drain time": {func(a, _ *Node) { a.Turn, a.Order, a.Drained = replacing, waiver, now.Add(time.Hour) },
			Drain, false, client.RolloutRunning, ""},
		"a waiver passes a refusal": {func(a, _ *Node) { a.Turn, a.Order, a.Leaving, a.PoolError = replacing, waiver, true, "503" },
			Drain, false, client.RolloutRunning, ""},
		"a long run of the cloud stops nothing": {func(a, _ *Node) {
			a.Turn, a.Leaving = withdrawing, true
			a.Turn.Began = now.Add(-24 * time.Hour)
		}, Withdraw, false, client.RolloutRunning, ""},
		"it is unreachable": {func(a, _ *Node) { a.Order, a.Health = &Order{Action: Replace}, Unreachable }, Drain, false, client.RolloutRunning, ""},
		"a new agent":       {func(a, b *Node) { a.Behind, b.Behind, a.Outdated = false, false, true }, Settle, true, client.RolloutRunning, ""},
	} {
		a := Node{Name: "a", Role: role, Enrolled: true, Connected: true, HasServer: true, Health: Up, Behind: true, Pools: Pools{Pooled: true}}
		b := a
		b.Name = "b"
		c.change(&a, &b)
		d := Decide(Fleet{Nodes: []Node{a, b}}, now)
		turn, changed := d.Turns["a"]
		if !changed {
			turn = a.Turn
		}
		if turn.Stage != c.stage || (len(d.Effects) > 0) != c.given || d.Turns["b"].Open() ||
			d.Status.State != c.state || !strings.Contains(d.Status.Message, c.message) {
			t.Errorf("%s: got the stage %q and %+v", name, turn.Stage, d)
		}
	}
}
