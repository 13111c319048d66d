package roster

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Roster is every node of one cluster.
type Roster struct {
	nodes map[string]*Node
	// order has the wanted nodes as the spec lists them, then the others by name.
	order []*Node
	// views has, for each witness, what gossip says of each name.
	views map[string]map[string]sighting
	// holders has, for each address, the node that the cloud last gave it to. It is nil until it is needed.
	holders map[netip.Addr]*Node
}

// Restore returns a roster of stored records, none of which is wanted until Want.
func Restore(records []Record, now time.Time) (*Roster, error) {
	r := &Roster{nodes: map[string]*Node{}, views: map[string]map[string]sighting{}}
	for _, record := range records {
		n := &Node{Record: record, fromStore: !record.Spent && !record.Removed}
		if n.Reported() {
			var err error
			if n.Summary, err = wire.ParseSummary(n.Signed); err != nil {
				return nil, fmt.Errorf("node %s: %w", n.Name, err)
			}
		}
		if n.Turn.Open() {
			// The time that the daemon was down is not the node's.
			n.Turn.Began, n.Turn.ReadySince, n.Turn.UnhealthySince = now, time.Time{}, time.Time{}
		}
		// After the clock is set back, a wait that runs from one of these would last that much longer.
		for _, past := range []*time.Time{&n.Planned, &n.Requested, &n.Active, &n.Enrolled, &n.Ready, &n.Rebooted, &n.RebootBegan} {
			if past.After(now) {
				*past = now
			}
		}
		n.vouched, r.nodes[n.Name] = now, n
	}
	return r, nil
}

// Want makes the roster follow a spec. templates has one for each role, by name.
func (r *Roster) Want(wanted []cluster.Node, templates map[string]*desired.Template, now time.Time) {
	for _, n := range r.nodes {
		n.Role, n.Template, n.Latest = nil, nil, nil
	}
	r.order, r.holders = nil, nil
	etcdIndexes := map[int]bool{}
	var newMasters []*Node
	for _, want := range wanted {
		n := r.nodes[want.Name]
		if n == nil {
			n = &Node{Record: Record{Name: want.Name, Removed: true}}
			r.nodes[n.Name] = n
		}
		if master := want.Role.Kind == setting.Master; master && (n.Removed || n.Kind != setting.Master || etcdIndexes[n.EtcdIndex]) {
			newMasters = append(newMasters, n)
		} else if master {
			etcdIndexes[n.EtcdIndex] = true
		}
		if n.Removed {
			// The generation is spent, so the next server starts a new one.
			n.Record = Record{Name: n.Name, Generation: n.Generation, Planned: now, Life: Life{Spent: true}}
		}
		n.Role, n.Index, n.Latest = want.Role, want.Index, templates[want.Role.Name].Of(want.Adopted())
		n.Template, n.Adopted = n.Latest, want.Adopted()
		n.RoleName, n.Kind = want.Role.Name, want.Role.Kind
		r.order = append(r.order, n)
	}
	// A new master takes the lowest free place, so it succeeds one that was removed.
	free := 0
	for _, n := range newMasters {
		for etcdIndexes[free] {
			free++
		}
		n.EtcdIndex, etcdIndexes[free] = free, true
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
	return slices.DeleteFunc(slices.Clone(r.order), func(n *Node) bool { return n.Removed })
}

// Size is about the number of Nodes, and costs nothing.
func (r *Roster) Size() int { return len(r.order) }

// Node returns nil for an unknown or removed node.
func (r *Roster) Node(name string) *Node {
	if n := r.nodes[name]; n != nil && !n.Removed {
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

// Departed stands for all the lives that have ended or are no longer wanted. It is 0 while there are none.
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

// Living returns the node if id is its present life, or nil.
func (r *Roster) Living(id wire.Identity) *Node {
	if n := r.Node(id.Node); n != nil && n.Generation == id.Generation && !n.Spent {
		return n
	}
	return nil
}

// Peers returns up to count enrolled nodes other than self: those of kept that still qualify, then the first candidates.
func (r *Roster) Peers(self *Node, kept []wire.Identity, count int, candidates iter.Seq[*Node]) []*Node {
	var peers []*Node
	consider := func(n *Node) {
		if n != nil && n != self && n.Wanted() && n.PublicKey != nil && !slices.Contains(peers, n) {
			peers = append(peers, n)
		}
	}
	for _, id := range kept {
		consider(r.Living(id))
	}
	for n := range candidates {
		if len(peers) >= count {
			break
		} else if !n.Unreachable && (!n.Adopted || len(n.Server.Addresses) > 0) {
			consider(n)
		}
	}
	return peers
}

// Remove forgets all but the node's name and generation.
func (n *Node) Remove() {
	*n = Node{Record: Record{Name: n.Name, Generation: n.Generation, Removed: true}}
}
