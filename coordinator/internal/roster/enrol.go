package roster

import (
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/wire"
)

// Claim is what is known of a caller that has shown a node's token.
type Claim struct {
	Key  ed25519.PublicKey
	From netip.Addr
	// FromNode names another node to which the cloud gave From.
	FromNode string
	// Servers are the ids that the caller gives for its server. NeedsServer says that the cloud tells each server its own.
	Servers     []string
	NeedsServer bool
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime + " MST") }

// Enrol binds a key to this generation. The first use of the token that cannot be the node's own raises its Alarm.
func (n *Node) Enrol(c Claim, now time.Time) *wire.Refusal {
	ifLost, ifLate := "delete its server and run muster apply", "muster retry "+n.Name
	if n.Adopted {
		ifLost, ifLate = "run "+n.AdoptCommand(), n.AdoptCommand()
	}
	alarm := func(what string) {
		if n.Alarm == "" {
			n.Alarm = fmt.Sprintf("%s, from %s at %s", what, c.From, stamp(now))
		}
	}
	switch misplaced := n.misplaces(c); {
	case n.PublicKey.Equal(c.Key):
		return nil
	case n.PublicKey != nil:
		alarm("its token was used a second time, for another key")
		n.Refusal = &wire.Refusal{Cause: wire.CauseTokenSpent, Message: fmt.Sprintf(
			"the token of %s is spent: it enrolled another key at %s; if this is that node and it lost its key, %s", n.Name, stamp(n.Enrolled), ifLost)}
	case misplaced != "":
		// The node's own server may yet call, so this is not its Refusal.
		alarm("its token was used " + misplaced)
		return &wire.Refusal{Cause: wire.CauseTokenMisplaced, Message: fmt.Sprintf("the token of %s is for another server than this one", n.Name)}
	case now.After(n.TokenExpires):
		n.Refusal = &wire.Refusal{Cause: wire.CauseTokenExpired, Message: fmt.Sprintf("the token of %s expired at %s: run %s", n.Name, stamp(n.TokenExpires), ifLate)}
	default:
		n.PublicKey, n.Enrolled, n.vouched, n.Refusal = c.Key, now, now, nil
		n.fromStore = false
	}
	return n.Refusal
}

// misplaces says how a caller differs from the server that the token was made for, or nothing.
func (n *Node) misplaces(c Claim) string {
	own := func(id string) bool { return strings.EqualFold(id, n.Server.ServerID) }
	switch {
	case c.FromNode != "":
		return "at the address of " + c.FromNode
	case n.Adopted:
	case n.Server.ServerID == "" && n.HadServer:
		return "after its server had gone"
	case n.Server.ServerID != "" && c.NeedsServer && !slices.ContainsFunc(c.Servers, own):
		return "by a caller without its server's id"
	}
	return ""
}

func (n *Node) wasGiven(address netip.Addr) bool {
	for _, given := range n.Server.Addresses {
		if given == address {
			return !n.Adopted
		}
	}
	return address.IsValid() && n.Server.FloatingIP == address
}

// Holder names the node, other than this one, to which the cloud gave an address.
func (r *Roster) Holder(address netip.Addr, other *Node) string {
	if other.wasGiven(address) {
		return ""
	}
	if r.holders == nil {
		r.holders = map[netip.Addr]*Node{}
		for _, n := range r.order {
			r.NoteAddresses(n)
		}
	}
	if n := r.holders[address]; n != nil && n.wasGiven(address) {
		return n.Name
	}
	return ""
}

// NoteAddresses tells Holder of a change to a node's Server.
func (r *Roster) NoteAddresses(n *Node) {
	if r.holders == nil || n.Adopted {
		return
	}
	for _, address := range n.Server.Addresses {
		r.holders[address] = n
	}
	r.holders[n.Server.FloatingIP] = n
}

// Usurped says which other node's address a node reports as its own, or nothing.
func (r *Roster) Usurped(n *Node) string {
	for _, address := range n.Summary.Addresses {
		if holder := r.Holder(address, n); holder != "" {
			return fmt.Sprintf("reports the address %s, which belongs to %s", address, holder)
		}
	}
	return ""
}
