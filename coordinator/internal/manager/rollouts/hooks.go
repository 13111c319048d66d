package rollouts

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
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
func (m *Manager) hookFor(call rollout.Call) *wire.HookRequest {
	return state.Read(m.state, func(v *state.View) *wire.HookRequest {
		n := v.Roster.Node(call.Node)
		if n == nil || n.Turn != call.Turn || v.Templates.Latest[n.RoleName] == nil {
			return nil
		}
		seen := status.ForRollout(v, n, v.Desired)
		hook := v.HookAbout(n, seen.Role, string(call.Turn.Stage), seen.Hook(call.Turn.Stage))
		if call.Turn.Stage == rollout.Run && n.Request != nil {
			hook.Once = n.Request.Once
		}
		return hook
	})
}

// runHook leaves the turn as it is when the answer was lost or cannot be stored, so that the hook is called again after the pause.
func (m *Manager) runHook(ctx context.Context, call rollout.Call, hook *wire.HookRequest) (pause time.Duration) {
	answer, failure := m.state.RunHook(ctx, call.On, hook)
	if ctx.Err() != nil {
		return 0
	}
	if errors.Is(failure, state.ErrSilent) {
		slog.Warn("a hook's answer was lost", "node", call.Node, "hook", call.Turn.Stage, "error", failure)
		return 2 * time.Second
	}
	return m.end(call, answer.Output, failure)
}
