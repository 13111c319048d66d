package node

import "context"

// checkAlive returns unless the agent is wedged. Enrolment may wait for the coordinator for ever, and that is no fault.
func (n *node) checkAlive(ctx context.Context) {
	n.locked(func() {})
	if n.looping.Load() {
		select {
		case n.idle <- struct{}{}:
		case <-ctx.Done():
		}
	}
}
