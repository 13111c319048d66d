package state

import (
	"context"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/retry"
)

// Follower wakes a manager at each change of the state or, while the spec has no use for that manager, only at a new spec.
// Its methods belong to the manager's own goroutine.
type Follower struct {
	state       *State
	specChanged bell.Bell

	// The manager's last look went by the Version seen, and found it idle or not. The next may come once it is rested.
	seen   uint64
	idle   bool
	rested time.Time
}

// NewFollower has to be called before Start.
func NewFollower(s *State) *Follower {
	f := &Follower{state: s, specChanged: bell.New()}
	s.Hooks.SpecChanged = append(s.Hooks.SpecChanged, func(*Live) { f.specChanged.Ring() })
	return f
}

// Looked notes that the manager has looked at v, and whether the spec has no use for it.
func (f *Follower) Looked(v *View, idle bool) {
	f.seen, f.idle = v.Version, idle
	f.rested = time.Now().Add(RestAfterLook(v.Roster.Size()))
}

// Rest waits until the next look may come.
func (f *Follower) Rest(ctx context.Context) error {
	return retry.Sleep(ctx, time.Until(f.rested), nil)
}

// Wake implements manager.Waker.
func (f *Follower) Wake() <-chan struct{} {
	if f.idle {
		return f.specChanged
	}
	return f.state.Changed(f.seen)
}

// RestAfterLook grows with the nodes that a manager looks at, which keeps its share of a core constant.
func RestAfterLook(nodes int) time.Duration {
	return api.PollInterval(nodes) - api.PollInterval(0)
}
