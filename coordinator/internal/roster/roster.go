package roster

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Roster is every node of one cluster.
type Roster struct {
	// nodes has the removed ones too.
	nodes map[string]*Node
	// order has the wanted nodes as the spec lists them, then the others by name.
	order []*Node
	// holders has, for each address, the node that the cloud last gave it to. It is nil until it is needed.
	holders map[netip.Addr]*Node
	// journal is nil outside a change.
	journal *Journal
}

// Load returns a roster of stored records, none of which is wanted until Want.
func Load(records []Record, now time.Time) (*Roster, error) {
	r := &Roster{nodes: map[string]*Node{}}
	for _, record := range records {
		n := &Node{Record: record, Contact: Contact{LastAlive: now, fromStore: !record.Spent && !record.Removed}}
		if n.Reported() {
			summary, err := wire.ParseSummary(n.Signed)
			if err != nil {
				return nil, fmt.Errorf("node %s: %w", n.Name, err)
			}
			n.Summary = summary
		}
		if n.Turn.Open() { // the time that the daemon was down is not the node's
			n.Turn.Began = now
			n.Turn.ReadySince = time.Time{}
			n.Turn.UnhealthySince = time.Time{}
		}
		// After the clock is set back, a wait that runs from one of these would last that much longer.
		for _, past := range []*time.Time{&n.Planned, &n.Requested, &n.Active, &n.Enrolled, &n.Ready, &n.Rebooted, &n.RebootBegan} {
			if past.After(now) {
				*past = now
			}
		}
		r.nodes[n.Name] = n
	}
	return r, nil
}

// entry returns a name's node. One that is new counts as removed.
func (r *Roster) entry(name string) *Node {
	if r.nodes[name] == nil {
		r.nodes[name] = &Node{Record: Record{Name: name, Removed: true}}
	}
	return r.handOut(r.nodes[name])
}

// Want makes the roster follow a spec. templates has one for each role, by name.
func (r *Roster) Want(wanted []cluster.Node, templates map[string]*desired.Template, now time.Time) {
	for _, n := range r.nodes {
		r.handOut(n).Wants = Wants{Floor: n.Floor, agent: n.agent}
	}
	r.order = nil
	r.holders = nil
	if r.journal != nil {
		r.journal.reordered = true
	}
	type place struct {
		quorum string
		index  int
	}
	taken := map[place]bool{}
	var newMembers []*Node
	for _, want := range wanted {
		n := r.entry(want.Name)
		own := place{want.Role.Traits().QuorumName(want.Role.Name), n.MemberIndex}
		if member := want.Role.Traits().Quorum; member && (n.Removed || !n.Traits().Quorum || taken[own]) {
			newMembers = append(newMembers, n)
		} else if member {
			taken[own] = true
		}
		if n.Removed {
			n.Record = Record{Name: n.Name, Generation: n.Generation, Seat: Seat{Planned: now}}
			n.Spent = true // so the next server starts a new generation
		}
		n.TakeSeat(want)
		n.Adopted = want.Adopted()
		n.Role = want.Role
		n.ofRole = templates[want.Role.Name]
		n.Latest = n.ofRole.Of(n.Foreign())
		n.Template = n.Latest
		r.order = append(r.order, n)
	}
	// A new member takes the lowest free place, so it succeeds one that was removed.
	free := map[string]int{}
	for _, n := range newMembers {
		quorum := n.QuorumName()
		for taken[place{quorum, free[quorum]}] {
			free[quorum]++
		}
		n.MemberIndex = free[quorum]
		free[quorum]++
	}

	for _, n := range r.nodes {
		if !n.Wanted() && !n.Removed {
			r.order = append(r.order, n)
		}
	}
	slices.SortFunc(r.order[len(wanted):], func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
}

// Nodes returns those that are wanted or still exist.
func (r *Roster) Nodes() []*Node {
	nodes := make([]*Node, 0, len(r.order))
	for _, n := range r.order {
		if !n.Removed {
			nodes = append(nodes, r.handOut(n))
		}
	}
	return nodes
}

// Size is about the number of Nodes, and costs nothing.
func (r *Roster) Size() int { return len(r.order) }

// Node returns nil for an unknown or removed node.
func (r *Roster) Node(name string) *Node {
	if n := r.nodes[name]; n != nil && !n.Removed {
		return r.handOut(n)
	}
	return nil
}

// Current returns the node if id is its present generation, or nil.
func (r *Roster) Current(id wire.Identity) *Node {
	if n := r.Node(id.Node); n != nil && n.Generation == id.Generation && !n.Spent {
		return n
	}
	return nil
}

// LastGeneration returns the generation on record for a name, also that of a removed node.
func (r *Roster) LastGeneration(name string) uint64 {
	if n := r.nodes[name]; n != nil {
		return n.Generation
	}
	return 0
}

// Departed stands for all the generations that have ended or are no longer wanted. It is 0 while there are none.
func (r *Roster) Departed() (sum uint64) {
	for _, n := range r.nodes {
		ended := n.Generation
		if ended > 0 && n.Wanted() && !n.Spent {
			ended--
		}
		if ended > 0 {
			hash := fnv.New64a()
			fmt.Fprintln(hash, n.Name, ended)
			sum += hash.Sum64()
		}
	}
	return sum
}
