package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
)

// countsForQuorum needs the uplink, since a server that has just died looks ready until it is found unreachable.
func (n *Node) countsForQuorum() bool { return n.sound() && n.Connected }

// otherMembers returns the masters besides n that may have a place in etcd.
func (d *decider) otherMembers(n *Node) []Node {
	return slices.DeleteFunc(slices.Clone(d.Nodes), func(other Node) bool { return !other.member() || other.Name == n.Name })
}

// quorumAllows reports whether the other masters can carry on while this one takes its turn.
func (d *decider) quorumAllows(n *Node) bool {
	others, up := d.otherMembers(n), 0
	for _, other := range others {
		if other.countsForQuorum() {
			up++
		}
	}
	knownDown := n.Health != Up && !n.Unheard
	// One or two masters have no quorum to spare, and could otherwise never change.
	return up > (len(others)+1)/2 || up == len(others) || (knownDown && n.Order != nil && n.Order.SkipMembership)
}

// quorumObstacle says which masters keep this one from its turn.
func (d *decider) quorumObstacle(n *Node) string {
	lines := []string{n.Name + " has to wait: too few of the other masters are ready to keep a quorum"}
	for _, other := range d.otherMembers(n) {
		if other.countsForQuorum() {
			continue
		}
		trouble := cmp.Or(text.FirstLine(other.Trouble), "its last turn was cut short")
		if other.Health == Busy {
			trouble, _, _ = strings.Cut(trouble, ":") // each of its steps would make another event
		}
		line := other.Name + ": " + trouble
		if other.Stopped {
			line += " (muster retry " + other.Name + " starts it)"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

// mayCure reports whether a failed master may have new settings, which may be its cure, out of turn. Whatever failed,
// its etcd may still be serving. Without a quorum to spare that risk is taken, since masters may only be able to
// recover together; but not while starting a unit that someone stopped could bring the quorum back.
func (d *decider) mayCure(n *Node) bool {
	return d.quorumAllows(n) || !slices.ContainsFunc(d.Nodes, func(other Node) bool { return other.member() && other.Stopped })
}

// unsteadyMaster returns what to wait for if another master has only just come up, or begun to change, or else "".
// One that was ready for a moment proves nothing.
func (d *decider) unsteadyMaster(n *Node) string {
	for _, other := range d.otherMembers(n) {
		minReady := time.Duration(other.settings().MinReady)
		if (other.Health == Up || other.Health == Busy) && d.now.Sub(other.Since) < minReady {
			return fmt.Sprintf("giving %s %s to settle", other.Name, minReady)
		}
	}
	return ""
}
