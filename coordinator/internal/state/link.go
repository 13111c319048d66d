package state

import (
	"math/rand/v2"
	"time"

	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/wire"
)

// Link is the coordinator's end of one uplink. The state's lock guards it.
type Link struct {
	// Identity is the generation that was admitted.
	Identity wire.Identity
	Node     *roster.Node
	// Wake fires when there may be something to send. Stale means that the assignment or the directory may have changed.
	Wake  bell.Bell
	Stale bool
	// Unsent gathers the small parts of the next message.
	Unsent wire.Down

	// Heard is when the last message came, and Hello is nil before the first.
	Heard time.Time
	Hello *wire.Hello
	// AssignmentID and KeyringID are those that the agent has, and Term is that of its newest certificate.
	AssignmentID, KeyringID uint64
	Term                    pki.Term
	// Offers are the files that the agent would publish, by name. They are nil until it has come as far as that.
	Offers map[string][]byte
	// Invitation is the last that was made for the node. It goes once the node no longer asks for it.
	Invitation *wire.Invitation
	// Witness means that it relays gossip, and Dismissed that it did.
	Witness, Dismissed bool

	end func()
	// asked has where each open request's reply goes.
	asked map[uint64]chan<- wire.Reply
}

// Attach opens a link for a node, in place of any that it has. end must close the connection, and not block.
func (live *Live) Attach(n *roster.Node, end func()) *Link {
	live.HangUp(n)
	l := &Link{
		Identity: n.Identity(),
		Node:     n,
		Wake:     bell.New(),
		Unsent:   wire.Down{Held: n.Signed},
		Heard:    time.Now(),
		end:      end,
		asked:    map[uint64]chan<- wire.Reply{},
	}
	live.Links[n.Name] = l
	n.Connected = true
	n.DoubtSummary()
	call(live.state.Hooks.LinkChanged, live, n)
	live.Announce()
	return l
}

// HangUp ends a node's link, if it has one.
func (live *Live) HangUp(n *roster.Node) {
	l := live.Links[n.Name]
	if l == nil {
		return
	}
	l.end()
	for _, waiting := range l.asked {
		close(waiting)
	}
	clear(l.asked)
	delete(live.Links, n.Name)
	n.Connected = false
	call(live.state.Hooks.LinkChanged, live, n)
	live.Announce()
}

// Close ends a link, unless a newer one has taken its place.
func (s *State) Close(l *Link) {
	s.Observe(func(live *Live) {
		if live.IsOpen(l) {
			live.HangUp(l.Node)
		}
	})
}

// IsOpen reports whether a link is still its node's.
func (v *View) IsOpen(l *Link) bool { return v.Links[l.Identity.Node] == l }

// Refresh has the link look for news. It does nothing on nil, a node with no link.
func (l *Link) Refresh() {
	if l != nil {
		l.Stale = true
		l.Wake.Ring()
	}
}

// Punctual reports whether there is a link, with no heartbeat missing. A frozen node's stays open for a while.
func (l *Link) Punctual() bool { return l != nil && time.Since(l.Heard) <= link.Late }

// Greeted reports whether there is a link, on which the agent has said what it has.
func (l *Link) Greeted() bool { return l != nil && l.Hello != nil }

// Send queues a request, and returns the id that its reply will have.
func (l *Link) Send(request wire.Request) uint64 {
	request.ID = rand.Uint64()
	l.Unsent.Requests = append(l.Unsent.Requests, request)
	l.Wake.Ring()
	return request.ID
}

// Deliver hands replies to those who asked.
func (l *Link) Deliver(replies []wire.Reply) {
	for _, reply := range replies {
		if waiting := l.asked[reply.ID]; waiting != nil {
			delete(l.asked, reply.ID)
			waiting <- reply
		}
	}
}
