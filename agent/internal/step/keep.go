package step

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/internal/wire"
)

// keepers are the running calls of Keep. They belong to the goroutine of Run.
type keepers struct {
	assignment *wire.Assignment // nil while none runs
	cancel     context.CancelFunc
	running    sync.WaitGroup
}

// stop returns once they have ended, so that none overlaps a step.
func (k *keepers) stop() {
	if k.assignment != nil {
		k.cancel()
		k.running.Wait()
		k.assignment = nil
	}
}

// GiveTurn hands a turn to the Keep that waits for one.
func (r *Runner) GiveTurn(ctx context.Context) error {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case r.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errors.New("it is at work, or has nothing to restore")
	}
}

// keep has each Keep run for the newest assignment if every step is done, and none otherwise.
func (r *Runner) keep(ctx context.Context, k *keepers) {
	r.mu.Lock()
	current := r.next() == nil && r.input.Assignment == k.assignment
	r.mu.Unlock()
	if current {
		return
	}
	k.stop()

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next() != nil || r.input.Assignment == nil {
		return
	}
	k.assignment = r.input.Assignment
	ctx, k.cancel = context.WithCancel(ctx)
	for _, e := range r.entries {
		if e.Keep == nil || !e.done() {
			continue
		}
		in := e.input
		in.Turn = r.turn
		k.running.Go(func() {
			e.Keep(ctx, in, r.trouble, func(drift *wire.Drift) {
				r.mu.Lock()
				defer r.mu.Unlock()
				if ctx.Err() == nil && e.done() {
					e.drift = drift
					r.changed()
				}
			})
		})
	}
}
