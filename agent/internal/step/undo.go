package step

import (
	"context"
	"log/slog"
)

const (
	// undoPrefix and a step's name hold, in the Store, whether the step may have left something that Undo must take away.
	undoPrefix = MemoPrefix + "undo-"
	// undoing stands for the hash of a step that is no longer configured, until its Undo has succeeded.
	undoing = "undo"
)

func (e *entry) configured() bool { return e.hash != "" && e.hash != undoing }

// hashFor identifies the step's work for this input, and is empty when there is none.
func (e *entry) hashFor(in Input) string {
	hash := hashOf(e.Needs(in))
	if hash == "" && e.Undo != nil && e.owesUndo {
		return undoing
	}
	return hash
}

// runOrUndo returns what a job calls. The debt is stored before Run can change anything, so that a kill cannot hide its work.
func (r *Runner) runOrUndo(e *entry, step Step) func(context.Context, Input, Job) error {
	if step.Undo == nil {
		return step.Run
	}
	return func(ctx context.Context, in Input, job Job) error {
		if step.Needs(in) == nil {
			return step.Undo(ctx, in, job)
		}
		if err := r.setOwesUndo(e, true); err != nil {
			return err
		}
		return step.Run(ctx, in, job)
	}
}

// recordOwedUndos takes on the steps that an agent without Undo finished. One that had left the role by then is not among them,
// because an upgrade must change nothing on the node.
func (r *Runner) recordOwedUndos() {
	for _, e := range r.entries {
		r.mu.Lock()
		unrecorded := e.Undo != nil && e.configured() && !e.owesUndo && (e.record.Hash != "" || e.UndoesEarlier)
		r.mu.Unlock()
		if !unrecorded {
			continue
		}
		if err := r.setOwesUndo(e, true); err != nil {
			slog.Error("cannot record that a step has run", "step", e.Name, "error", err)
		}
	}
}

func (r *Runner) setOwesUndo(e *entry, owes bool) error {
	if err := r.store.Save(undoPrefix+e.Name, owes); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	e.owesUndo = owes
	r.evaluate()
	return nil
}
