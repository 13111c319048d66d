package uplinks

import (
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// render completes a message whose assignment has templates to run. If no core is free it queues the message, and returns nil.
// Thousands of nodes may be ahead of this one, and its agent would hang up on a link that sent no heartbeat meanwhile.
func (u *Uplink) render(down *wire.Down, assign func() *wire.Assignment) *wire.Down {
	m := u.manager
	select {
	case m.rendering <- struct{}{}:
		defer func() { <-m.rendering }()
		down.Assignment = assign()
		return down
	default:
	}
	queued := make(chan *wire.Down, 1)
	u.queued = queued
	go func() {
		m.rendering <- struct{}{}
		defer func() { <-m.rendering }()
		if !state.Read(m.state, func(v *state.View) bool { return v.IsOpen(u.link) }) {
			return
		}
		down.Assignment = assign()
		queued <- down
		u.link.Wake.Ring()
	}()
	return nil
}

// takeQueued returns nil until the queued message is complete. No other may overtake it.
func (u *Uplink) takeQueued() *wire.Down {
	select {
	case down := <-u.queued:
		u.queued = nil
		return down
	default:
		return nil
	}
}
