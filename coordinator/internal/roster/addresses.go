package roster

import (
	"fmt"
	"net/netip"
)

func wasGiven(n *Node, address netip.Addr) bool {
	for _, given := range n.Server.Addresses {
		if given == address {
			return !n.Adopted
		}
	}
	return address.IsValid() && n.Server.FloatingIP == address
}

// Holder names the node, other than this one, to which the cloud gave an address.
func (r *Roster) Holder(address netip.Addr, other *Node) string {
	if wasGiven(other, address) {
		return ""
	}
	if r.holders == nil {
		r.holders = map[netip.Addr]*Node{}
		for _, n := range r.order {
			r.NoteAddresses(n)
		}
	}
	if n := r.holders[address]; n != nil && wasGiven(n, address) {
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
