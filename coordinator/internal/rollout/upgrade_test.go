package rollout

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/pkg/client"
)

// upgrade steps for some minutes, has try act on each node that is told, and returns the batches.
func (w *world) upgrade(try func(*Node)) string {
	var batches []string
	for range 100 {
		told := Decide(w.Fleet, w.now.Add(3*time.Second)).Given(OpUpgrade)
		w.step()
		for _, name := range told {
			w.node(name).Outdated = false
			try(w.node(name))
		}
		if len(told) > 0 {
			batches = append(batches, strings.Join(told, " "))
		}
	}
	return strings.Join(batches, ", ")
}

func TestWhoGetsAnAgentWhen(t *testing.T) {
	passes := func(*Node) {}
	for name, c := range map[string]struct {
		before  func(*world)
		try     func(*Node)
		batches string
		state   string
	}{
		"masters singly, and first": {func(*world) {}, passes, "m0, m1, w0 w1, w2", client.RolloutIdle},
		"failed nodes last, and they may stay failed": {func(w *world) { w.node("m0").Health, w.node("w0").Health = Failed, Failed },
			passes, "m1, w1 w2, m0, w0", client.RolloutIdle},
		"not one that is coming up or away":                {func(w *world) { w.node("w0").Health, w.node("w1").Connected = Busy, false }, passes, "m0, m1, w2", client.RolloutWaiting},
		"a failed trial stops it":                          {func(*world) {}, func(n *Node) { n.Upgrading, n.AgentFailure = true, "it hangs" }, "m0", client.RolloutStopped},
		"so does a node that fails after":                  {func(*world) {}, func(n *Node) { n.Health = Failed }, "m0", client.RolloutStopped},
		"or falls silent":                                  {func(*world) {}, func(n *Node) { n.Upgrading, n.Health = true, Unreachable }, "m0", client.RolloutStopped},
		"a ready node is not done until it runs the agent": {func(*world) {}, func(n *Node) { n.Upgrading = true }, "m0", client.RolloutRunning},
	} {
		w := newWorld(2, 3, "2").all(func(n *Node) { n.Outdated = true })
		c.before(w)
		if got := w.upgrade(c.try); got != c.batches || w.status.State != c.state || w.status.Upgrade != (c.state == client.RolloutStopped) {
			t.Errorf("%s: got %q and %+v, want %q and %s", name, got, w.status, c.batches, c.state)
		}
	}
}
