package state

import "github.com/muster/muster/internal/bell"

// Follower wakes a manager at each change of the state or, while the spec has no use for that manager, only at a new spec.
type Follower struct {
	// The manager's last look went by the Version Seen, and found it Idle or not. Both belong to its own goroutine.
	Seen uint64
	Idle bool

	state       *State
	specChanged bell.Bell
}

// NewFollower has to be called before Start.
func NewFollower(s *State) *Follower {
	f := &Follower{state: s, specChanged: bell.New()}
	s.Hooks.SpecChanged = append(s.Hooks.SpecChanged, func(*Live) { f.specChanged.Ring() })
	return f
}

// Wake implements manager.Waker.
func (f *Follower) Wake() <-chan struct{} {
	if f.Idle {
		return f.specChanged
	}
	return f.state.Changed(f.Seen)
}
