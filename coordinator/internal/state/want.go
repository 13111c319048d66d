package state

import (
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// Want makes the roster follow a spec. A node in service stays on the settings that it has, until its turn in a rollout.
func (tx *Tx) Want(spec desired.State, templates *desired.Templates) {
	tx.Desired = spec
	tx.Templates = templates
	tx.Roster.Want(slices.DeleteFunc(spec.Nodes(), tx.WentSinceBackup), templates.Latest, time.Now())
	for _, n := range tx.Roster.Nodes() {
		redirectUpgrade(n, spec.Agent)
		n.Floor = tx.Restore.Floor
		var former *desired.Template
		if n.Behind() {
			former = templates.Former(n.RoleName, n.Settings)
		}
		switch {
		case n.SettingsUnknown() && n.Wanted() && !tx.NeedsNoTurn(n):
		case former != nil && waitsForTurn(n, former):
			n.Follow(former)
		case n.Wanted():
			n.Follow(n.Latest)
		case n.Adopted: // there is no server to wait for
			n.Remove()
		}
		n.TakeAddresses()
	}
	tx.After(func(live *Live) {
		if spec.Bundle != nil {
			live.state.certificateLifetime.Store(int64(spec.Spec().Coordinator.CertificateLifetime))
		}
		for _, hook := range live.state.Hooks.SpecChanged {
			hook(live)
		}
	})
}

// redirectUpgrade calls off a node's upgrade to any agent but the wanted one. A node in its turn gets that at once.
func redirectUpgrade(n *roster.Node, wanted *wire.Agent) {
	if n.Turn.Operation == rollout.OpUpgrade {
		n.Agent = wanted
	} else if n.Upgrading() && n.Agent.ID() != wanted.ID() {
		n.Agent = nil
	}
}

// waitsForTurn reports whether a node keeps its present settings for now. One that serves configs waits only for a newer agent.
func waitsForTurn(n *roster.Node, present *desired.Template) bool {
	if n.Traits().ServesConfigs && n.MayHaveServed() && !n.Turn.Open() {
		return len(n.Latest.BeyondAfter(present, n.Report.Levels.Agent)) > 0
	}
	return n.InService()
}

// NeedsNoTurn reports whether a node that is behind its role's settings can take them at once: it kept others only because
// it had not been heard, or its settings were unknown and it has these already, or has nothing to lose.
func (v *View) NeedsNoTurn(n *roster.Node) bool {
	switch {
	case v.Restore.Unconfirmed || !n.Behind() || !v.Links[n.Name].Greeted():
		return false
	case n.SettingsUnknown():
		return !v.Links[n.Name].Differs(n.Latest, n.Index) || (n.Reported() && !n.InService())
	}
	return !n.MayHaveServed()
}
