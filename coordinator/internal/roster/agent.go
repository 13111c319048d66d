package roster

import (
	"fmt"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/internal/wire"
)

// Runs reports whether the node says that it runs this release, and not merely on trial.
func (r *Reports) Runs(release *wire.Agent) bool {
	return release.Has(r.Report.AgentSHA256) && r.Report.Upgrade.Release != release.ID()
}

// Upgrading reports whether the node has been told to run an agent, and does not.
func (n *Node) Upgrading() bool { return n.Agent != nil && !n.Runs(n.Agent) }

// UpgradeFailure says why the node's present attempt at its agent failed, or nothing.
func (n *Node) UpgradeFailure() string {
	u := n.Report.Upgrade
	if u.Failure == "" || n.Agent == nil || u.Release != n.Agent.ID() || u.Retries != n.Retries {
		return ""
	}
	return fmt.Sprintf("the upgrade to agent %s failed, and the node is still on %s: %s", n.Agent.Version, n.Report.AgentVersion, u.Failure)
}

// RunsEarlierLevel reports whether the node has said that its agent knows less than this daemon.
func (r *Reports) RunsEarlierLevel() bool {
	return r.Report.AgentVersion != "" && r.Report.Levels.Agent < wire.Level
}

// Beyond names what a wanted node's agent could not carry out if the node went on to this template.
func (n *Node) Beyond(next *desired.Template) []string {
	if !n.Wanted() || !n.RunsEarlierLevel() {
		return nil
	}
	return next.BeyondAfter(n.Template, n.Report.Levels.Agent)
}
