package gossip

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/wire"
)

// rememberDead is how long a dead member is still reported and tried. memberlist forgets it in seconds.
const rememberDead = time.Hour

// View is what this node has heard. It outlives a restart of the gossip layer.
type View struct {
	heard func(wire.Member)
	// stirred rings with each piece of news.
	stirred bell.Bell

	mu      sync.Mutex
	members map[wire.Identity]wire.Member
	died    map[wire.Identity]time.Time
	// speakers has the living members that there has been news of, since takeSpeakers last ran.
	speakers map[wire.Identity]bool
	// unsent has the members that changed since Changes last ran; it is nil until Rewind.
	unsent map[wire.Identity]bool
}

// NewView returns an empty view. heard gets each change under memberlist's lock, so it must not block.
func NewView(heard func(wire.Member)) *View {
	return &View{heard: heard, stirred: bell.New(), members: map[wire.Identity]wire.Member{}, died: map[wire.Identity]time.Time{},
		speakers: map[wire.Identity]bool{}}
}

// NotifyJoin implements memberlist.EventDelegate.
func (v *View) NotifyJoin(n *memberlist.Node) { v.note(n, true) }

// NotifyUpdate implements memberlist.EventDelegate.
func (v *View) NotifyUpdate(n *memberlist.Node) { v.note(n, true) }

// NotifyLeave implements memberlist.EventDelegate.
func (v *View) NotifyLeave(n *memberlist.Node) { v.note(n, false) }

func (v *View) note(n *memberlist.Node, alive bool) {
	id, err := wire.ParseIdentity(n.Name)
	address, ok := netip.AddrFromSlice(n.Addr)
	if err != nil || !ok {
		return
	}
	member := wire.Member{Peer: wire.Peer{Identity: id, Address: netip.AddrPortFrom(address.Unmap(), n.Port)},
		Alive: alive, Summary: slices.Clone(n.Meta)}
	v.mu.Lock()
	v.set(member)
	v.mu.Unlock()
	v.heard(member)
}

// set stores a member. The caller holds mu.
func (v *View) set(member wire.Member) {
	v.members[member.Identity] = member
	if member.Alive {
		delete(v.died, member.Identity)
		v.speakers[member.Identity] = true
		v.stirred.Ring()
	} else {
		v.died[member.Identity] = time.Now()
	}
	if v.unsent != nil {
		v.unsent[member.Identity] = true
	}
}

// lose marks every member dead, as no more will be heard of them.
func (v *View) lose() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, member := range v.members {
		member.Alive = false
		v.set(member)
	}
}

// Members returns the view, sorted by name.
func (v *View) Members() []wire.Member {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.SortedFunc(maps.Values(v.members), func(a, b wire.Member) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Generation, b.Generation))
	})
}

// Rewind makes Changes start again from the whole view.
func (v *View) Rewind() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unsent = make(map[wire.Identity]bool, len(v.members))
	for id := range v.members {
		v.unsent[id] = true
	}
}

// Changes returns up to limit members that have changed since they were last returned.
func (v *View) Changes(limit int) []wire.Member {
	v.mu.Lock()
	defer v.mu.Unlock()
	var changed []wire.Member
	for id := range v.unsent {
		if len(changed) == limit {
			break
		}
		changed = append(changed, v.members[id])
		delete(v.unsent, id)
	}
	return changed
}

func (v *View) alive(id wire.Identity) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.members[id].Alive
}

func (v *View) size() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.members)
}

// takeSpeakers returns how many members there has been news of since the last call.
func (v *View) takeSpeakers() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	count := len(v.speakers)
	v.speakers = map[wire.Identity]bool{}
	return count
}

// anyAlive returns one living member other than self, or none.
func (v *View) anyAlive(self wire.Identity) []wire.Peer {
	v.mu.Lock()
	defer v.mu.Unlock()
	for id, member := range v.members { // in random order
		if member.Alive && id != self {
			return []wire.Peer{member.Peer}
		}
	}
	return nil
}

// anyDead forgets the long dead, and returns one of the others, or none.
func (v *View) anyDead() []wire.Peer {
	v.mu.Lock()
	defer v.mu.Unlock()
	var picked []wire.Peer
	for id, when := range v.died { // in random order
		if time.Since(when) > rememberDead {
			delete(v.died, id)
			delete(v.members, id)
			delete(v.unsent, id)
		} else if picked == nil {
			picked = []wire.Peer{v.members[id].Peer}
		}
	}
	return picked
}
