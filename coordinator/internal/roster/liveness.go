package roster

import (
	"cmp"
	"time"

	"github.com/muster/muster/internal/wire"
)

// Grace is how long a silent node keeps its standing when no witness knows of it. Agents reconnect well within it.
const Grace = 15 * time.Second

// Witnessed records what a witness's gossip says of a node.
func (r *Roster) Witnessed(witness string, id wire.Identity, alive bool) {
	if r.views[witness] == nil {
		r.views[witness] = map[wire.Identity]bool{}
	}
	r.views[witness][id] = alive
}

// Dismiss drops all that a witness has said.
func (r *Roster) Dismiss(witness string) { delete(r.views, witness) }

// Mourned reports whether some other witness calls the node dead, and none hears it.
func (r *Roster) Mourned(n *Node) (dead bool) {
	for witness, view := range r.views {
		if heard, known := view[n.Identity()]; known && witness != n.Name {
			if heard {
				return false
			}
			dead = true
		}
	}
	return dead
}

// Judge decides whether a node is unreachable: its uplink is silent, and no witness hears it. It reports a change.
func (r *Roster) Judge(n *Node, now time.Time) (changed bool) {
	if n.PublicKey == nil {
		return false
	}
	alive, dead := n.Connected, false
	for _, view := range r.views {
		if heard, known := view[n.Identity()]; known {
			alive, dead = alive || heard, dead || !heard
		}
	}
	was := n.Unreachable
	if alive {
		n.vouched, n.Unreachable, n.Silent, n.Rebooted = now, false, time.Time{}, time.Time{}
	} else if dead || now.Sub(n.vouched) > Grace {
		n.Unreachable, n.confirmed, n.Silent = true, false, cmp.Or(n.Silent, now)
	}
	n.CalledDead = dead && !alive
	return n.Unreachable != was
}
