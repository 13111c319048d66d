package state

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
)

// Tx is one Update. Its function changes the View's fields, and the nodes that it gets from the View's Roster.
type Tx struct {
	*View

	change func(*Tx) error
	// other and nodes hold the state from before the change, or from after it while that is being written.
	other View
	nodes *roster.Journal
	// changed has the nodes whose records differ.
	changed []*roster.Node
	effects []func(*Live)
	done    bool
	err     error
}

// Update stores what change does, and only then lets anyone see it. If change or the write fails, nothing has changed.
// Updates that come together share one write.
func (s *State) Update(change func(*Tx) error) error {
	tx := &Tx{change: change}
	s.View(func(*View) { s.queue = append(s.queue, tx) })
	s.writing.Lock()
	defer s.writing.Unlock()
	if !tx.done {
		s.commitQueue()
	}
	return tx.err
}

// After has something done once the change is stored.
func (tx *Tx) After(effect func(*Live)) { tx.effects = append(tx.effects, effect) }

// StartRun has the cloud work on the stored plan, in place of any run under way. first may be nil.
func (tx *Tx) StartRun(first *apply.View) {
	former := tx.Run
	tx.Work.Pending = true
	tx.Work.Error = ""
	tx.Run = newRun(first)
	tx.After(func(*Live) { former.cancel() })
}

// StartRunForTurns has an idle cloud do what has waited for some nodes' turns.
func (tx *Tx) StartRunForTurns() {
	afterSuccess := tx.Work.Error == ""
	tx.StartRun(nil)
	tx.Run.ForTurns = afterSuccess
}

// UseSecrets takes the cluster's keys to another stage of a rotation.
func (tx *Tx) UseSecrets(secrets pki.Secrets) {
	tx.Secrets = secrets
	tx.KeyringID = secrets.Keyring().ID()
	tx.After(func(live *Live) {
		if err := live.state.CA.Use(secrets); err != nil {
			slog.Error("cannot use the new keys", "error", err)
		}
		for _, l := range live.Links {
			l.Wake.Ring()
		}
	})
}

// commitQueue makes the queued changes, takes them back for as long as they are being written, and then puts them in place again.
func (s *State) commitQueue() {
	s.changing.Lock()
	defer s.changing.Unlock()
	var queue, made []*Tx
	var pending *write
	s.View(func(v *View) {
		before := *v
		var changed []*roster.Node
		queue, s.queue = s.queue, nil
		for _, tx := range queue {
			if tx.run(s) {
				made = append(made, tx)
				changed = append(changed, tx.changed...)
			}
		}
		if _, differs := difference(&before, v); differs || len(changed) > 0 {
			pending = s.takeUnsaved(changed)
		}
		for _, tx := range slices.Backward(made) {
			tx.swap()
		}
	})

	if err := s.write(pending); err != nil {
		for _, tx := range queue { // a refusal too may have rested on a change that is now not made
			tx.err = err
		}
		return
	}
	s.View(func(v *View) {
		for _, tx := range made {
			tx.swap()
		}
		for _, tx := range made {
			tx.publish(&Live{v, s})
		}
	})
}

// run makes the change and reports true, or leaves everything as it was.
func (tx *Tx) run(s *State) bool {
	tx.View = &s.view
	tx.other = s.view
	tx.nodes = tx.Roster.Journal(func() {
		// The caller may be an HTTP handler, whose server would recover and go on with half a change.
		defer func() {
			if cause := recover(); cause != nil {
				slog.Error("a change has panicked", "cause", cause, "stack", string(debug.Stack()))
				tx.err = fmt.Errorf("muster has a bug, and has changed nothing: %v", cause)
			}
		}()
		tx.err = tx.change(tx)
	})
	tx.done = true
	if tx.err != nil {
		tx.swap()
		return false
	}
	tx.changed = tx.nodes.Changed()
	return true
}

// swap takes the change back, or makes it again.
func (tx *Tx) swap() {
	*tx.View, tx.other = tx.other, *tx.View
	tx.nodes.Swap()
}

// publish tells the uplinks, the hooks and whoever waits.
func (tx *Tx) publish(live *Live) {
	for _, n := range tx.changed {
		if l := live.Links[n.Name]; l != nil && live.Roster.Current(l.Identity) == nil {
			live.HangUp(n)
		}
		live.Links[n.Name].Refresh()
		call(live.state.Hooks.NodeChanged, live, n)
	}
	for _, effect := range tx.effects {
		effect(live)
	}
	if len(tx.changed)+len(tx.effects) > 0 {
		live.Announce()
	}
}
