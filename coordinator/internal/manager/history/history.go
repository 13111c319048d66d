// Package history turns changes of the nodes into events.
package history

import (
	"context"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/pkg/client"
)

// Manager implements manager.Manager.
type Manager struct {
	state *state.State
	last  client.Status
}

// New returns a manager that tells of changes from now on.
func New(s *state.State) *Manager { return &Manager{s, state.Read(s, status.Of)} }

// Ensure adds an event for each difference since the last time.
func (m *Manager) Ensure(ctx context.Context) (time.Duration, error) {
	_ = m.state.Rest(ctx)
	now := state.Read(m.state, status.Of)
	for _, e := range events.Between(m.last.Nodes, now.Nodes) {
		m.state.Events.Add(e)
	}
	m.last = now
	return 10 * time.Second, nil // some phases change with time alone
}

// Wake implements manager.Waker.
func (m *Manager) Wake() <-chan struct{} { return m.state.Changed(m.last.Version) }
