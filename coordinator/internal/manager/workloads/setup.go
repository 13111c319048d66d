package workloads

import (
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/setup"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// setupRole returns a role with each of its servers, also those that are on their way out.
func setupRole(v *state.View, role *cluster.Role) setup.Role {
	seen := state.SetupRole(role)
	for _, n := range v.Roster.Nodes() {
		if n.RoleName != role.Name || n.Foreign() {
			continue
		}
		node := setup.Node{Identity: n.Identity(), Setup: n.Report.Setup, Enrolled: n.MayBeEnrolled(), Connected: v.Links[n.Name].Greeted()}
		order := v.Order(n)
		node.Going = !n.Wanted() && order == nil
		if order != nil && n.Server.State == provider.Faulty && !node.Connected { // it will never say more, and its turn may wait for the answer
			node.Enrolled = false
		}
		if n.Wanted() {
			scripts := n.Template.Shared().Service().Setup
			node.Eligible = scripts.IsSet() && scripts.First.IsSet() == seen.HasFirst
		}
		if node.Outcome != wire.Succeeded {
			phase := status.OfNode(v, n).Phase
			node.Down = phase == client.Failed || n.Unreachable
		}
		seen.Nodes = append(seen.Nodes, node)
	}
	return seen
}

// nextSetups returns the records as they should be. That of a role which has left the file stays, for the cluster's life.
func nextSetups(v *state.View) map[string]setup.Record {
	if !active(v) {
		return v.Setups
	}
	next := maps.Clone(v.Setups)
	for i := range v.Desired.Spec().Roles {
		role := &v.Desired.Spec().Roles[i]
		if !role.Setup.IsSet() {
			continue
		}
		next = with(next, role.Name, v.Setups[role.Name].Next(setupRole(v, role), rand.Uint64()|1))
	}
	return next
}

// storeSetups tells the nodes only once the records are on disk.
func storeSetups(tx *state.Tx, next map[string]setup.Record) {
	before := tx.Setups
	tx.Setups = next
	tx.After(func(live *state.Live) {
		for role, record := range next {
			node := record.Holder.Node
			if record.Open.Part == wire.SetupOthers { // the permit has moved on, and the news is of the last holder
				node = before[role].Holder.Node
			}
			if news := newsOf(role, before[role], record); news != "" {
				live.Log(node, "%s", news)
			}
		}
		for _, l := range live.Links {
			if n := l.Node; n.Report.Setup.Asks && before[n.RoleName] != next[n.RoleName] {
				l.Refresh()
			}
		}
	})
}

func newsOf(role string, before, now setup.Record) string {
	switch {
	case now.Done && !before.Done:
		return "role " + role + " is set up"
	case now.Doubt != "" && before.Doubt == "":
		return now.Question(role)
	case now.Open.Part == wire.SetupFirst && now.Open != before.Open:
		return "runs setup.first for role " + role
	}
	return ""
}

// Declare takes the operator's word that a role's setup.first has succeeded, or is to run again.
func (m *Manager) Declare(name string, done bool) (outcome string, err error) {
	err = m.state.Update(func(tx *state.Tx) error {
		if !tx.Desired.Live() {
			return state.ErrNoCluster
		}
		role, err := desired.FindRole(tx.Desired.Spec(), name)
		switch {
		case err != nil:
			return err
		case tx.Restore.Unconfirmed:
			return state.ErrRestored
		case !role.Setup.First.IsSet():
			return api.WithKind(client.ErrInvalid, fmt.Errorf("role %s has no setup.first", role.Name))
		}
		record, err := tx.Setups[role.Name].Declared(setupRole(tx.View, role), done)
		if err != nil {
			return api.WithKind(client.ErrConflict, fmt.Errorf("setup.first of role %s stays as it is: %w", role.Name, err))
		}
		storeSetups(tx, with(maps.Clone(tx.Setups), role.Name, record))
		outcome = "The setup.first of role " + role.Name + " will run once more."
		if done {
			outcome = "The setup.first of role " + role.Name + " counts as done, and never runs again."
		}
		return nil
	})
	return outcome, err
}
