// Package liveness decides which nodes are unreachable. It appoints the witnesses, which relay gossip and ping silent nodes.
package liveness

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/wire"
)

const (
	wantedWitnesses = 3
	// maxPings is how many a witness has under way.
	maxPings = 256
)

// Manager implements manager.Manager. The state's lock guards its fields.
type Manager struct {
	state *state.State
	// witnesses has, for each, the subject of every ping that it has yet to answer.
	witnesses map[*state.Link]map[uint64]wire.Identity
	gossip    gossip
}

// New returns a manager that follows the uplinks.
func New(s *state.State) *Manager {
	m := &Manager{state: s, witnesses: map[*state.Link]map[uint64]wire.Identity{}, gossip: gossip{}}
	s.Hooks.SpecChanged = append(s.Hooks.SpecChanged, m.appointWitnesses)
	s.Hooks.LinkChanged = append(s.Hooks.LinkChanged, m.linkChanged)
	s.Hooks.Received = append(s.Hooks.Received, m.overhear)
	return m
}

// Ensure notices silence.
func (m *Manager) Ensure(context.Context) (time.Duration, error) {
	m.state.Observe(func(live *state.Live) {
		for _, n := range live.Roster.Nodes() {
			m.check(live, n)
		}
	})
	return time.Second, nil
}

// Overheard reports whether gossip reaches a node.
func (m *Manager) Overheard(_ *state.View, n *roster.Node) bool { return m.gossip.overheard(n) }

func (m *Manager) linkChanged(live *state.Live, n *roster.Node) {
	if n.Connected {
		m.appointWitnesses(live)
		m.check(live, n)
		return
	}
	// Looking for a witness may take in every link, which a destroy must not do for each one that closes.
	for l := range m.witnesses {
		if l.Node == n {
			m.appointWitnesses(live)
			return
		}
	}
}

// appointWitnesses replaces those that are gone or no longer wanted, which lose the gossip key.
func (m *Manager) appointWitnesses(live *state.Live) {
	for l := range m.witnesses {
		if !live.IsOpen(l) || !l.Node.Wanted() {
			l.Witness = false
			l.Dismissed = true
			delete(m.witnesses, l)
			delete(m.gossip, l.Identity.Node)
		}
	}
	for _, l := range live.Links { // in random order
		if len(m.witnesses) == wantedWitnesses {
			return
		}
		if !l.Witness && l.Node.Wanted() {
			m.witnesses[l] = map[uint64]wire.Identity{}
			l.Witness = true
			l.Unsent.Witness = true
			l.Wake.Ring()
		}
	}
}

// overhear takes in what a witness says of other nodes.
func (m *Manager) overhear(live *state.Live, message state.Message) {
	pings, witness := m.witnesses[message.Link], message.Link.Identity.Node
	for _, member := range message.Heard {
		if n := live.Roster.Current(member.Identity); n != nil && message.Link.Witness {
			m.gossip.record(witness, member.Identity, member.Alive)
			m.check(live, n)
		}
	}
	for _, reply := range message.Replies {
		if n := live.Roster.Current(pings[reply.ID]); n != nil && reply.Error == "" {
			recordPing(n, witness, slices.Contains(reply.Output, wire.Pong), time.Now())
			m.check(live, n)
		}
		delete(pings, reply.ID)
	}
}

// check updates whether a node is unreachable.
func (m *Manager) check(live *state.Live, n *roster.Node) {
	now, l := time.Now(), live.Links[n.Name]
	if live.PortError != nil && l == nil {
		n.RestartGrace(now)
		return
	}
	if !l.Punctual() && m.gossip.needsPing(n, now) {
		m.ping(live, n)
	}
	// A frozen node's connection stays open. With the witnesses' word, one missed heartbeat is enough.
	if l != nil && now.Sub(l.Heard) > link.Overdue && m.gossip.confirmedDead(live.Roster, n) {
		live.HangUp(n)
	}
	was := n.Unreachable
	if m.gossip.judge(live.Roster, n, now) {
		live.Touch(n)
	}
	if n.Unreachable != was {
		slog.Info("reachability changed", "node", n.Name, "unreachable", n.Unreachable)
	}
}

// ping asks the witnesses to try a node where it last said that it is, whatever gossip says of that.
func (m *Manager) ping(live *state.Live, n *roster.Node) {
	spec := live.Desired.Spec()
	if spec == nil {
		return
	}
	for l, pings := range m.witnesses {
		if len(pings) == maxPings && l.Punctual() {
			return // it is asked again within a second
		}
	}
	primary := spec.Primary()
	address := n.Server.Addresses[primary.Name]
	if at := slices.IndexFunc(n.Summary.Addresses, primary.CIDR.Contains); at >= 0 {
		address = n.Summary.Addresses[at]
	}
	peer := &wire.Peer{Identity: n.Identity(), Address: netip.AddrPortFrom(address, uint16(spec.GossipPort))}
	for l, pings := range m.witnesses {
		if l.Node != n && address.IsValid() && len(pings) < maxPings {
			pings[l.Send(wire.Request{Ping: peer})] = peer.Identity
			n.Pings.Sent = time.Now()
		}
	}
}
