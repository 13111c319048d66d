package node

import (
	"context"
	"errors"
	"math"
	"os"
	"time"

	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/journal"
	"github.com/muster/muster/agent/internal/stream"
	"github.com/muster/muster/internal/wire"
)

// maxStreams is how many commands and followed logs one uplink may have at once.
const maxStreams = 64

// openStream starts a request's program, if it asks for one. The uplink calls it before it reads on, so that no Cancel can overtake it.
// A command outlives the uplink, because a restart of the daemon must not kill a package manager.
func (s *session) openStream(uplink context.Context, request wire.Request) error {
	if request.Exec == nil && request.Follow == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.streams) >= maxStreams:
		return errors.New("it has too many commands and followed logs at once: try again when some have ended")
	case request.Follow != nil:
		s.streams[request.ID] = stream.Start(uplink, wire.MaxExecTimeout, math.MaxInt64, func(ctx context.Context, stdout, stderr *os.File) error {
			return journal.Follow(ctx, s.host, *request.Follow, stdout, stderr)
		})
		return nil
	case s.config.Adopted && !request.Allowed:
		return errors.New("an adopted server runs no command")
	}
	if err := request.Exec.Check(); err != nil {
		return err
	}
	command := stream.Start(s.life, time.Duration(request.Exec.Timeout), request.Exec.MaxOutput, s.command(*request.Exec))
	s.streams[request.ID] = command
	stopWatching := context.AfterFunc(uplink, command.Abandon)
	s.detached.Go(func() {
		<-command.Ended()
		stopWatching()
	})
	return nil
}

// command is called under the node's mutex.
func (n *node) command(request wire.ExecRequest) stream.Program {
	var env []string
	if a := n.assigned.Assignment; a != nil && n.directory != nil {
		env = a.Variables(n.config.Node, n.directory)
	}
	return func(ctx context.Context, stdout, stderr *os.File) error {
		return hook.Exec(ctx, n.host, hook.Command{Script: request.Script, Args: request.Args, Env: env, Stdout: stdout, Stderr: stderr})
	}
}

// nextChunk answers a request about the stream with this id. With cancel, it ends the program and waits for that.
func (s *session) nextChunk(ctx context.Context, id uint64, cancel bool) (*wire.Chunk, error) {
	var open *stream.Stream
	s.locked(func() { open = s.streams[id] })
	if open == nil {
		return nil, errors.New("it has no such command or log")
	}
	if cancel {
		open.Cancel()
		select {
		case <-open.Ended():
		case <-ctx.Done():
		}
	}
	chunk, err := open.Next(ctx)
	if err != nil || cancel || chunk.End != nil {
		s.locked(func() { delete(s.streams, id) })
	}
	return chunk, err
}
