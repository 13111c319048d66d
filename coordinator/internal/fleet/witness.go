package fleet

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/wire"
)

const (
	wantedWitnesses = 3
	// maxPings is how many a witness has under way.
	maxPings = 256
)

// appointWitnesses replaces those that are gone or no longer wanted, which lose the gossip key.
func (f *Fleet) appointWitnesses() {
	f.witnesses = slices.DeleteFunc(f.witnesses, func(l *Link) bool {
		if l.witness = l.current() && l.node.Wanted(); !l.witness {
			l.pings, l.dismissed = nil, true
			f.roster.Dismiss(l.node.Name)
		}
		return !l.witness
	})
	for _, l := range f.links { // in random order
		if len(f.witnesses) == wantedWitnesses {
			return
		}
		if !l.witness && l.node.Wanted() {
			l.witness, l.unsent.Witness, l.pings = true, true, map[uint64]wire.Identity{}
			f.witnesses = append(f.witnesses, l)
			l.Wake.Ring()
		}
	}
}

// overhear takes in what a witness says of other nodes.
func (l *Link) overhear(up wire.Up) {
	f := l.fleet
	for _, member := range up.Heard {
		if n := f.roster.Living(member.Identity); n != nil {
			l.hear(n, member.Summary, member.Alive)
			f.roster.Witnessed(l.node.Name, member.Identity, member.Alive)
			f.judge(n)
		}
	}
	for _, reply := range up.Replies {
		if n := f.roster.Living(l.pings[reply.ID]); n != nil && reply.Error == "" {
			n.Pinged(l.node.Name, slices.Contains(reply.Output, wire.Pong), time.Now())
			f.judge(n)
		}
		delete(l.pings, reply.ID)
	}
}

// glean takes the summaries that a dismissed witness still passes on. They are signed, so they need no one's word.
func (l *Link) glean(heard []wire.Member) {
	f := l.fleet
	for _, member := range heard {
		if n := f.roster.Living(member.Identity); n != nil && n.Hear(member.Summary, member.Alive, f.CA.ClusterID, time.Now()) {
			f.readdress(n)
			f.touch(n)
		}
	}
}

// hear takes in a summary that came on this link. alive is false for a dead member's last words.
func (l *Link) hear(n *roster.Node, signed []byte, alive bool) {
	f, now := l.fleet, time.Now()
	news := n.Hear(signed, alive, f.CA.ClusterID, now)
	if alive && n.Reported() && bytes.Equal(signed, n.Signed) && f.roster.StandBy(n, l.node.Name, now) || news {
		f.readdress(n)
		f.touch(n)
	}
}

// judge updates whether a node is unreachable.
func (f *Fleet) judge(n *roster.Node) {
	now, l := time.Now(), f.links[n.Name]
	if f.portError != nil && l == nil {
		n.RestartGrace(now)
		return
	}
	if !l.punctual() && f.roster.NeedsPing(n, now) {
		f.ping(n)
	}
	// A frozen node's connection stays open. With the witnesses' word, one missed heartbeat is enough.
	if l != nil && now.Sub(l.heard) > link.Overdue && f.roster.Mourned(n) {
		f.hangUp(n)
	}
	was := n.Unreachable
	if f.roster.Judge(n, now) {
		f.touch(n)
	}
	if n.Unreachable != was {
		slog.Info("reachability changed", "node", n.Name, "unreachable", n.Unreachable)
	}
}

// ping asks the witnesses to try a node where it last said that it is, whatever gossip says of that.
func (f *Fleet) ping(n *roster.Node) {
	spec := f.desired.Spec()
	if spec == nil || slices.ContainsFunc(f.witnesses, func(l *Link) bool { return len(l.pings) == maxPings && l.punctual() }) {
		return // it is asked again within a second
	}
	primary := spec.Primary()
	address := n.Server.Addresses[primary.Name]
	if at := slices.IndexFunc(n.Summary.Addresses, primary.CIDR.Contains); at >= 0 {
		address = n.Summary.Addresses[at]
	}
	peer := &wire.Peer{Identity: n.Identity(), Address: netip.AddrPortFrom(address, uint16(spec.GossipPort))}
	for _, l := range f.witnesses {
		if l.node != n && address.IsValid() && len(l.pings) < maxPings {
			request := wire.Request{ID: rand.Uint64(), Ping: peer}
			l.pings[request.ID], l.unsent.Requests = peer.Identity, append(l.unsent.Requests, request)
			l.Wake.Ring()
			n.Pinging(time.Now())
		}
	}
}
