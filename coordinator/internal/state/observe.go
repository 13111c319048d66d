package state

import (
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// Live is the state while it takes in an observation. Whoever changes a node's record calls Touch.
type Live struct {
	*View
	state *State
}

// Hooks let one manager follow what another has done without knowing of it. They run under the lock, in the order in which
// they were added.
type Hooks struct {
	// SpecChanged runs once the roster follows a spec, also at the start.
	SpecChanged []func(*Live)
	// NodeChanged runs for each node whose record an Update has changed.
	NodeChanged []func(*Live, *roster.Node)
	// Readdressed runs when a node's addresses have changed or, with nil, when any may have.
	Readdressed []func(*Live, *roster.Node)
	// LinkChanged runs when a node's uplink has opened or closed.
	LinkChanged []func(*Live, *roster.Node)
	// Received runs for each message on an uplink, after its report and summaries have been taken in.
	Received []func(*Live, Message)
}

// Message is what has come up a link.
type Message struct {
	wire.Up
	Link *Link
}

func call[T any](hooks []func(*Live, T), live *Live, about T) {
	for _, hook := range hooks {
		hook(live, about)
	}
}

// Observe takes in what nodes or the cloud report. It is seen at once, and stored soon after.
func (s *State) Observe(take func(*Live)) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.View(func(v *View) { take(&Live{v, s}) })
}

// Touch notes that a node's record has changed.
func (live *Live) Touch(n *roster.Node) {
	live.state.dirtyNodes[n] = true
	live.state.unsaved.Ring()
	live.Announce()
}

// Change is for an observation that needs a Tx. It touches the nodes that change, and is written behind like any other.
func (live *Live) Change(change func(*Tx)) {
	tx := &Tx{change: func(tx *Tx) error {
		change(tx)
		return nil
	}}
	if !tx.run(live.state) {
		panic(tx.err) // change has panicked, and an observation cannot be refused
	}
	for _, n := range tx.changed {
		live.Touch(n)
	}
	tx.publish(live)
}

// Announce wakes whoever waits for the status to change.
func (live *Live) Announce() {
	live.Version++
	close(live.state.changed)
	live.state.changed = make(chan struct{})
}

// Log is State.Log.
func (live *Live) Log(node, format string, args ...any) { live.state.Log(node, format, args...) }

// Know records a resource's id or, with an empty one, forgets it.
func (live *Live) Know(key plan.Key, id string) {
	if live.Known[key] == id {
		return
	}
	live.state.dirtyKeys[key] = true
	live.Known[key] = id
	if id == "" {
		delete(live.Known, key)
	}
}

// Readdressed runs the hooks of that name.
func (live *Live) Readdressed(n *roster.Node) { call(live.state.Hooks.Readdressed, live, n) }

// Received runs the hooks of that name.
func (live *Live) Received(m Message) { call(live.state.Hooks.Received, live, m) }
