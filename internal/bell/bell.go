// Package bell tells one goroutine that there is something to look at.
package bell

// Bell remembers one ring, so ringing never blocks and no ring is missed.
type Bell chan struct{}

// New returns a silent bell.
func New() Bell { return make(Bell, 1) }

// Ring makes the next receive from b succeed.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
