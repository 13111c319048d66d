package node

import "context"

// pulse returns unless the agent is wedged. Enrolment may wait for the coordinator for ever, and that is no fault.
func (n *node) pulse(ctx context.Context) {
	n.locked(func() {})
	if n.looping.Load() {
		select {
		case n.turn <- struct{}{}:
		case <-ctx.Done():
		}
	}
}
