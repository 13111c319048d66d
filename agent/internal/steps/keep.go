package steps

import (
	"context"
	"sync"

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
