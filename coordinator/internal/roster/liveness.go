package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/wire"
)

const (
	// Grace is how long a silent node keeps its standing when no witness knows of it. Agents reconnect well within it.
	Grace = 15 * time.Second
	// pingPause is the time between two rounds of pings to a node that may be alive.
	pingPause = Grace / 5
)

// sighting is what one witness's gossip says of one name.
type sighting struct {
	generation uint64
	alive      bool
}

// Witnessed records what a witness's gossip says of a node.
func (r *Roster) Witnessed(witness string, id wire.Identity, alive bool) {
	if r.views[witness] == nil {
		r.views[witness] = map[string]sighting{}
	}
	r.views[witness][id.Node] = sighting{id.Generation, alive}
}

// Dismiss drops all that a witness has said.
func (r *Roster) Dismiss(witness string) { delete(r.views, witness) }

// rumour reports whether some other witness hears the node, and whether some calls it dead.
func (r *Roster) rumour(n *Node) (alive, dead bool) {
	for witness, view := range r.views {
		if s, known := view[n.Name]; known && s.generation == n.Generation && witness != n.Name {
			alive, dead = alive || s.alive, dead || !s.alive
		}
	}
	return alive, dead
}

// lastSighted is when a witness that hears the node last spoke. One that has fallen silent must not stretch the node's grace.
func (r *Roster) lastSighted(n *Node) (at time.Time) {
	for name, view := range r.views {
		if witness := r.nodes[name]; witness != nil && witness != n && view[n.Name] == (sighting{n.Generation, true}) && witness.spoke.After(at) {
			at = witness.spoke
		}
	}
	return at
}

// Overheard reports whether a witness other than the node hears it alive, or, of a witness, whether it hears another.
func (r *Roster) Overheard(n *Node) bool {
	for name, s := range r.views[n.Name] {
		if s.alive && name != n.Name {
			return true
		}
	}
	alive, _ := r.rumour(n)
	return alive
}

// quorum is how many witnesses have to agree, so that one that lies is not believed.
func (r *Roster) quorum() int { return min(2, max(1, r.Size()-1)) }

// NeedsPing reports whether the witnesses should now ping a node whose uplink is silent. Anyone with the gossip key can
// have a member called dead for good, but cannot keep it from answering.
func (r *Roster) NeedsPing(n *Node, now time.Time) bool {
	alive, dead := r.rumour(n)
	pause := pingPause
	if n.Unreachable {
		pause = Grace
	}
	return n.MayBeEnrolled() && !alive && (dead || now.Sub(n.vouched) > pingPause) && now.Sub(n.pinged) > pause
}

// Pinging notes that a round of pings has begun.
func (n *Node) Pinging(now time.Time) { n.pinged = now }

// Pinged takes in whether the node answered a witness.
func (n *Node) Pinged(witness string, answered bool, now time.Time) {
	if answered {
		n.answered, n.missedBy = now, nil
	} else if now.Sub(n.answered) > pingPause/2 && !slices.Contains(n.missedBy, witness) { // or another's answer in this round stands
		n.missedBy = append(slices.Clone(n.missedBy), witness)
	}
}

// Spoke notes that the node has sent something on its uplink, which outdates every ping.
func (n *Node) Spoke(now time.Time) {
	n.spoke, n.missedBy, n.pinged, n.answered = now, nil, time.Time{}, time.Time{}
}

// Mourned reports whether gossip calls the node dead, no witness hears it, and enough have pinged it in vain.
func (r *Roster) Mourned(n *Node) bool {
	alive, dead := r.rumour(n)
	return dead && !alive && len(n.missedBy) >= r.quorum()
}

// Judge decides whether a node is unreachable: its uplink is silent, and no witness hears it. It reports a change.
func (r *Roster) Judge(n *Node, now time.Time) (changed bool) {
	if !n.MayBeEnrolled() {
		was := n.Unreachable
		n.RestartGrace(now)
		return was
	}
	heard, _ := r.rumour(n)
	if heard {
		n.missedBy = nil
	}
	direct := n.Connected || n.answered.After(n.vouched)
	if direct {
		n.vouched = now
	} else if at := r.lastSighted(n); at.After(n.vouched) {
		n.vouched = at
	}
	was, alive := n.Unreachable, direct || heard
	n.CalledDead = !alive && r.Mourned(n)
	if alive {
		n.Unreachable, n.Silent, n.Rebooted = false, time.Time{}, time.Time{}
	} else if n.CalledDead || now.Sub(n.vouched) > Grace {
		n.Unreachable, n.confirmed, n.seconder, n.Silent = true, false, "", cmp.Or(n.Silent, now)
	}
	// Where only one witness is left, its word has to do, once the node has had the time to speak for itself.
	if !n.confirmed && n.seconder != "" && now.Sub(n.seconded) > Grace {
		n.confirm()
		return true
	}
	return n.Unreachable != was
}

// InDoubt reports whether the node may have changed unheard, and may yet say so.
func (n *Node) InDoubt() bool { return n.Reported() && !n.confirmed && !n.Unreachable }

// Reconnected puts the summary in doubt until the new uplink carries one. An uplink that says nothing keeps the node
// from being found unreachable, and must not keep old news alive.
func (n *Node) Reconnected() { n.confirmed, n.seconder = false, "" }

// StandBy takes the word of the node, or of a witness that hears it alive, that the summary held is its present one.
// One witness alone could be replaying it. It reports whether that ends the doubt.
func (r *Roster) StandBy(n *Node, speaker string, now time.Time) (news bool) {
	if n.confirmed {
		return false
	} else if n.seconder == "" {
		n.seconder, n.seconded = speaker, now
	}
	if speaker == n.Name || speaker != n.seconder || r.quorum() == 1 {
		n.confirm()
	}
	return n.confirmed
}
