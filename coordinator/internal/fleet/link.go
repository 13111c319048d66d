package fleet

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Link is the coordinator's end of one uplink. The fleet's mutex guards its fields.
type Link struct {
	// Wake fires when Next may have something.
	Wake bell.Bell

	fleet *Fleet
	node  *roster.Node
	end   func()

	heard        time.Time
	greeted      bool
	assignmentID uint64          // the one that the agent has
	incomplete   bool            // whether an earlier agent may have dropped a part of it
	hostsID      uint64          // the table that the agent has
	directory    *wire.Directory // as last sent
	agent        *wire.Agent     // the one in its assignment, if it is astray
	stale        bool
	// term is that of the node's newest certificate. keyringHeld is by its own word.
	term                     pki.Term
	keyringSent, keyringHeld uint64
	witness, dismissed       bool
	// pings has the subject of each one that a witness has yet to answer.
	pings map[uint64]wire.Identity
	// unsent gathers the small parts of the next message.
	unsent wire.Down
	// asked has where each open request's reply goes.
	asked map[uint64]chan<- wire.Reply
}

// Attach opens a link for an admitted node, in place of any that it has. end must close the connection, and not block.
func (f *Fleet) Attach(pass Pass, end func()) (*Link, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.roster.Living(pass.Identity)
	if n == nil {
		return nil, stranger
	}
	f.hangUp(n)
	l := &Link{Wake: bell.New(), fleet: f, node: n, end: end, heard: time.Now(), term: pass.term, stale: true, unsent: wire.Down{Held: n.Signed},
		asked: map[uint64]chan<- wire.Reply{}}
	f.links[n.Name], n.Connected = l, true
	n.Reconnected()
	if n.Refusal != nil && n.Refusal.Cause == wire.CauseProtocol {
		n.Refusal = nil
	}
	if n.Kind == setting.Bootstrap {
		f.servers[l] = true
	}
	f.appointWitnesses()
	f.judge(n)
	f.announce()
	return l, nil
}

// Close ends the link, unless a newer one has taken its place.
func (l *Link) Close() {
	l.fleet.locked(func() {
		if l.current() {
			l.fleet.hangUp(l.node)
		}
	})
}

func (l *Link) current() bool { return l.fleet.links[l.node.Name] == l }

// punctual reports whether there is a link, with no heartbeat missing. A frozen node's stays open for a while.
func (l *Link) punctual() bool { return l != nil && time.Since(l.heard) <= link.Late }

func (f *Fleet) hangUp(n *roster.Node) {
	l := f.links[n.Name]
	if l == nil {
		return
	}
	l.end()
	l.abandonRequests()
	delete(f.links, n.Name)
	delete(f.servers, l)
	n.Connected = false
	if l.witness {
		f.appointWitnesses()
	}
	f.announce()
}

// refresh has the link look for news. It does nothing on nil, a node with no link.
func (l *Link) refresh() {
	if l != nil {
		l.stale = true
		l.Wake.Ring()
	}
}

// Receive takes in one message. What does not verify is dropped.
func (l *Link) Receive(up wire.Up) error {
	if len(up.Heard) > wire.MaxHeard {
		return fmt.Errorf("a message tells of more than %d members, the limit", wire.MaxHeard)
	}
	f := l.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if !l.current() {
		return nil
	}
	l.heard, l.keyringHeld = time.Now(), cmp.Or(up.KeyringID, l.keyringHeld)
	l.node.Spoke(l.heard)
	if up.Hello != nil && !l.greeted {
		l.greeted, l.assignmentID, l.hostsID, l.keyringSent = true, up.Hello.AssignmentID, up.Hello.HostsID, up.KeyringID
		l.incomplete = up.Hello.Incomplete
		l.catchUp(up.Hello)
		l.refresh()
	}
	if up.Report != nil {
		l.node.SetReport(*up.Report)
		l.node.RebootBegan = time.Time{}
		f.touch(l.node)
	}
	l.deliver(up.Replies)
	l.hear(l.node, up.Summary, true)
	f.place(l.node)
	if l.witness {
		l.overhear(up)
	} else if l.dismissed {
		l.glean(up.Heard)
	}
	if up.Rebooting {
		l.node.RebootBegan = l.heard
		f.touch(l.node)
		f.hangUp(l.node)
	}
	return nil
}

// Next returns what the agent has yet to be told, or nil.
func (l *Link) Next() *wire.Down {
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	if !l.greeted || !l.current() {
		return nil
	}
	down, n := l.unsent, l.node
	l.unsent = wire.Down{}
	told := n.Wanted() && !l.fleet.restore.Unconfirmed
	if l.stale && told {
		l.stale = false
		if id := n.Template.ID(n.Particulars()); (id != l.assignmentID || l.incomplete) && !n.Astray() {
			l.incomplete = false
			l.assignmentID, down.AssignmentID, down.Assignment = id, id, n.Template.For(n.Particulars())
		}
		if directory := l.freshDirectory(); !reflect.DeepEqual(directory, l.directory) {
			l.directory, down.Directory = directory, directory
		}
	}
	if told {
		l.addKeys(&down)
		down.Hosts, l.hostsID = l.fleet.hosts.Since(l.hostsID)
	}
	if reflect.ValueOf(down).IsZero() {
		return nil
	}
	return &down
}
