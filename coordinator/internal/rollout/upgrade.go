package rollout

import (
	"fmt"

	"github.com/muster/muster/internal/text"
)

// OpUpgrade gives a node the cluster's agent.
const OpUpgrade Operation = "upgrade"

// No quorum is at stake, as the node's units keep running. No node gets an agent out of turn, since one is tried on few first.
var upgrade = &operation{
	name:     OpUpgrade,
	stages:   []Stage{Settle},
	due:      func(n *Node) bool { return n.Outdated },
	obstacle: agentObstacle,
	delay:    agentDelay,
	start:    giveAgent,
	health:   agentHealth,
}

func agentObstacle(n *Node) string {
	if n.responsive() {
		return ""
	}
	return fmt.Sprintf("%s cannot take the new agent yet: %s", n.Name, text.FirstLine(n.Trouble))
}

// agentDelay lets other changes go first. Failed nodes come last, as they prove little.
func agentDelay(n *Node) int {
	if n.Health == Up {
		return 1
	}
	return 2
}

func giveAgent(d *decider, n *Node) Turn {
	d.give(n, OpUpgrade)
	n.Outdated, n.Upgrading = false, true
	return Turn{FailedBefore: n.Health == Failed}
}

// upgradeInTurn gives the cluster's agent to a node whose turn could never end without it, as when a new server's image has an
// earlier one. It reports whether the node is on its way to that agent.
func upgradeInTurn(d *decider, n *Node) bool {
	if n.NeedsUpgrade != "" && n.Outdated {
		giveAgent(d, n)
	}
	return n.NeedsUpgrade != "" && n.Upgrading
}

// agentHealth asks no more of a node that had failed before than that it runs the new agent.
// An agent stops no unit, and may be the first to notice one that is not running.
func agentHealth(_ *decider, n *Node, t *Turn) Health {
	t.Failure = n.AgentFailure
	switch {
	case n.Health == Unreachable:
		return Unreachable
	case n.Upgrading:
		return Busy
	case n.Health == Failed && (t.FailedBefore || len(n.Inactive) > 0):
		return Up
	}
	return n.Health
}
