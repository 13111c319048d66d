package rollout

import (
	"slices"
	"testing"

	"github.com/muster/muster/pkg/client"
)

// withReboot adds an operation that the engine has never heard of. This is all that a new one needs in this package.
func withReboot(t *testing.T) (request func(*Node)) {
	const name Operation = "reboot"
	due := func(n *Node) bool { return slices.Contains(n.Requested, name) }
	reboot := &operation{
		name:     name,
		stages:   []Stage{Drain, Settle, ReadyHook},
		disturbs: true,
		due:      due,
		health: func(d *decider, n *Node, t *Turn) Health {
			if due(n) {
				d.give(n, name)
				return Busy
			}
			return workloadHealth(d, n, t)
		},
	}
	known := operations
	operations = append(slices.Clone(known), reboot)
	t.Cleanup(func() { operations = known })
	return func(n *Node) { n.Requested = append(n.Requested, name) }
}

func TestANewOperationGetsHooksBatchesTheQuorumAndFailures(t *testing.T) {
	reboot := withReboot(t)
	newWorld(2, 3, "2").all(reboot).expect(t, Up, "drain m0 on m0, reboot m0, ready m0 on m0, drain m1 on m1, reboot m1, ready m1 on m1, "+
		"drain w0 on w0, drain w1 on w1, reboot w0, reboot w1, drain w2 on w2, reboot w2", client.RolloutIdle)

	newWorld(0, 2, "1").all(reboot).expect(t, Failed, "drain w0 on w0, reboot w0", client.RolloutStopped)

	w := newWorld(3, 0, "1")
	reboot(w.node("m0"))
	w.node("m1").Health = Unreachable
	w.expect(t, Up, "", client.RolloutWaiting)

	newWorld(0, 1, "1").all(reboot).all(behind).expect(t, Up, "release w0, drain w0 on w0, reboot w0", client.RolloutIdle)
}
