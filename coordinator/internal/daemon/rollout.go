package daemon

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// roll carries out the rollout's decisions, until ctx ends.
func (d *Daemon) roll(ctx context.Context) {
	const longestWait = time.Second
	var hooked sync.Map // the nodes that a hook is running for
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
		for _, call := range decision.Hooks {
			if _, running := hooked.LoadOrStore(call.Node, true); !running {
				d.tasks.Go(func() {
					defer hooked.Delete(call.Node)
					d.runHook(ctx, call)
				})
			}
		}
		d.grantRestores(ctx, &restoring, decision.Restore)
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

// runHook leaves the turn as it is when the answer was lost, so that the hook is called again.
func (d *Daemon) runHook(ctx context.Context, call rollout.HookCall) {
	const grace = time.Minute
	request := d.fleet.HookRequest(call)
	if request == nil {
		return
	}
	asking, cancel := context.WithTimeout(ctx, time.Duration(request.Timeout)+grace)
	defer cancel()
	output, failure := d.fleet.Ask(asking, call.On, wire.Request{Hook: request})
	if ctx.Err() != nil {
		return
	} else if errors.Is(failure, fleet.ErrSilent) {
		slog.Warn("a hook's answer was lost", "node", call.Node, "hook", call.Turn.Stage, "error", failure)
		_ = (&retry.Backoff{First: 2 * time.Second}).Wait(ctx)
		return
	}
	if err := d.fleet.HookEnded(call, output, failure); err != nil {
		slog.Error("cannot record a hook's end", "node", call.Node, "error", err)
	}
}
