package rollout

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
)

// OpSettings gives a node its role's present settings.
const OpSettings Operation = "settings"

var settings = &operation{
	name:     OpSettings,
	stages:   []Stage{Settle},
	disturbs: true,
	// Settings go before a new agent, unless they need that agent.
	due:      func(n *Node) bool { return n.Behind && (!n.Outdated || n.NeedsUpgrade == "") },
	obstacle: settingsObstacle,
	// A failed or blocked node has little to lose. One with only an inactive unit may well be at work, and waits unless a quorum needs it back.
	// A managed node may have failed only because its manager is changing, and must not overtake that.
	cures: func(n *Node) bool {
		follows := n.Role != nil && n.Role.ManagedBy != "" && n.Awaited != ""
		return ((n.Health == Failed && !follows) || n.Blocked) && n.NeedsUpgrade == "" && !n.Incomplete && (n.Quorum || len(n.Inactive) == 0)
	},
	delay: func(n *Node) int {
		if n.Publisher {
			return -1
		}
		return 0
	},
	start:  giveSettings,
	health: workloadHealth,
}

func settingsObstacle(n *Node) string {
	switch {
	case n.NeedsUpgrade != "":
		return fmt.Sprintf("%s cannot take its new settings: %s", n.Name, n.NeedsUpgrade)
	case n.Awaited != "":
		return fmt.Sprintf("%s takes its new settings after a wait for %s", n.Name, n.Awaited)
	case !n.responsive():
		return fmt.Sprintf("%s cannot take its new settings yet: %s", n.Name, text.FirstLine(n.Trouble))
	}
	return ""
}

func giveSettings(d *decider, n *Node) Turn {
	d.give(n, OpSettings)
	n.Behind = false
	return Turn{Inactive: strings.Join(n.Inactive, " ")}
}

// workloadHealth is the health test of a turn that may restart the node's units. It also gives the node whatever else it needs
// to become ready: an agent, later settings, or leave to put back its drift.
func workloadHealth(d *decider, n *Node, t *Turn) Health {
	health := n.Health
	switch {
	case upgradeInTurn(d, n):
		health = agentHealth(d, n, t)
	case n.onlyInactive(strings.Fields(t.Inactive)):
		health = Up
	case n.Behind && (health == Failed || n.Blocked) && n.NeedsUpgrade == "" && !n.Incomplete:
		// It looked ready when a later change was approved, and that change may be its cure.
		giveSettings(d, n)
		health = Busy
	}
	switch {
	case t.Failure == "" && restoreInTurn(d, n, t):
		return Busy
	case t.FailedBefore && health == Failed && !n.Behind:
		return Up
	}
	return health
}
