package rollouts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/internal/wire"
)

func sameHook(sent, wanted *wire.HookRequest) bool {
	return wanted != nil && bytes.Equal(sent.Script, wanted.Script) && sent.Timeout == wanted.Timeout
}

// hookFor returns what runs a hook, or nil when the turn has moved on.
func (m *Manager) hookFor(call rollout.HookCall) *wire.HookRequest {
	return state.Read(m.state, func(v *state.View) *wire.HookRequest {
		n := v.Roster.Node(call.Node)
		if n == nil || n.Turn != call.Turn || v.Templates.Latest[n.RoleName] == nil {
			return nil
		}
		seen := status.ForRollout(v, n, v.Desired)
		return v.HookAbout(n, seen.Role, string(call.Turn.Stage), seen.Hook(call.Turn.Stage))
	})
}

// runHook leaves the turn as it is when the answer was lost or cannot be stored, so that the hook is called again after the pause.
func (m *Manager) runHook(ctx context.Context, call rollout.HookCall, hook *wire.HookRequest) (pause time.Duration) {
	answer, failure := m.state.RunHook(ctx, call.On, hook)
	if ctx.Err() != nil {
		return 0
	}
	if errors.Is(failure, state.ErrSilent) {
		slog.Warn("a hook's answer was lost", "node", call.Node, "hook", call.Turn.Stage, "error", failure)
		return 2 * time.Second
	}
	if err := m.HookEnded(call, answer.Output, failure); err != nil {
		slog.Error("cannot record a hook's end", "node", call.Node, "error", err)
		return 10 * time.Second
	}
	return 0
}

// HookEnded moves a turn on, or stops it with a failure, unless it has changed since the hook was called.
func (m *Manager) HookEnded(call rollout.HookCall, output []string, failure error) error {
	hook := fmt.Sprintf("its %s hook", call.Turn.Stage)
	if failure != nil {
		// It is an observation, so that a hook which has failed is not run again on a full disk.
		lines := append([]string{fmt.Sprintf("%s failed on %s: %v", hook, call.On, failure)}, output...)
		m.state.Observe(func(live *state.Live) {
			if n := live.Roster.Node(call.Node); n != nil && n.Turn == call.Turn {
				n.Turn.Failure = strings.Join(lines, "\n    ")
				live.Touch(n)
			}
		})
		return m.state.Save()
	}
	return m.state.Update(func(tx *state.Tx) error {
		if n := tx.Roster.Node(call.Node); n != nil && n.Turn == call.Turn {
			n.Turn = rollout.After(n.Turn, time.Now())
			said := cmp.Or(strings.Join(output, " | "), "no output")
			tx.After(func(*state.Live) { m.state.Log(call.Node, "%s ran on %s, with exit status 0: %s", hook, call.On, said) })
		}
		return nil
	})
}
