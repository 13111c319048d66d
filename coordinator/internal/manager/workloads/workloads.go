// Package workloads follows the running cluster for the roles' services: it keeps what their templates read up to date, says which
// roles have to wait for others, and gives out the permits for setup.
package workloads

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/wire"
)

// Manager implements manager.Manager.
type Manager struct {
	*state.Follower
	state *state.State
}

// New returns a manager. It has to come before the others, whose hooks go by what its own have worked out.
func New(s *state.State) *Manager {
	m := &Manager{state: s, Follower: state.NewFollower(s)}
	s.Hooks.SpecChanged = append(s.Hooks.SpecChanged, func(live *state.Live) { look(live) })
	s.Hooks.Readdressed = append(s.Hooks.Readdressed, func(live *state.Live, n *roster.Node) {
		unsettle(live, len(live.Templates.Reads) > 0 || (n == nil && len(live.Shared) > 0))
	})
	s.Hooks.Received = append(s.Hooks.Received, takeOffers)
	return m
}

// unsettle holds rollouts and a waiting apply back until the next look.
func unsettle(live *state.Live, mayChange bool) {
	if mayChange && active(live.View) {
		live.Workloads.Unsettled = true
		live.Announce()
	}
}

func active(v *state.View) bool { return v.Templates.HasWorkloads && !v.Restore.Unconfirmed }

// Ensure stores what has changed. It answers the first news after a quiet time at once, since nodes wait for it.
func (m *Manager) Ensure(ctx context.Context) (time.Duration, error) {
	const again = 2 * time.Second
	if err := m.Rest(ctx); err != nil {
		return again, err
	}
	var next *revision
	var permitsDue bool
	m.state.Observe(func(live *state.Live) {
		inputs := look(live)
		if live.Workloads.Unsettled {
			next = &revision{live.Desired, live.Templates, live.SettingsInUse()}
			next.spec.Inputs = inputs
		}
		permitsDue = !maps.Equal(nextSetups(live.View), live.Setups)
		m.Looked(live.View, !active(live.View))
	})
	// A value that the first node has published goes out before the permits of those that read it.
	err := m.revise(next)
	if permitsDue {
		err = errors.Join(err, m.state.Update(func(tx *state.Tx) error {
			storeSetups(tx, nextSetups(tx.View))
			return nil
		}))
	}
	return again, err
}

// look brings the view's Workloads up to date, and returns the inputs as they should be.
func look(live *state.Live) desired.Inputs {
	var now state.Workloads
	inputs := live.Desired.Inputs
	if active(live.View) {
		roles := censusOf(live.View)
		inputs = desired.Inputs{Members: membersOf(live.View, roles), Published: publishedOf(live.View, roles)}
		inputs.Shared = workload.SharedFrom(live.Desired.Spec(), live.Shared, live.Desired.Inputs.Shared)
		now.Unsettled = !reflect.DeepEqual(inputs, live.Desired.Inputs)
		now.Awaited = awaited(live.View, roles, inputs)
	}
	was := live.Workloads
	if was.Unsettled == now.Unsettled && maps.Equal(was.Awaited, now.Awaited) {
		return inputs
	}
	live.Workloads = now
	for _, l := range live.Links {
		if n := l.Node; was.Awaited[n.RoleName] != now.Awaited[n.RoleName] && n.Summary.State != wire.Ready {
			l.Refresh()
		}
	}
	live.Announce()
	return inputs
}

// revision is the stored spec with new inputs, and what it was worked out from.
type revision struct {
	spec  desired.State
	basis *desired.Templates
	inUse map[string]*wire.Assignment
}

// revise does nothing with nil. A node in service keeps its settings until its turn, as after an apply.
func (m *Manager) revise(r *revision) error {
	if r == nil {
		return nil
	}
	next, templates, err := r.spec.CompileKeeping(r.inUse, r.basis)
	if err != nil {
		return err
	}
	return m.state.Update(func(tx *state.Tx) error {
		if tx.Templates != r.basis {
			return nil // a plan was approved meanwhile, and the next look goes by that
		}
		before := tx.Desired.Inputs
		tx.Want(next, templates)
		for _, n := range tx.Roster.Nodes() {
			n.Report = roster.HideIn(n.Report, templates.Hide) // a script may have printed what it then published
		}
		tx.After(func(*state.Live) { m.logPublished(before, next.Inputs) })
		return nil
	})
}
