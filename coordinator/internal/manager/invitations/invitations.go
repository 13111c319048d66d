// Package invitations runs setup.invite on a node that is set up, and hands what that writes to the node that is about to join.
//
// Nothing here is stored. A node asks for an invitation until it has one, so one that is lost is made again.
package invitations

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// lostPause comes after an answer that was lost, before another node is asked.
const lostPause = 2 * time.Second

// Manager implements manager.Manager.
type Manager struct {
	*state.Follower
	state   *state.State
	running sync.WaitGroup
	// inviters has, for each node whose invitation is being made, the node that makes it. The state's lock guards it.
	inviters map[string]string
}

// New returns a manager that sleeps until a spec has a use for it.
func New(s *state.State) *Manager {
	return &Manager{state: s, Follower: state.NewFollower(s), inviters: map[string]string{}}
}

// Wait implements manager.Waiter.
func (m *Manager) Wait() { m.running.Wait() }

// Ensure starts the invitations that are due.
func (m *Manager) Ensure(ctx context.Context) (time.Duration, error) {
	const again = 10 * time.Second
	if err := m.Rest(ctx); err != nil {
		return again, err
	}
	m.state.View(func(v *state.View) {
		idle := !v.Desired.Live() || !slices.ContainsFunc(v.Desired.Spec().Roles, func(r cluster.Role) bool { return r.Setup.Invite.IsSet() })
		m.Looked(v, idle)
		if !idle && !v.Restore.Unconfirmed {
			m.startDue(ctx, v)
		}
	})
	return again, nil
}

func (m *Manager) startDue(ctx context.Context, v *state.View) {
	able := sync.OnceValue(func() map[string][]string { return ableInviters(v) })
	for _, n := range v.Roster.Nodes() {
		l := v.Links[n.Name]
		// An invitation may expire, so it is not made while the node has anything else to wait for.
		if l == nil || m.inviters[n.Name] != "" || !v.Uninvited(l) || !n.Role.Setup.Invite.IsSet() || len(n.Template.Shared().Service().Deferred) > 0 {
			continue
		}
		inviter := leastBusy(able()[n.Role.Manager()], m.inviters)
		if inviter == "" {
			continue
		}
		m.inviters[n.Name] = inviter
		id, hook := n.Report.Setup.Invitation, v.HookAbout(n, n.Role, wire.InviteHook, n.Role.Setup.Invite)
		m.running.Go(func() { m.invite(ctx, l, id, inviter, hook) })
	}
}

// invite lets the script end even if the node goes meanwhile, since to cancel it would end all else that the inviter runs.
func (m *Manager) invite(ctx context.Context, l *state.Link, id uint64, inviter string, hook *wire.HookRequest) {
	node := l.Identity.Node
	answer, failure := m.state.RunHook(ctx, inviter, hook)
	if len(answer.Invitation) > wire.MaxInvitation {
		failure = errors.New("its answer is over the limit")
	}
	var invitation *wire.Invitation
	switch {
	case ctx.Err() != nil:
	case errors.Is(failure, state.ErrSilent):
		slog.Warn("an invitation was lost", "node", node, "error", failure)
		_ = (&retry.Backoff{First: lostPause, Max: lostPause}).Wait(ctx)
	case failure != nil:
		invitation = &wire.Invitation{ID: id, Failure: fmt.Sprintf("setup.invite failed on %s: %v", inviter, failure), Output: answer.Output}
	default:
		invitation = &wire.Invitation{ID: id, Contents: answer.Invitation}
		m.state.Log(node, "is invited by %s", inviter)
	}
	m.state.Observe(func(live *state.Live) {
		delete(m.inviters, node)
		l.Invitation = invitation
		l.Refresh()
		live.Announce()
	})
}
