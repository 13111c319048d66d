package hook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/muster/muster/internal/wire"
)

// OnceFile is the name under which Once keeps its record.
const OnceFile = "once"

// Store keeps a value across restarts of the agent.
type Store interface {
	Load(name string, v any) error
	Save(name string, v any) error
}

// attempt is the record of the last script that was to run once.
type attempt struct {
	wire.Once
	Output []string `json:"output,omitempty"`
	// Failure is empty after a success.
	Failure string `json:"failure,omitempty"`
}

// Once runs each try of a script at most once, however often it is asked to, and none after one has succeeded.
type Once struct {
	Store Store
	// Tasks has the script while it runs, which is after its caller may have gone.
	Tasks *sync.WaitGroup

	mu sync.Mutex // guards the rest
	// running is closed when the last attempt has ended, and nil before the first. last is good from then on.
	running chan struct{}
	last    attempt
}

// Run returns what run gave, now or at an earlier call. When ctx ends it returns, and leaves run to go on.
func (o *Once) Run(ctx context.Context, id wire.Once, run func() (Result, error)) (Result, error) {
	for {
		running, known, err := o.begin(id, run)
		switch {
		case err != nil:
			return Result{}, err
		case running == nil && known.Failure != "":
			return Result{Output: known.Output}, errors.New(known.Failure)
		case running == nil:
			return Result{Output: known.Output}, nil
		}
		select {
		case <-running:
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		}
	}
}

// begin returns what to wait for before it is asked again, or else the attempt that answers id.
func (o *Once) begin(id wire.Once, run func() (Result, error)) (running <-chan struct{}, known attempt, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.running == nil {
		if err := o.Store.Load(OnceFile, &o.last); err != nil {
			return nil, known, err
		}
	} else if !isClosed(o.running) {
		return o.running, known, nil
	}
	if o.last.ID == id.ID && (o.last.Failure == "" || o.last.Try >= id.Try) {
		return nil, o.last, nil
	}
	// This is what a later agent finds, if this one does not live to see the end.
	cutShort := attempt{Once: id, Failure: "the agent stopped while it ran, so nobody knows how far it came"}
	if err := o.Store.Save(OnceFile, cutShort); err != nil {
		return nil, known, fmt.Errorf("it was not run, as the node cannot record that: %w", err)
	}
	o.running = make(chan struct{})
	o.Tasks.Go(func() { o.finish(id, run) })
	return o.running, known, nil
}

func (o *Once) finish(id wire.Once, run func() (Result, error)) {
	result, err := run()
	o.mu.Lock()
	defer o.mu.Unlock()
	defer close(o.running)
	o.last = attempt{Once: id, Output: result.Output}
	if err != nil {
		o.last.Failure = err.Error()
	}
	if err := o.Store.Save(OnceFile, o.last); err != nil {
		slog.Error("cannot record how a command ended", "error", err)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
