// Package manager runs the daemon's managers. Each package below it is one feature. It works on the state alone, and imports
// no other manager: what it needs of one is given to it by package daemon.
package manager

import (
	"context"
	"log/slog"
	"time"

	"github.com/muster/muster/internal/retry"
)

// Manager keeps one part of the cluster as it should be.
type Manager interface {
	// Ensure does what is due, and says when to look again. After an error, that is the first pause of a backoff.
	Ensure(context.Context) (again time.Duration, err error)
}

// Waker is a Manager that does not always wait that long.
type Waker interface {
	// Wake is called after each Ensure that succeeds. It returns a channel that fires when there is more to do.
	Wake() <-chan struct{}
}

// Waiter is a Manager whose Ensure leaves work running.
type Waiter interface {
	// Wait returns once that has ended, which it does with Ensure's context.
	Wait()
}

// Run calls Ensure until ctx ends. task completes "cannot", for the log.
func Run(ctx context.Context, task string, m Manager) {
	const longestBackoff = 30 * time.Minute
	if waiter, is := m.(Waiter); is {
		defer waiter.Wait()
	}
	var backoff retry.Backoff
	for ctx.Err() == nil {
		again, err := m.Ensure(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot "+task, "error", err)
			backoff.First = again
			backoff.Max = min(60*again, longestBackoff)
			_ = backoff.Wait(ctx)
			continue
		}
		backoff.Reset()
		var wake <-chan struct{}
		if waker, is := m.(Waker); is {
			wake = waker.Wake()
		}
		_ = retry.Sleep(ctx, again, wake)
	}
}
