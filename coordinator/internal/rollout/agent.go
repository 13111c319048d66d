package rollout

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/text"
)

// onlyAgent reports whether a new agent is all that the node can take now. It takes other changes first, in turns of their own,
// unless they need that agent.
func (n *Node) onlyAgent() bool {
	return n.Outdated && (!n.Behind || n.NeedsUpgrade != "") && n.Order == nil
}

// upgradeInTurn gives the cluster's agent to a node whose turn could never end without it, as when a new server's image has an
// earlier one. It reports whether the node is on its way to that agent.
func (d *decider) upgradeInTurn(n *Node) bool {
	if n.NeedsUpgrade == "" {
		return false
	}
	if n.Outdated {
		d.Upgrade = append(d.Upgrade, n.Name)
		n.Outdated, n.Upgrading = false, true
	}
	return n.Upgrading
}

// agentObstacle says why the node cannot try an agent now, or nothing.
func (n *Node) agentObstacle() string {
	if n.Connected && (n.Health == Up || n.Health == Failed) {
		return ""
	}
	return fmt.Sprintf("%s cannot take the new agent yet: %s", n.Name, text.FirstLine(n.Trouble))
}

// agentQueue returns the nodes that can try a new agent now. No node gets one out of turn, whatever its health, since an agent
// is tried on few first. Failed nodes come last, as they prove little. No quorum is at stake: the node's units keep running.
func (d *decider) agentQueue() (queue []*Node) {
	for i := range d.Nodes {
		if n := &d.Nodes[i]; n.waits() && n.onlyAgent() && n.agentObstacle() == "" {
			queue = append(queue, n)
		}
	}
	if slices.ContainsFunc(queue, func(n *Node) bool { return n.Health == Up }) {
		return slices.DeleteFunc(queue, func(n *Node) bool { return n.Health != Up })
	}
	return queue
}

// agentHealth is a node's health in a turn for an agent. One that had failed before only has to run the new agent.
// An agent stops no unit, and may be the first to notice one that is not running.
func (n *Node) agentHealth() Health {
	switch {
	case n.Health == Unreachable:
		return Unreachable
	case n.Upgrading:
		return Busy
	case n.Health == Failed && (n.Turn.Ailing || len(n.Inactive) > 0):
		return Up
	}
	return n.Health
}
