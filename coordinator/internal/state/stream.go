package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/wire"
)

// cancelTimeout is how long a node has to say that it has ended a stream's program.
const cancelTimeout = 10 * time.Second

// Refusal is a node's word that it has not started a stream's program.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Stream sends a request that opens one, once, and calls take with each chunk, which is as the node sent it. When ctx ends or take
// fails, it has the node end the program. ctx must have a deadline.
//
// With ErrNotSent or a Refusal, the program has not run. After any other error, nobody knows what has become of it.
func (s *State) Stream(ctx context.Context, name string, request wire.Request, take func(wire.Chunk) error) (wire.End, error) {
	l, err := s.linkFor(name, &request)
	if err != nil {
		return wire.End{}, err
	}
	reply, err := s.roundTrip(ctx, l, &request)
	switch {
	case errors.Is(err, ErrNotSent):
		return wire.End{}, err
	case reply.Error != "":
		return wire.End{}, Refusal(s.Presentable(reply.Error))
	}
	for err == nil {
		chunk := reply.Chunk
		if chunk == nil || len(chunk.Stdout)+len(chunk.Stderr) > wire.MaxChunk {
			err = fmt.Errorf("%s has sent something else than its output", name)
			break
		}
		err = take(*chunk)
		if chunk.End != nil {
			return s.endOf(chunk), nil
		}
		if err == nil {
			reply, err = s.roundTrip(ctx, l, &wire.Request{Next: request.ID})
		}
	}
	if !s.closing.Load() {
		cancelling, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_, _ = s.roundTrip(cancelling, l, &wire.Request{Cancel: request.ID}) // the program ends at its time limit in any case
	}
	if errors.Is(err, ErrNotSent) {
		err = fmt.Errorf("%s did not answer: %w", name, ErrSilent)
	}
	return wire.End{}, err
}

// LeaveCommandsRunning comes before the daemon hangs up on its callers, which would otherwise pass for their Ctrl-C.
func (s *State) LeaveCommandsRunning() { s.closing.Store(true) }

func (s *State) endOf(last *wire.Chunk) wire.End {
	end := *last.End
	if end.Error != "" {
		end.Error = s.Presentable(end.Error)
	}
	return end
}
