package roster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// trialPatience is how long a node may be silent for the trial of an agent that hangs, and the return of the old one.
const trialPatience = wire.TrialLimit + 30*time.Second

// Runs reports whether the node says that it runs this release, and not merely on trial.
func (n *Node) Runs(release *wire.Agent) bool {
	return release.Has(n.Report.AgentSHA256) && n.Report.Upgrade.Release != release.ID()
}

// Outdated reports whether the node waits for a turn to get the cluster's agent, which is nil before the first upgrade.
func (n *Node) Outdated(wanted *wire.Agent) bool {
	if wanted == nil || !n.Wanted() || n.Report.AgentVersion == "" {
		return false
	} else if n.Agent == nil {
		return !n.Runs(wanted)
	}
	return n.Agent.ID() != wanted.ID()
}

// Upgrading reports whether the node has been told to run an agent, and does not.
func (n *Node) Upgrading() bool { return n.Agent != nil && !n.Runs(n.Agent) }

// Redirect calls off the node's upgrade to any agent but the wanted one. A node in its turn gets that at once.
func (n *Node) Redirect(wanted *wire.Agent) {
	if n.Turn.Operation == rollout.OpUpgrade {
		n.Agent = wanted
	} else if n.Upgrading() && n.Agent.ID() != wanted.ID() {
		n.Agent = nil
	}
}

// UpgradeFailure says why the node's present attempt at its agent failed, or nothing.
func (n *Node) UpgradeFailure() string {
	u := n.Report.Upgrade
	if u.Failure == "" || n.Agent == nil || u.Release != n.Agent.ID() || u.Retries != n.Retries {
		return ""
	}
	return fmt.Sprintf("the upgrade to agent %s failed, and the node is still on %s: %s", n.Agent.Version, n.Report.AgentVersion, u.Failure)
}

// onTrial reports whether a trial may be why the node is silent.
func (n *Node) onTrial(now time.Time) bool {
	return n.Turn.Operation == rollout.OpUpgrade && n.UpgradeFailure() == "" && (n.Silent.IsZero() || now.Sub(n.Silent) < trialPatience)
}

// AgentReason says what there is to say about the node's agent, or nothing.
func (n *Node) AgentReason(wanted *wire.Agent, now time.Time) string {
	switch {
	case n.Refusal != nil && n.Refusal.Cause == wire.CauseProtocol && !n.Connected:
		return n.Refusal.Message
	case n.Unreachable && !n.onTrial(now):
	case n.Upgrading():
		return cmp.Or(n.UpgradeFailure(), fmt.Sprintf("upgrading to agent %s: %s", n.Agent.Version, cmp.Or(n.Report.Upgrade.Doing, "starting")))
	case n.Outdated(wanted) && n.Summary.State == wire.Ready:
		return "waits its turn for agent " + wanted.Version
	}
	return ""
}

// NoteOffer records that user-data for the node's present token names a release.
func (n *Node) NoteOffer(id string) {
	if !slices.Contains(n.Offered, id) {
		n.Offered = append(slices.Clone(n.Offered), id)
	}
}

// Needs reports whether the node runs a release, is to run it, or may yet install it.
func (n *Node) Needs(release *wire.Agent, id string) bool {
	if n.UnheardSinceRestore() {
		return true
	}
	if !n.Spent && !n.Adopted && n.PublicKey == nil {
		return n.Offered == nil || slices.Contains(n.Offered, id) // with no record, it may be any
	}
	return release.Has(n.Report.AgentSHA256) || n.Agent.ID() == id
}

func cleanUpgrade(u wire.Upgrade) wire.Upgrade {
	return wire.Upgrade{Release: text.Line(u.Release, maxName), Retries: u.Retries, Doing: text.Line(u.Doing, maxName),
		Failure: text.Line(u.Failure, maxMessage), Log: cleanLog(u.Log)}
}
