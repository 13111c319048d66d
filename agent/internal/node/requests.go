package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/uplink"
	"github.com/muster/muster/internal/wire"
)

// answer carries out a request beside the uplink, and queues the reply. err is what openStream has said to it.
func (s *session) answer(ctx context.Context, request wire.Request, err error) {
	reply := wire.Reply{ID: request.ID}
	switch {
	case err != nil:
	case request.Exec != nil, request.Follow != nil, request.Next != 0, request.Cancel != 0:
		reply.Chunk, err = s.nextChunk(ctx, cmp.Or(request.Next, request.Cancel, request.ID), request.Cancel != 0)
	case s.config.Adopted && !request.Allowed && (request.Hook != nil || request.Reboot != nil):
		err = errors.New("an adopted server runs no hook, and is never rebooted")
	case request.Hook != nil:
		var result hook.Result
		result, err = s.runHook(ctx, request.Hook)
		reply.Output, reply.Invitation = result.Output, result.Invitation
	default:
		reply.Output, err = s.carryOut(ctx, request)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	s.locked(func() { s.replies = append(s.replies, reply) })
	s.send.Ring()
}

func (n *node) carryOut(ctx context.Context, request wire.Request) ([]string, error) {
	if request.Clock {
		return []string{time.Now().Format(time.RFC3339Nano)}, nil
	}
	if request.Ping != nil {
		answered, err := n.gossip.Ping(*request.Ping)
		if !answered {
			return nil, err
		}
		return []string{wire.Pong}, nil
	}
	if request.Restore {
		return nil, n.runner.GiveTurn(ctx)
	}
	if request.Try != "" {
		if err := n.dialer.Try(ctx, request.Try); err != nil {
			_, trouble := uplink.Explain(request.Try, err)
			return []string{trouble}, nil
		}
		return []string{wire.Pong}, nil
	}
	if request.Reboot != nil {
		return n.answerReboot(ctx, *request.Reboot)
	}
	if request.Logs != nil {
		return journal.Read(ctx, n.host, *request.Logs)
	}
	return nil, errors.New("its agent is too old for this request: upgrade it")
}

func (n *node) runHook(ctx context.Context, h *wire.HookRequest) (hook.Result, error) {
	script := hook.Script{Text: h.Script, Env: h.Env, Members: n.hosts.Table(), Timeout: time.Duration(h.Timeout)}
	if h.Name == wire.InviteHook {
		script.Invitation, script.KeepInvitation = []byte{}, true
	}
	if h.Once.ID != 0 {
		return n.once.Run(ctx, h.Once, func() (hook.Result, error) { return hook.Run(n.life, n.host, script) })
	}
	result, err := hook.Run(ctx, n.host, script)
	if errors.Is(err, hook.ErrNotRun) {
		return hook.Result{Output: []string{"skipped: " + err.Error()}}, nil
	}
	return result, err
}
