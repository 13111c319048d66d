package rollout

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/cluster"
)

// candidate is a node that could open a turn for an operation now.
type candidate struct {
	*Node
	op    *operation
	delay int
}

// startBatch opens the turns of the first candidate, and of as many more of its role as the role can spare.
func (d *decider) startBatch() {
	queue := d.candidates()
	if len(queue) == 0 || d.steadying != "" {
		return
	}
	rank := d.ranking()
	slices.SortStableFunc(queue, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.delay, b.delay), cmp.Compare(rank(a.Node), rank(b.Node)))
	})
	first, size := queue[0], 1
	if !first.Quorum && first.Role != nil {
		size = first.limits().MaxUnavailable.Of(first.Role.Count + len(first.Role.Adopted))
	}
	queue = slices.DeleteFunc(queue, func(c candidate) bool { return c.Role != first.Role || c.delay != first.delay })
	for _, c := range queue[:min(size, len(queue))] {
		d.open(c.Node, c.op)
	}
}

// candidates returns the nodes that could start. On the way it cures failed nodes, and notes why others cannot start.
func (d *decider) candidates() (queue []candidate) {
	membersFirst := d.membersFirst()
	// A blocked turn lets other roles go ahead, but no more of its own.
	inTurn := map[*cluster.Role]bool{}
	for _, n := range d.Nodes {
		inTurn[n.Role] = inTurn[n.Role] || n.Turn.Open()
	}
	for i := range d.Nodes {
		n := &d.Nodes[i]
		op := n.awaited()
		if op != nil && op.cures != nil && op.cures(n) {
			if !d.cure(n, op) {
				continue
			}
			op = n.awaited()
		}
		if op == nil {
			continue
		}
		if obstacle := op.obstacleFor(n); obstacle != "" {
			d.obstacle = cmp.Or(d.obstacle, obstacle)
		} else if inTurn[n.Role] {
			continue
		} else if !op.risksQuorum || (d.quorumAdmits(n) && (n.Quorum || !membersFirst)) {
			c := candidate{Node: n, op: op}
			if op.delay != nil {
				c.delay = op.delay(n)
			}
			queue = append(queue, c)
		}
	}
	return queue
}

// cure starts an operation on a failed node with no turn, and never on two quorum members at once. It reports whether it did.
func (d *decider) cure(n *Node, op *operation) bool {
	if n.Quorum && op.risksQuorum {
		if !d.gate(n, d.mayCure(n)) {
			return false
		}
		n.Health, n.Since = Busy, d.now
	}
	op.start(d, n)
	return true
}

// startBackground opens a turn for the first node that can be spared for a background operation.
func (d *decider) startBackground() {
	for _, op := range operations {
		for i := range d.Nodes {
			n := &d.Nodes[i]
			if !op.background || n.Turn.Open() || !op.due(n) || op.obstacleFor(n) != "" {
				continue
			}
			if !op.risksQuorum || (d.quorumAllows(n) && d.unsteadyMember(n) == "") {
				d.open(n, op)
				return
			}
		}
	}
}

func (d *decider) open(n *Node, op *operation) {
	var t Turn
	if op.start != nil {
		t = op.start(d, n)
	}
	t.Operation, t.Stage, t.Began, t.Unproven = op.name, op.stages[0], d.now, n.Turn.Unproven
	d.set(n, t)
}
