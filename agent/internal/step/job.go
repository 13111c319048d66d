package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/muster/muster/internal/secrecy"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	fallbackTimeout = 10 * time.Minute
	keptLogBytes    = 8 << 10
	keptLogLines    = 15
)

// job is one call of a step's Run. The runner's mutex guards the fields from waiting on.
type job struct {
	runner  *Runner
	entry   *entry
	input   Input
	hash    string
	started time.Time
	// hadRecord means that the disk still claims an earlier success.
	hadRecord bool

	waiting     string // what for; empty while working
	notes       string
	log         []byte
	units       []Unit
	interrupted bool
	over        bool
}

func (e *entry) timeout() time.Duration {
	if e.Timeout != nil {
		return cmp.Or(e.Timeout(e.input), fallbackTimeout)
	}
	return cmp.Or(time.Duration(e.input.Assignment.Prepare.StepTimeout), fallbackTimeout)
}

// begin starts an attempt, or takes up a wait that was interrupted. The caller holds mu.
func (r *Runner) begin(e *entry) *job {
	j := &job{runner: r, entry: e, input: e.input, hash: e.hash, hadRecord: e.record.Report.Name != ""}
	if e.deadline.IsZero() {
		e.deadline = time.Now().Add(e.timeout())
		e.attempt = wire.StepReport{Name: e.Name, State: wire.StepRunning, Started: time.Now()}
	} else {
		j.waiting = "waiting" // it may be overdue already, and is still not to be cancelled for that
	}
	j.started, e.allowed = e.attempt.Started, e.timeout()
	e.record = record{Units: e.record.Units}
	r.changed()
	return j
}

// supervise runs the step, and cancels it when it is overdue or no longer the thing to do.
func (j *job) supervise(ctx context.Context) error {
	r, e := j.runner, j.entry
	// Otherwise a kill now, and a return to the earlier needs, would pass half-done work for done.
	if j.hadRecord {
		if err := r.store.Save(RecordPrefix+e.Name, record{}); err != nil {
			return err
		}
	}
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	result := make(chan error, 1)
	go func() { result <- e.Run(running, j.input, j) }()

	for {
		r.mu.Lock()
		overdue := j.review(cancel)
		r.mu.Unlock()
		select {
		case <-overdue:
		case <-r.look:
		case err := <-result:
			if err != nil && running.Err() != nil {
				r.mu.Lock()
				defer r.mu.Unlock()
				j.interrupted = j.interrupted || ctx.Err() != nil
				return context.Cause(running)
			}
			return err
		}
	}
}

// review acts on the step's present state, and returns a channel that fires at its deadline. The caller holds mu.
func (j *job) review(cancel context.CancelCauseFunc) <-chan time.Time {
	e := j.entry
	switch left := time.Until(e.deadline); {
	// A wait makes way for an earlier step, which may be what it waits for, and starts over with a new assignment,
	// which may name another source of the same thing. Work is left to finish.
	case !j.current() || (j.waiting != "" && (j.runner.next() != e || j.input.Assignment != e.input.Assignment)):
		j.interrupted = true
		cancel(errors.New("interrupted"))
	case left > 0:
		return time.After(left)
	case j.waiting == "":
		cancel(fmt.Errorf("did not finish within %s", e.timeout()))
	default:
		j.fail(fmt.Sprintf("past its %s, and still trying: %s", e.timeout(), j.waiting))
	}
	return nil
}

// current reports whether the entry still describes this job. The caller holds mu.
func (j *job) current() bool { return j.entry.hash == j.hash && !j.entry.deadline.IsZero() }

// fail shows the step as failed. The caller holds mu.
func (j *job) fail(message string) {
	attempt := &j.entry.attempt
	attempt.State, attempt.Message, attempt.Log = wire.StepFailed, message, j.tail()
	j.runner.changed()
}

// shown returns the step's text without the secret parts of the role's URLs.
func (j *job) shown(message string) string { return secrecy.HideURLs(message, j.input.Assignment) }

// tail returns the last lines of the log. The caller holds mu.
func (j *job) tail() []string { return text.Tail(j.shown(string(j.log)), keptLogLines) }

func (j *job) locked(change func()) {
	j.runner.mu.Lock()
	defer j.runner.mu.Unlock()
	change()
}

func (j *job) Write(p []byte) (int, error) {
	j.locked(func() {
		j.log = append(j.log, p...)
		j.log = j.log[max(0, len(j.log)-keptLogBytes):]
	})
	return len(p), nil
}

func (j *job) Waiting(format string, args ...any) {
	message := j.shown(fmt.Sprintf(format, args...))
	j.locked(func() {
		if j.over || !j.current() || message == j.waiting {
			return
		}
		slog.Info("step waiting", "step", j.entry.Name, "for", message)
		j.waiting = message
		if attempt := &j.entry.attempt; attempt.State != wire.StepFailed {
			attempt.State, attempt.Message = wire.StepWaiting, message
		}
		j.runner.look.Ring()
		j.runner.changed()
	})
}

func (j *job) Working() {
	j.locked(func() {
		if j.over || !j.current() {
			return
		}
		e := j.entry
		j.waiting, e.deadline = "", time.Now().Add(e.timeout())
		e.attempt.State, e.attempt.Message, e.attempt.Log = wire.StepRunning, "", nil
		j.runner.look.Ring()
		j.runner.changed()
	})
}

func (j *job) Note(format string, args ...any) {
	j.locked(func() {
		if j.notes != "" {
			j.notes += "; "
		}
		j.notes += j.shown(fmt.Sprintf(format, args...))
	})
}

func (j *job) Directory() (directory *wire.Directory) {
	j.locked(func() { directory = j.runner.input.Directory })
	return directory
}

func (j *job) Wake() <-chan struct{} { return j.runner.hint }
func (j *job) Remember(v any) error  { return j.runner.store.Save(MemoPrefix+j.entry.Name, v) }
func (j *job) Recall(v any) error    { return j.runner.store.Load(MemoPrefix+j.entry.Name, v) }
func (j *job) SetUnits(units []Unit) { j.locked(func() { j.units = units }) }
