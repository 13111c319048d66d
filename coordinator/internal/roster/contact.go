package roster

import "time"

// Grace is how long a silent node keeps its standing when no witness knows of it. Agents reconnect well within it.
const Grace = 15 * time.Second

// Contact is what this daemon has heard of a node since it started. Package liveness judges by it.
type Contact struct {
	Connected bool
	// LastAlive is when the uplink or a witness last showed the node alive, and LastSpoke when the uplink last carried a message.
	LastAlive, LastSpoke time.Time
	// SilentSince is since when this daemon has called the node unreachable, and ConfirmedDead says that gossip does too.
	SilentSince   time.Time
	ConfirmedDead bool
	// UnhealthySince is since when this daemon has known the node's probe to fail.
	UnhealthySince time.Time
	Pings          Pings

	// fromStore means that the node has not been heard since its record was read from the store, or made from its server's mark.
	fromStore    bool
	confirmation confirmation
}

// Pings are the witnesses' tries of a node whose uplink is silent.
type Pings struct {
	// Sent is when they were last asked to, and Answered when one had an answer. MissedBy have had none since.
	Sent, Answered time.Time
	MissedBy       []string
}

// confirmation says whether the summary that is held is the living node's present one.
type confirmation struct {
	done bool
	// witness is the one that has said so by now, and at when it did.
	witness string
	at      time.Time
}

// Spoke notes that the node has sent something on its uplink, which outdates every ping.
func (c *Contact) Spoke(now time.Time) {
	c.LastSpoke = now
	c.Pings = Pings{}
}

// DoubtSummary lasts until ConfirmSummary. An uplink that says nothing keeps the node from being found unreachable,
// and must not keep old news alive.
func (c *Contact) DoubtSummary() { c.confirmation = confirmation{} }

// InDoubt reports whether the node may have changed unheard, and may yet say so.
func (n *Node) InDoubt() bool { return n.Reported() && !n.confirmation.done && !n.Unreachable }

// WitnessesNeeded is how many witnesses have to agree, so that one that lies is not believed.
func (r *Roster) WitnessesNeeded() int { return min(2, max(1, r.Size()-1)) }

// ConfirmSummary takes the word of the node, or of a witness that hears it alive, that the summary held is its present one.
// One witness alone could be replaying it. It reports whether that ends the doubt.
func (r *Roster) ConfirmSummary(n *Node, speaker string, now time.Time) bool {
	c := &n.confirmation
	if c.done {
		return false
	}
	if c.witness == "" {
		*c = confirmation{witness: speaker, at: now}
	}
	c.done = speaker == n.Name || speaker != c.witness || r.WitnessesNeeded() == 1
	n.fromStore = n.fromStore && !c.done
	return c.done
}

// ConfirmSummaryOfLoneWitness makes do with one witness's word once the node has had the time to speak for itself.
// It reports whether that ends the doubt.
func (c *Contact) ConfirmSummaryOfLoneWitness(now time.Time) bool {
	if c.confirmation.done || c.confirmation.witness == "" || now.Sub(c.confirmation.at) <= Grace {
		return false
	}
	c.confirmation.done = true
	c.fromStore = false
	return true
}

// RestartGrace gives a node its full time to call, from when the daemon begins to let nodes in.
func (n *Node) RestartGrace(now time.Time) {
	n.LastAlive = now
	n.Unreachable = false
	n.SilentSince = time.Time{}
	n.ConfirmedDead = false
}
