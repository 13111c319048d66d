package rollout

import "time"

// OpStop powers a node off, and its effect is that the node is Off. OpStart powers it on.
const (
	OpStop  Operation = "stop"
	OpStart Operation = "start"
)

var stop = &operation{
	name:        OpStop,
	stages:      []Stage{Drain, PowerOff},
	disturbs:    true,
	keepsServer: true,
	due:         func(n *Node) bool { return n.asked(OpStop) },
	skipsHook:   skipsHookOf(OpStop),
}

// No node is ever due for a start: the members of a quorum only become ready together, so Starting opens their turns at once.
var start = &operation{
	name:        OpStart,
	stages:      []Stage{PowerOn, Settle},
	disturbs:    true,
	keepsServer: true,
	due:         func(*Node) bool { return false },
	health:      startHealth,
	// A node that does not come back shows that by its phase, and is no reason to stop a rollout.
	settled: func(_ *decider, _ *Node, t *Turn, _ bool) {
		if t.Failure != "" {
			*t = Turn{OwesUndrain: t.OwesUndrain}
		}
	},
}

// Stopping returns the turn of a node that is powered off at once, in place of this one.
func (t Turn) Stopping(now time.Time) Turn {
	return Turn{Operation: OpStop, Stage: PowerOff, Began: now, OwesUndrain: t.OwesUndrain}
}

// Starting returns the turn of a node that is powered on, in place of this one.
func (t Turn) Starting(now time.Time) Turn {
	return Turn{Operation: OpStart, Stage: PowerOn, Began: now, OwesUndrain: t.OwesUndrain}
}

func (d *decider) powerOff(n *Node, t *Turn) (done bool) {
	if !n.Off {
		if !d.spared(n, t) {
			return false
		}
		d.give(n, OpStop)
		n.Off, n.Request, n.Health = true, nil, Unreachable
	}
	return d.call(n, t)
}

// startHealth asks only that the node has come back. To be ready it may need others that are still off, or a change that waits for it.
func startHealth(_ *decider, n *Node, t *Turn) Health {
	if n.Heard.After(t.Began) || n.Health == Failed || n.Order.operation() == OpReplace {
		return Up
	}
	return Busy
}
