package roster

import "reflect"

// Journal can take back a change to a roster, and make it again.
type Journal struct {
	roster *Roster
	// nodes and order hold whichever version the roster does not have at present.
	nodes     map[*Node]*Node
	order     []*Node
	reordered bool
}

// Journal calls change, which may change any node that the roster returns meanwhile.
func (r *Roster) Journal(change func()) *Journal {
	r.journal = &Journal{roster: r, nodes: map[*Node]*Node{}, order: r.order}
	defer func() { r.journal = nil }()
	change()
	return r.journal
}

// handOut is on every way by which a node leaves the roster, so that no change can miss the journal.
func (r *Roster) handOut(n *Node) *Node {
	if r.journal != nil && r.journal.nodes[n] == nil {
		r.journal.nodes[n] = new(*n)
	}
	return n
}

// Changed returns the nodes whose records the change has altered.
func (j *Journal) Changed() (changed []*Node) {
	for n, other := range j.nodes {
		if !reflect.DeepEqual(&n.Record, &other.Record) {
			changed = append(changed, n)
		}
	}
	return changed
}

// Swap takes the change back, or makes it again. Nothing else may have changed in between.
func (j *Journal) Swap() {
	for n, other := range j.nodes {
		*n, *other = *other, *n
	}
	if j.reordered {
		j.roster.order, j.order = j.order, j.roster.order
		j.roster.holders = nil
	}
}
