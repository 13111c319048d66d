package daemon

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// hookRun is a rollout's hook that has been sent to a node.
type hookRun struct {
	call    rollout.HookCall
	request *wire.HookRequest
	cancel  context.CancelFunc
	done    chan struct{}
}

// hookRuns has at most one run about each node, by its name. It belongs to the rollout's goroutine.
type hookRuns map[string]hookRun

// endStaleHooks forgets the runs that have ended, and cancels those whose turn has moved on or whose hook has changed.
func (d *Daemon) endStaleHooks(runs hookRuns) {
	for node, run := range runs {
		select {
		case <-run.done:
		default:
			if sameHook(run.request, d.fleet.HookRequest(run.call)) {
				continue
			}
		}
		run.cancel()
		<-run.done
		delete(runs, node)
	}
}

func sameHook(sent, wanted *wire.HookRequest) bool {
	return wanted != nil && bytes.Equal(sent.Script, wanted.Script) && sent.Timeout == wanted.Timeout
}

// startHooks sends each hook that is due, unless it is running.
func (d *Daemon) startHooks(ctx context.Context, runs hookRuns, due []rollout.HookCall) {
	for _, call := range due {
		if _, running := runs[call.Node]; running {
			continue
		}
		request := d.fleet.HookRequest(call)
		if request == nil {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		run := hookRun{call: call, request: request, cancel: cancel, done: make(chan struct{})}
		runs[call.Node] = run
		d.tasks.Go(func() {
			defer close(run.done)
			d.runHook(ctx, call, request)
		})
	}
}

// runHook leaves the turn as it is when the answer was lost, so that the hook is called again.
func (d *Daemon) runHook(ctx context.Context, call rollout.HookCall, request *wire.HookRequest) {
	const grace = time.Minute
	asking, cancel := context.WithTimeout(ctx, time.Duration(request.Timeout)+grace)
	defer cancel()
	output, failure := d.fleet.Ask(asking, call.On, wire.Request{Hook: request})
	if ctx.Err() != nil {
		return
	} else if errors.Is(failure, fleet.ErrSilent) {
		slog.Warn("a hook's answer was lost", "node", call.Node, "hook", call.Turn.Stage, "error", failure)
		pause := retry.Backoff{First: 2 * time.Second, Max: 2 * time.Second}
		_ = pause.Wait(ctx)
		return
	}
	if err := d.fleet.HookEnded(call, output, failure); err != nil {
		slog.Error("cannot record a hook's end", "node", call.Node, "error", err)
		pause := retry.Backoff{First: 10 * time.Second, Max: 10 * time.Second} // the hook is called again
		_ = pause.Wait(ctx)
	}
}
