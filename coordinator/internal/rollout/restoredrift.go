package rollout

import (
	"slices"
	"strings"
)

// OpRestoreDrift lets a quorum member restart units, to put back its drift. Its effect is listed until the node has done so.
const OpRestoreDrift Operation = "restore-drift"

var restoreDrift = &operation{
	name:       OpRestoreDrift,
	stages:     []Stage{Settle},
	disturbs:   true,
	background: true,
	due:        func(n *Node) bool { return n.Order == nil && asksToRestore(n) },
	start: func(_ *decider, n *Node) Turn {
		return Turn{Soak: true, FailedBefore: n.Health == Failed, Inactive: strings.Join(n.Inactive, " ")}
	},
	health: workloadHealth,
}

func asksToRestore(n *Node) bool {
	return slices.Contains(n.Requested, OpRestoreDrift) && n.responsive()
}

// restoreInTurn lets a member put back its drift in any turn that risks the quorum already, and reports whether it is doing so.
// The turn then soaks, because another member may find the same drift at any moment.
func restoreInTurn(d *decider, n *Node, t *Turn) bool {
	if !asksToRestore(n) || !d.quorumAllows(n) {
		return false
	}
	d.give(n, OpRestoreDrift)
	t.Soak = true
	return true
}
