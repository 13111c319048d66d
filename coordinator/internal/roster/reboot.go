package roster

import (
	"time"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/cluster"
)

const rebootReason = "its machine is rebooting"

// Rebooting reports whether the node's agent saw a reboot begin, and the role's rollout timeout for it has not run out.
func (n *Node) Rebooting(now time.Time) bool {
	var settings cluster.Rollout
	if n.Wanted() {
		settings = n.Role.Rollout
	}
	return !n.RebootBegan.IsZero() && now.Sub(n.RebootBegan) < time.Duration(settings.WithDefaults().Timeout)
}

// RebootingInTurn reports whether the node's turn waits for a reboot. A node that was away before its drain hook is not waited for.
func (n *Node) RebootingInTurn(now time.Time) bool {
	awayBefore := n.Turn.Stage == rollout.Drain && n.RebootBegan.Before(n.Turn.Began)
	return n.Turn.Open() && n.Rebooting(now) && !awayBefore
}
