package state

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const maxLineLength = 2000

// ErrSilent means that a node could not be asked, or that its answer was lost.
var ErrSilent = api.WithKind(client.ErrUnavailable, errors.New("its uplink is silent"))

// ErrNotSent is the ErrSilent of a request that cannot have reached its node.
var ErrNotSent = fmt.Errorf("%w", ErrSilent)

// Ask sends a node a request, and returns its output as plain lines, also when it failed there. ctx must have a deadline.
// A hook ends with ctx.
func (s *State) Ask(ctx context.Context, name string, request wire.Request) ([]string, error) {
	answer, err := s.exchange(ctx, name, request)
	return answer.Output, err
}

// Answer is a node's reply. Its output is safe to show.
type Answer struct {
	Output     []string
	Invitation []byte
}

// exchange is Ask for a request whose reply may have more than output.
func (s *State) exchange(ctx context.Context, name string, request wire.Request) (answer Answer, err error) {
	l, err := s.linkFor(name, &request)
	if err != nil {
		return answer, err
	}
	reply, err := s.roundTrip(ctx, l, &request)
	if err != nil && ctx.Err() != nil && request.Hook != nil && request.Hook.Once.ID == 0 {
		// An agent of any release kills its requests when their uplink closes, and opens the next only once they have ended.
		s.Close(l)
	}
	if err != nil {
		return answer, err
	}
	for _, line := range reply.Output {
		answer.Output = append(answer.Output, s.Presentable(line))
	}
	if reply.Error != "" {
		err = errors.New(s.Presentable(reply.Error))
	}
	answer.Invitation = reply.Invitation
	return answer, err
}

// Presentable returns a line from a node without the cluster's secrets, and safe to print.
func (s *State) Presentable(line string) string {
	return text.Line(s.Templates().Hide(line), maxLineLength)
}

// linkFor returns a node's link, and completes a request that is to go there.
func (s *State) linkFor(name string, request *wire.Request) (*Link, error) {
	return Try(s, func(v *View) (*Link, error) {
		n, err := v.Find(name)
		if err != nil {
			return nil, err
		}
		if v.Links[name] == nil && n.Off {
			return nil, fmt.Errorf("cannot ask %s: %w, as it is stopped: run muster start %[1]s", name, ErrNotSent)
		}
		if v.Links[name] == nil {
			return nil, fmt.Errorf("cannot ask %s: %w", name, ErrNotSent)
		}
		request.Allowed = n.TakenOver || (request.Exec != nil && n.Adopted && n.Wanted() && n.Role.AdoptedExec)
		return v.Links[name], nil
	})
}

// roundTrip sends a request, and notes its id in it. It fails only when no reply has come.
func (s *State) roundTrip(ctx context.Context, l *Link, request *wire.Request) (wire.Reply, error) {
	name, replies := l.Identity.Node, make(chan wire.Reply, 1)
	sent := Read(s, func(v *View) bool {
		if v.IsOpen(l) {
			request.ID = l.Send(*request)
			l.asked[request.ID] = replies
		}
		return v.IsOpen(l)
	})
	if !sent {
		return wire.Reply{}, fmt.Errorf("cannot ask %s: %w", name, ErrNotSent)
	}
	select {
	case <-ctx.Done():
		s.View(func(*View) { delete(l.asked, request.ID) })
		return wire.Reply{}, api.WithKind(client.ErrUnavailable, fmt.Errorf("%s did not answer: %w", name, context.Cause(ctx)))
	case reply, answered := <-replies:
		if !answered {
			return reply, fmt.Errorf("%s did not answer: %w", name, ErrSilent)
		}
		return reply, nil
	}
}
