// Package port keeps the coordinator's port for nodes open. A failure does not stop the daemon, as only a running one can be
// given another address.
package port

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
)

// Gate is what the manager needs of a *gate.Gate.
type Gate interface {
	Check(*cluster.Spec) error
	Listen(*cluster.Spec) (address string, err error)
	Call(context.Context, *cluster.Spec) error
}

// Manager implements manager.Manager.
type Manager struct {
	Gate
	State *state.State

	// opening keeps an Open that has read an earlier spec from having the last word.
	opening sync.Mutex
}

// Ensure tries again while the port is closed.
func (m *Manager) Ensure(context.Context) (time.Duration, error) {
	if state.Read(m.State, func(v *state.View) bool { return v.PortError != nil }) {
		_ = m.Open() // it has told of the trouble once
	}
	return time.Second, nil
}

// Listen notes which of a spec's addresses the daemon has taken, for the user-data of its servers.
func (m *Manager) Listen(spec *cluster.Spec) error {
	address, err := m.Gate.Listen(spec)
	if err == nil {
		m.State.Listening.Store(&address)
	}
	return err
}

// Open listens for the stored spec's nodes, and records how that went. Without a cluster there is nothing to listen for.
func (m *Manager) Open() (err error) {
	m.opening.Lock()
	defer m.opening.Unlock()
	if spec := m.State.Desired(); spec.Live() {
		err = m.Listen(spec.Spec())
	}
	m.State.Observe(func(live *state.Live) {
		wasOpen := live.PortError == nil
		live.PortError = err
		switch {
		case wasOpen && err != nil:
			slog.Error("no node can connect; the daemon keeps trying", "error", err)
			m.State.Log("", "%v", err)
		case !wasOpen && err == nil:
			m.State.Log("", "the trouble with the port for nodes is over")
		default:
			return
		}
		live.Announce()
	})
	return err
}

// OpenEarlier keeps the addresses from before a move open, while some node may not have heard of it.
func (m *Manager) OpenEarlier() {
	uninformed := func(n *roster.Node) bool { return n.Wanted() && (n.SettingsUnknown() || !n.Informed()) }
	if !state.Read(m.State, func(v *state.View) bool { return slices.ContainsFunc(v.Roster.Nodes(), uninformed) }) {
		return
	}
	stored := m.State.Desired()
	for _, earlier := range stored.Earlier {
		spec := *stored.Spec()
		spec.Coordinator = earlier
		if _, err := m.Gate.Listen(&spec); err != nil {
			slog.Warn("cannot keep an earlier address open", "address", earlier.Address, "error", err)
		}
	}
}
