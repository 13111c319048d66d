package roster

import (
	"fmt"
	"strings"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// RunsEarlierLevel reports whether the node has said that its agent knows less than this daemon.
func (n *Node) RunsEarlierLevel() bool {
	return n.Report.AgentVersion != "" && n.Report.Levels.Agent < wire.Level
}

// Beyond names what a wanted node's agent could not carry out if the node went on to this template.
func (n *Node) Beyond(next *desired.Template) []string {
	if !n.Wanted() || !n.RunsEarlierLevel() {
		return nil
	}
	return next.BeyondAfter(n.Template, n.Report.Levels.Agent)
}

// StaysOn reports whether a node keeps its present settings until its turn. The bootstrap node waits only for a newer agent.
func (n *Node) StaysOn(present *desired.Template) bool {
	if n.Kind == setting.Bootstrap && n.MayHaveServed() && !n.Turn.Open() {
		return len(n.Latest.BeyondAfter(present, n.Report.Levels.Agent)) > 0
	}
	return n.InService()
}

// NeedsUpgrade says why the node cannot run on its role's settings with the agent that it has, or nothing.
func (n *Node) NeedsUpgrade() string { return n.needsUpgradeFor(n.Beyond(n.Latest)) }

func (n *Node) needsUpgradeFor(settings []string) string {
	if len(settings) == 0 {
		return ""
	}
	return fmt.Sprintf("its agent %s is too old for %s: run muster upgrade", n.Report.AgentVersion, strings.Join(settings, " and "))
}

// dropped says which of the settings that the node was sent its agent does not know, or nothing.
func (n *Node) dropped() string {
	if n.Astray() {
		return ""
	}
	return n.needsUpgradeFor(n.Beyond(n.Template))
}

// holdsWhole reports whether the agent that stored the node's assignment knew all of it.
func (n *Node) holdsWhole() bool {
	return n.Astray() || len(n.Template.Beyond(n.Report.Levels.Assignment)) == 0
}
