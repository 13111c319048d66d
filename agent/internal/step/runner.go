package step

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/wire"
)

// Store keeps values durably. Load leaves v alone when there is none.
type Store interface {
	Load(name string, v any) error
	Save(name string, v any) error
}

// A step's name follows these in the Store, for its last success and for what it gave to Remember.
const (
	RecordPrefix = "step-"
	MemoPrefix   = "memo-"
)

// record is a step's last success. A failure is not stored, so a restart tries again.
type record struct {
	Hash   string          `json:"hash"`
	Report wire.StepReport `json:"report"`
	Units  []Unit          `json:"units,omitempty"`
}

type entry struct {
	Step
	record record
	// owesUndo means that the step has been configured since its last Undo, as the store has it.
	owesUndo bool

	// input and hash are as of the last evaluation. hash is empty when the role does not configure the step.
	input Input
	hash  string
	// attempt describes the unfinished work on hash. deadline outlasts an interruption.
	attempt  wire.StepReport
	deadline time.Time
	// gaveUp means that the step failed, and waits for a retry or for other needs.
	gaveUp bool
	// allowed is the timeout that the attempt began with.
	allowed time.Duration

	stopWatch context.CancelFunc // nil when Watch is not running
	watched   bool
	units     []wire.UnitReport
	drift     *wire.Drift
}

func (e *entry) done() bool { return e.hash != "" && e.record.Hash == e.hash }

// Runner runs steps in order, one at a time.
type Runner struct {
	store   Store
	changed func()
	// look wakes Run, hint a waiting step, and trouble a Keep.
	look, hint, trouble bell.Bell
	// turn has no buffer, so that no turn is taken after it has ended.
	turn chan struct{}

	mu      sync.Mutex // guards input and the entries' fields
	input   Input
	entries []*entry
}

// NewRunner reads the steps' records. changed is called when Status may have changed, and must not block.
func NewRunner(store Store, steps []Step, changed func()) (*Runner, error) {
	r := &Runner{store: store, changed: changed, look: bell.New(), hint: bell.New(), trouble: bell.New(), turn: make(chan struct{})}
	for _, step := range steps {
		e := &entry{Step: step}
		e.Run = r.runOrUndo(e, step)
		if err := store.Load(RecordPrefix+step.Name, &e.record); err != nil {
			return nil, err
		}
		if err := store.Load(undoPrefix+step.Name, &e.owesUndo); err != nil {
			return nil, err
		}
		r.entries = append(r.entries, e)
	}
	return r, nil
}

// Update gives the runner what the node now knows. Nothing runs before the first call.
func (r *Runner) Update(in Input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.input.Assignment != nil && r.input.Assignment.Retries != in.Assignment.Retries {
		for _, e := range r.entries {
			e.retry()
		}
	}
	for _, e := range r.entries {
		if e.RetryOnChange && e.gaveUp && r.input.Assignment != in.Assignment {
			e.reset()
		}
	}
	r.input = in
	r.evaluate()
	r.Hint()
}

func (e *entry) retry() {
	if unitFailed(e.units) {
		e.record.Hash = ""
	}
	if e.gaveUp {
		e.reset()
	} else if e.attempt.State == wire.StepFailed {
		e.attempt.State, e.attempt.Log, e.deadline = wire.StepWaiting, nil, time.Now().Add(e.timeout())
	}
}

// reset forgets any attempt.
func (e *entry) reset() {
	e.attempt, e.deadline, e.gaveUp = wire.StepReport{Name: e.Name, State: wire.StepPending}, time.Time{}, false
}

// Hint tells a waiting step to try now.
func (r *Runner) Hint() { r.hint.Ring() }

// evaluate works out each step's needs. The caller holds mu.
func (r *Runner) evaluate() {
	in := r.input
	for _, e := range r.entries {
		e.input = in
		if hash := e.hashFor(in); hash != e.hash || (e.gaveUp && e.allowed != e.timeout()) {
			e.hash = hash
			e.reset()
		}
		if e.configured() && e.record.Units != nil {
			in.Units = e.record.Units
		}
		if !e.done() {
			e.drift = nil
		}
		if !e.done() && e.stopWatch != nil {
			e.stopWatch()
			e.stopWatch, e.watched, e.units = nil, false, nil
		}
	}
	r.look.Ring()
	r.changed()
}

func hashOf(needs any) string {
	if needs == nil {
		return ""
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(needs); err != nil {
		panic(fmt.Sprintf("a step's needs must have a JSON form: %v", err))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// next returns the first step with work left, or nil. The caller holds mu.
func (r *Runner) next() *entry {
	for _, e := range r.entries {
		if e.hash != "" && !e.done() {
			return e
		}
	}
	return nil
}

// Run returns when ctx has ended and every step and watch has stopped.
func (r *Runner) Run(ctx context.Context) {
	var watches sync.WaitGroup
	defer watches.Wait()
	var keeping keepers
	defer keeping.stop()
	for ctx.Err() == nil {
		r.recordOwedUndos()
		r.keep(ctx, &keeping)
		r.mu.Lock()
		for _, e := range r.entries {
			if e.Watch != nil && e.done() && e.stopWatch == nil {
				watches.Go(r.watch(ctx, e))
			}
		}
		var j *job
		if e := r.next(); e != nil && !e.gaveUp {
			j = r.begin(e)
		}
		r.mu.Unlock()

		if j != nil {
			keeping.stop()
			r.finish(j, j.supervise(ctx))
			continue
		}
		select {
		case <-ctx.Done():
		case <-r.look:
		}
	}
}

// watch returns the function that runs e's Watch. The caller holds mu.
func (r *Runner) watch(ctx context.Context, e *entry) func() {
	ctx, e.stopWatch = context.WithCancel(ctx)
	in := e.input
	return func() {
		e.Watch(ctx, in, func(units []wire.UnitReport) {
			r.mu.Lock()
			defer r.mu.Unlock()
			if ctx.Err() == nil {
				e.watched, e.units = true, units
				if unitFailed(units) {
					r.trouble.Ring()
				}
				r.changed()
			}
		})
	}
}

// finish records how a job ended.
func (r *Runner) finish(j *job, err error) {
	e := j.entry
	r.mu.Lock()
	result := record{Hash: j.hash, Units: j.units, Report: wire.StepReport{
		Name: e.Name, State: wire.StepDone, Started: j.started, Finished: time.Now(), Message: j.notes}}
	if e.KeepLog {
		result.Report.Log = j.tail()
	}
	r.mu.Unlock()
	if err == nil && j.hash == undoing {
		result = record{}
		err = r.setOwesUndo(e, false)
	} else if err == nil {
		err = r.store.Save(RecordPrefix+e.Name, result)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	j.over = true
	switch {
	case err == nil:
		slog.Info("step done", "step", e.Name, "took", time.Since(j.started).Round(time.Millisecond), "note", j.notes)
		e.record = result
		e.reset()
	case !j.interrupted && j.current():
		cause := j.shown(err.Error())
		slog.Error("step failed", "step", e.Name, "error", cause)
		e.gaveUp = true
		j.fail(cause)
	}
	r.evaluate()
}
