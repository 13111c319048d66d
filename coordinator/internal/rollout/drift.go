package rollout

import (
	"slices"
	"strings"
)

// mayRestore reports whether a master that asks to restart units, to put back its drift, can be spared now.
func (d *decider) mayRestore(n *Node) bool {
	known := n.Connected && (n.Health == Up || n.Health == Failed)
	return n.AwaitsRestore && known && d.quorumAllows(n)
}

// startRestore opens a turn for one such master. Changes that the operator has approved go first.
func (d *decider) startRestore() {
	if d.Paused || d.CloudBusy || slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.Turn.Open() }) {
		return
	}
	for i := range d.Nodes {
		n := &d.Nodes[i]
		if n.Order == nil && d.mayRestore(n) && d.unsteadyMaster(n) == "" {
			d.set(n, Turn{Stage: Settle, Began: d.now, Restore: true, Ailing: n.Health == Failed, Inactive: strings.Join(n.Inactive, " ")})
			return
		}
	}
}

// restoreHealth lets a master restore in its turn, also in one for new settings, and returns its health in that turn.
// A restore is not to blame for an earlier failure.
func (d *decider) restoreHealth(n *Node, t *Turn, health Health) Health {
	switch {
	case !t.Agent && d.mayRestore(n):
		t.Restore, d.Restore = true, append(d.Restore, n.Name)
		return Busy
	case t.Restore && t.Ailing && health == Failed && !n.Behind:
		return Up
	}
	return health
}
