package liveness

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// pingPause is the time between two rounds of pings to a node that may be alive.
const pingPause = roster.Grace / 5

// gossip has, for each witness, what its gossip says of each name.
type gossip map[string]map[string]sighting

type sighting struct {
	generation uint64
	alive      bool
}

func (g gossip) record(witness string, id wire.Identity, alive bool) {
	if g[witness] == nil {
		g[witness] = map[string]sighting{}
	}
	g[witness][id.Node] = sighting{id.Generation, alive}
}

// says reports whether some other witness hears the node, and whether some calls it dead.
func (g gossip) says(n *roster.Node) (alive, dead bool) {
	for witness, view := range g {
		if s, known := view[n.Name]; known && s.generation == n.Generation && witness != n.Name {
			alive = alive || s.alive
			dead = dead || !s.alive
		}
	}
	return alive, dead
}

// lastSighted is when a witness that hears the node last spoke. One that has fallen silent must not stretch the node's grace.
func (g gossip) lastSighted(r *roster.Roster, n *roster.Node) (at time.Time) {
	for name, view := range g {
		witness := r.Node(name)
		if witness != nil && witness != n && view[n.Name] == (sighting{n.Generation, true}) && witness.LastSpoke.After(at) {
			at = witness.LastSpoke
		}
	}
	return at
}

// overheard reports whether a witness other than the node hears it alive, or, of a witness, whether it hears another.
func (g gossip) overheard(n *roster.Node) bool {
	for name, s := range g[n.Name] {
		if s.alive && name != n.Name {
			return true
		}
	}
	alive, _ := g.says(n)
	return alive
}

// needsPing reports whether the witnesses should now ping a node whose uplink is silent. Anyone with the gossip key can
// have a member called dead for good, but cannot keep it from answering.
func (g gossip) needsPing(n *roster.Node, now time.Time) bool {
	alive, dead := g.says(n)
	pause := pingPause
	if n.Unreachable {
		pause = roster.Grace
	}
	return n.MayBeEnrolled() && !alive && (dead || now.Sub(n.LastAlive) > pingPause) && now.Sub(n.Pings.Sent) > pause
}

// recordPing takes in whether the node answered a witness. One witness's answer stands for the whole round.
func recordPing(n *roster.Node, witness string, answered bool, now time.Time) {
	if answered {
		n.Pings.Answered = now
		n.Pings.MissedBy = nil
	} else if now.Sub(n.Pings.Answered) > pingPause/2 && !slices.Contains(n.Pings.MissedBy, witness) {
		n.Pings.MissedBy = append(slices.Clone(n.Pings.MissedBy), witness)
	}
}

// confirmedDead reports whether gossip calls the node dead, no witness hears it, and enough have pinged it in vain.
func (g gossip) confirmedDead(r *roster.Roster, n *roster.Node) bool {
	alive, dead := g.says(n)
	return dead && !alive && len(n.Pings.MissedBy) >= r.WitnessesNeeded()
}

// judge decides whether a node is unreachable: its uplink is silent, and no witness hears it. It reports a change.
func (g gossip) judge(r *roster.Roster, n *roster.Node, now time.Time) (changed bool) {
	was := n.Unreachable
	if !n.MayBeEnrolled() {
		n.RestartGrace(now)
		return was
	}
	heard, _ := g.says(n)
	if heard {
		n.Pings.MissedBy = nil
	}
	direct := n.Connected || n.Pings.Answered.After(n.LastAlive)
	if direct {
		n.LastAlive = now
	} else if at := g.lastSighted(r, n); at.After(n.LastAlive) {
		n.LastAlive = at
	}
	n.ConfirmedDead = !direct && g.confirmedDead(r, n)
	if direct || heard {
		n.Unreachable = false
		n.SilentSince = time.Time{}
		// A reboot for a failing probe has worked only once that passes.
		if probe := n.Report.Step(wire.HealthStep); probe.Name == "" || probe.State == wire.StepDone {
			n.Rebooted = time.Time{}
		}
	} else if n.ConfirmedDead || now.Sub(n.LastAlive) > roster.Grace {
		n.Unreachable = true
		n.SilentSince = cmp.Or(n.SilentSince, now)
		n.DoubtSummary()
	}
	return n.ConfirmSummaryOfLoneWitness(now) || n.Unreachable != was
}
