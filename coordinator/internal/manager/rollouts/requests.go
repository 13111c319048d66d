package rollouts

import (
	"context"
	"log/slog"
	"time"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// requestKey allows one call about each node at a time, and one request for each of its effects.
type requestKey struct {
	node   string
	effect rollout.Operation
}

// request is one that has been sent to a node.
type request struct {
	// call is set for the work of a stage, and hook too if that is a script.
	call   rollout.Call
	hook   *wire.HookRequest
	cancel context.CancelFunc
	done   chan struct{}
}

// send starts the hooks and requests that are due and not running. It cancels a call whose turn has moved on, or whose hook has changed.
func (m *Manager) send(ctx context.Context, d rollout.Decision) {
	for key, r := range m.requests {
		select {
		case <-r.done:
		default:
			if m.stillDue(r) {
				continue
			}
		}
		r.cancel()
		<-r.done
		delete(m.requests, key)
	}
	for _, call := range d.Calls {
		key := requestKey{node: call.Node}
		if m.requests[key] != nil {
			continue
		}
		if call.On == "" {
			m.start(ctx, key, &request{call: call}, func(ctx context.Context) time.Duration { return m.runOnServer(ctx, call) })
		} else if hook := m.hookFor(call); hook != nil {
			m.start(ctx, key, &request{call: call, hook: hook}, func(ctx context.Context) time.Duration { return m.runHook(ctx, call, hook) })
		}
	}
	for _, e := range d.Effects {
		key, asked := requestKey{e.Node, e.What}, effects[e.What].request
		if asked != nil && m.requests[key] == nil {
			m.start(ctx, key, &request{}, func(ctx context.Context) time.Duration { return m.ask(ctx, e, *asked) })
		}
	}
}

func (m *Manager) stillDue(r *request) bool {
	if r.hook != nil {
		return sameHook(r.hook, m.hookFor(r.call))
	}
	return r.call.Node == "" || state.Read(m.state, func(v *state.View) bool {
		n := v.Roster.Node(r.call.Node)
		return n != nil && n.Turn == r.call.Turn
	})
}

// start calls run, which returns the pause before the same request may be sent again.
func (m *Manager) start(ctx context.Context, key requestKey, r *request, run func(context.Context) time.Duration) {
	ctx, r.cancel = context.WithCancel(ctx)
	r.done = make(chan struct{})
	m.requests[key] = r
	m.running.Go(func() {
		defer close(r.done)
		pause := run(ctx)
		_ = (&retry.Backoff{First: pause, Max: pause}).Wait(ctx)
	})
}

func (m *Manager) ask(ctx context.Context, e rollout.Effect, request wire.Request) (pause time.Duration) {
	asking, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := m.state.Ask(asking, e.Node, request); err != nil && ctx.Err() == nil {
		slog.Warn("cannot give a node its turn", "node", e.Node, "operation", e.What, "error", err)
	}
	return 2 * time.Second
}
