package daemon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/retry"
)

// roll carries out the rollout's decisions, until ctx ends.
func (d *Daemon) roll(ctx context.Context) {
	const longestWait = time.Second
	hooks := hookRuns{}
	var restoring sync.Map
	backoff := retry.Backoff{First: time.Second, Max: time.Minute}
	for d.fleet.Rest(ctx) == nil {
		changed := d.fleet.Changed()
		decision, err := d.decide()
		if err != nil {
			slog.Error("cannot record the rollout's progress", "error", err)
			_ = backoff.Wait(ctx)
			continue
		}
		backoff.Reset()
		d.endStaleHooks(hooks)
		d.startHooks(ctx, hooks, decision.Hooks)
		d.grantRestores(ctx, &restoring, decision.Given(rollout.OpRestoreDrift))
		_ = retry.Sleep(ctx, longestWait, changed)
	}
}

func (d *Daemon) decide() (rollout.Decision, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	decision, err := d.fleet.Roll()
	if decision.WakeCloud && d.life.Err() == nil {
		d.startRun(nil)
	}
	return decision, err
}
