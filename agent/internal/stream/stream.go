// Package stream hands a running program's output to the coordinator, in the chunks that package wire describes.
package stream

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

const (
	pieceSize = wire.MaxChunk / 4
	// gathering is how long a chunk waits for more output, so that a short command needs only one.
	gathering = 20 * time.Millisecond
	// lingering is how long a child that the program left behind may keep the stream open.
	lingering   = time.Second
	largestPipe = 1 << 20
)

// ErrCancelled is the cause with which Cancel ends a program's context.
var ErrCancelled = errors.New("it was cancelled")

// Program returns once it has ended, which it does with ctx. It gets files, so that a child process writes to them itself.
type Program func(ctx context.Context, stdout, stderr *os.File) error

// Stream is a Program that has been started. A program that writes faster than Next is called has to wait.
type Stream struct {
	// Cancel ends the program, and drops what it still writes. Abandon only does the latter.
	Cancel, Abandon func()

	abandoned <-chan struct{}
	// pieces is closed once end is set.
	pieces chan wire.Chunk
	end    wire.End
	ended  chan struct{}

	limit   int64
	written atomic.Int64
	exited  atomic.Bool
}

// Start runs a program until ctx ends or its time is up. Output beyond limit bytes is counted and dropped.
func Start(ctx context.Context, timeout time.Duration, limit int64, program Program) *Stream {
	reading, abandon := context.WithCancel(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	s := &Stream{Abandon: abandon, abandoned: reading.Done(), pieces: make(chan wire.Chunk, 1), ended: make(chan struct{}), limit: limit}
	s.Cancel = func() {
		cancel(ErrCancelled)
		abandon()
	}
	go func() {
		defer s.Cancel()
		ctx, stop := context.WithTimeoutCause(ctx, timeout, errors.New("it was ended at its time limit of "+timeout.String()))
		defer stop()
		err := s.run(ctx, program)
		s.end = wire.End{Status: host.ExitCode(err), Dropped: max(0, s.written.Load()-limit)}
		if s.end.Status < 0 {
			s.end.Error = causeOf(ctx, err).Error()
		}
		close(s.pieces)
		close(s.ended)
	}()
	return s
}

// causeOf says why a program has no exit status.
func causeOf(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if signalled, ran := errors.AsType[*exec.ExitError](err); ran {
		return signalled
	}
	return err
}

// Ended is closed once the program has ended.
func (s *Stream) Ended() <-chan struct{} { return s.ended }

func (s *Stream) run(ctx context.Context, program Program) error {
	var reading sync.WaitGroup
	defer reading.Wait()
	var outputs []*os.File
	for _, wrap := range []func([]byte) wire.Chunk{
		func(piece []byte) wire.Chunk { return wire.Chunk{Stdout: piece} },
		func(piece []byte) wire.Chunk { return wire.Chunk{Stderr: piece} },
	} {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer func() {
			s.exited.Store(true)
			w.Close()
			_ = r.SetReadDeadline(time.Now().Add(lingering)) // it fails if the reader has finished
		}()
		reading.Go(func() { s.read(r, wrap) })
		outputs = append(outputs, w)
	}
	return program(ctx, outputs[0], outputs[1])
}

// read passes on what comes through a pipe. However slowly that is taken, it loses nothing that the program wrote before it exited.
// From then on it waits only so long in all, and takes only so much, for a child that is left may never stop writing.
func (s *Stream) read(pipe *os.File, wrap func([]byte) wire.Chunk) {
	defer pipe.Close()
	buffer := make([]byte, pieceSize)
	for patience, room := lingering, largestPipe; room > 0; {
		exited, began := s.exited.Load(), time.Now()
		if exited {
			_ = pipe.SetReadDeadline(began.Add(patience)) // a pipe takes deadlines
		}
		size, err := pipe.Read(buffer)
		if err != nil {
			return
		}
		if exited {
			patience, room = patience-time.Since(began), room-size
		}
		beyond := max(0, s.written.Add(int64(size))-s.limit)
		if kept := int64(size) - beyond; kept > 0 {
			select {
			case s.pieces <- wrap(slices.Clone(buffer[:kept])):
			case <-s.abandoned:
			}
		}
	}
}

// Next waits for output, or for the end. It fails only when ctx ends.
func (s *Stream) Next(ctx context.Context) (*wire.Chunk, error) {
	var chunk wire.Chunk
	var gathered <-chan time.Time
	for len(chunk.Stdout)+len(chunk.Stderr)+pieceSize <= wire.MaxChunk {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-gathered:
			return &chunk, nil
		case piece, more := <-s.pieces:
			if !more {
				chunk.End = &s.end
				return &chunk, nil
			}
			chunk.Stdout = append(chunk.Stdout, piece.Stdout...)
			chunk.Stderr = append(chunk.Stderr, piece.Stderr...)
		}
		if gathered == nil {
			gathered = time.After(gathering)
		}
	}
	return &chunk, nil
}
