// Package restore brings a state that comes from a backup up to date with the cloud and the nodes, until an apply confirms it.
package restore

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/setup"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
)

// Manager implements manager.Manager.
type Manager struct {
	state   *state.State
	cloud   *cloud.Cloud
	started time.Time
	// done means that Ensure has read the cloud. Each plan does so again.
	done bool
}

// New returns a manager that listens to what the nodes say of themselves.
func New(s *state.State, c *cloud.Cloud) *Manager {
	s.Hooks.Received = append(s.Hooks.Received, catchUp)
	return &Manager{state: s, cloud: c, started: time.Now()}
}

// Ensure reads the cloud once. No node is let in before that.
func (m *Manager) Ensure(ctx context.Context) (time.Duration, error) {
	const retry, never = 5 * time.Second, 24 * time.Hour
	spec := m.state.Desired()
	if m.done || spec.Bundle == nil || !m.state.Restored() {
		return never, nil
	}
	slog.Warn("the state comes from a backup: nothing is changed until muster apply")
	view, err := m.cloud.Look(ctx, spec, provider.Scope{})
	if err != nil {
		return retry, fmt.Errorf("no node is let in meanwhile: %w", err)
	}
	m.state.Observe(func(live *state.Live) {
		if m.recognise(live, view) {
			cloud.Record(live, view, live.Roster.Nodes()...)
		}
	})
	m.done = true
	_ = m.state.Save() // the state tries again, and reports failures
	return never, nil
}

// recogniseAndSave is for a plan's surveys.
func (m *Manager) recogniseAndSave(survey provider.Survey) error {
	m.state.Observe(func(live *state.Live) { m.recognise(live, survey) })
	return m.state.Save()
}

// recognise brings the roster up to date with the servers that carry the cluster's mark, and reports true, if it is still restored.
// It is an observation, so that nodes are let in on a full disk too.
func (m *Manager) recognise(live *state.Live, survey provider.Survey) bool {
	if !live.Restore.Unconfirmed {
		return false
	}
	_, existing := survey.Resources()
	for _, resource := range slices.Backward(existing) {
		live.Know(resource.Key, resource.ID) // so that a later list cannot leave it out
	}
	live.Change(func(tx *state.Tx) {
		m.matchServers(tx, survey)
		if !tx.CloudRead { // no node was let in so far, so silence has meant nothing
			for _, n := range tx.Roster.Nodes() {
				n.RestartGrace(time.Now())
			}
		}
		tx.CloudRead = true
		tx.Want(tx.Desired, tx.Templates)
		inferRoles(tx, tx.Desired)
	})
	return true
}

func (m *Manager) matchServers(tx *state.Tx, survey provider.Survey) {
	_, existing := survey.Resources()
	for _, r := range existing {
		server := survey.Server(r.Name)
		if r.Kind != plan.Server || r.ID != server.ServerID {
			continue
		}
		if tx.Roster.Recognise(wire.Identity{Node: r.Name, Generation: r.Generation}, server, time.Now()) {
			m.state.Log(r.Name, "its server %s, of generation %d, is newer than the backup", r.ID, r.Generation)
		}
	}
	for _, n := range tx.Roster.Nodes() {
		switch server := survey.Server(n.Name); {
		case n.Spent || n.Adopted:
		case server.ServerID == "":
			m.state.Log(n.Name, "its server has gone since the backup, so it stays out")
			n.Remove()
		case n.Server.ServerID == "": // the backup was taken while the cloud made it
			n.SetServer(server, time.Now())
		}
	}
}

// inferRoles gives each server that is newer than the backup the role that a spec would give its name, if it has none yet.
func inferRoles(tx *state.Tx, spec desired.State) {
	seats := sync.OnceValue(spec.PossibleNodes)
	for _, n := range tx.Roster.Nodes() {
		if n.RoleName != "" {
			continue
		}
		if seat, named := seats()[n.Name]; named {
			n.TakeSeat(seat)
		}
	}
}

// Confirm makes the roster follow the first spec that is approved after a restore.
func (m *Manager) Confirm(tx *state.Tx, next desired.State, templates *desired.Templates) {
	vanished, standing := tx.VanishedMembers(), tx.StandingQuorums()
	tx.Setups = doubtSetups(tx.View, next)
	tx.Restore = store.Restore{Taken: tx.Restore.Taken, Floor: tx.Restore.Floor}
	tx.Want(next, templates)
	for _, n := range tx.Roster.Nodes() {
		if n.UnheardSinceRestore() { // it may call an address that only this spec has the daemon listen on
			n.RestartGrace(time.Now())
		}
		// The quorum waits for the members that this plan makes, and for those whose servers have yet to enrol. One with an order
		// to join counts from its turn on. An adopted server has no mark, so nothing shows whether it has joined.
		order := tx.Order(n)
		joins := order != nil && order.Action == rollout.Add
		if n.Wanted() && n.Traits().Quorum && n.PublicKey == nil && (standing[n.QuorumName()] || n.Adopted) && !joins {
			n.Joined = true
			n.Vanished = vanished[n.Name]
		}
	}
}

// doubtSetups returns the records of setup for the first spec after a restore. A node that is set up will lift its role's doubt.
func doubtSetups(v *state.View, next desired.State) map[string]setup.Record {
	if !next.Live() {
		return nil
	}
	records := map[string]setup.Record{}
	for role, record := range v.Setups {
		records[role] = record.AfterRestore()
	}
	for _, role := range next.Spec().Roles {
		if role.Setup.First.IsSet() {
			records[role.Name] = v.Setups[role.Name].AfterRestore()
		}
	}
	return records
}
