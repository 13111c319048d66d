// Package remote runs commands on nodes and follows their logs, over their uplinks. It stores nothing, so it repeats nothing.
package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// answerGrace is for a command's last output and its end to arrive, after its own time limit.
const answerGrace = time.Minute

// Runner is safe for concurrent use.
type Runner struct{ State *state.State }

// Check says why Exec must not be called with a request.
func (r Runner) Check(request api.ExecRequest) error {
	if err := request.Check(); err != nil {
		return api.WithKind(client.ErrInvalid, err)
	}
	return r.checkNodes(request.Nodes)
}

func (r Runner) checkNodes(names []string) error {
	return state.Read(r.State, func(v *state.View) error {
		_, err := v.FindAll(names)
		return err
	})
}

// Exec runs a command on every node at once, and sends each one's output and then its result. It ends the commands when ctx ends.
func (r Runner) Exec(ctx context.Context, request api.ExecRequest, send func(context.Context, api.ExecNews) error) map[api.Outcome]int {
	outcomes := make([]api.Outcome, len(request.Nodes))
	var running sync.WaitGroup
	for i, node := range request.Nodes {
		running.Go(func() {
			result := r.execOn(ctx, node, request.ExecRequest, send)
			outcomes[i] = result.Outcome
			_ = send(ctx, api.ExecNews{Node: node, Result: &result}) // the caller may have gone
		})
	}
	running.Wait()
	counts := map[api.Outcome]int{}
	for _, outcome := range outcomes {
		counts[outcome]++
	}
	return counts
}

func (r Runner) execOn(ctx context.Context, node string, command wire.ExecRequest, send func(context.Context, api.ExecNews) error) api.ExecResult {
	if refusal := state.Read(r.State, func(v *state.View) string { return refusalOf(v, node) }); refusal != "" {
		return api.ExecResult{Outcome: api.Refused, Message: refusal}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(command.Timeout)+answerGrace)
	defer cancel()
	room := command.MaxOutput
	end, err := r.State.Stream(ctx, node, wire.Request{Exec: &command}, func(chunk wire.Chunk) error {
		size := int64(len(chunk.Stdout) + len(chunk.Stderr))
		room -= size
		switch {
		case room < 0 && chunk.End == nil:
			return errors.New("it has sent more output than it was asked for")
		case room < 0 || size == 0:
			return nil
		}
		return send(ctx, api.ExecNews{Node: node, Stdout: chunk.Stdout, Stderr: chunk.Stderr})
	})
	return resultOf(end, err)
}

func refusalOf(v *state.View, name string) string {
	switch n := v.Roster.Node(name); {
	case n == nil:
		return "it has been removed"
	case n.Adopted && (!n.Wanted() || !n.Role.AdoptedExec):
		return "it is an adopted server: to allow commands there, give its role adoptedExec: true"
	}
	return ""
}

func resultOf(end wire.End, err error) api.ExecResult {
	refusal, refused := errors.AsType[state.Refusal](err)
	switch {
	case refused:
		return api.ExecResult{Outcome: api.Refused, Message: string(refusal)}
	case errors.Is(err, state.ErrNotSent):
		return api.ExecResult{Outcome: api.Away, Message: "it is not connected, so nothing was run"}
	case errors.Is(err, state.ErrSilent):
		return api.ExecResult{Outcome: api.Unknown, Message: "its uplink closed, so the command may have run, or may be running"}
	case err != nil:
		return api.ExecResult{Outcome: api.Unknown, Message: err.Error() + "; the command may have run"}
	case end.Status < 0:
		return api.ExecResult{Outcome: api.Failed, Message: end.Error, Dropped: end.Dropped}
	case end.Status > 0:
		return api.ExecResult{Outcome: api.Failed, ExitStatus: &end.Status, Message: fmt.Sprint("exit status ", end.Status), Dropped: end.Dropped}
	}
	return api.ExecResult{Outcome: api.Succeeded, ExitStatus: &end.Status, Dropped: end.Dropped}
}
