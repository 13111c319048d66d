package state

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/retry"
)

// Changed returns a channel that is closed once the Version is another than seen.
func (s *State) Changed(seen uint64) <-chan struct{} {
	return Read(s, func(v *View) chan struct{} {
		if v.Version == seen {
			return s.changed
		}
		closed := make(chan struct{})
		close(closed)
		return closed
	})
}

// Rest waits for the time to leave between two looks at all nodes. It fails only when ctx ends.
func (s *State) Rest(ctx context.Context) error {
	return retry.Sleep(ctx, api.PollInterval(Read(s, func(v *View) int { return v.Roster.Size() })), nil)
}

// Await returns once no node is awaited, or after the time in which each is either heard or found unreachable.
func (s *State) Await(ctx context.Context, awaited func(*View, *roster.Node) bool) {
	ctx, cancel := context.WithTimeout(ctx, roster.Grace+2*time.Second)
	defer cancel()
	waiting := func(v *View) bool {
		return slices.ContainsFunc(v.Roster.Nodes(), func(n *roster.Node) bool { return awaited(v, n) })
	}
	for Read(s, waiting) && s.Rest(ctx) == nil {
	}
}
