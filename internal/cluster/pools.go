package cluster

import (
	"cmp"
	"net/netip"
	"slices"
)

// FixedIP returns the address that the file gives the node on a network. It is not valid when there is none.
func (n Node) FixedIP(network string) netip.Addr {
	if addresses := n.Role.FixedIPs[network]; !n.Adopted() && n.Index < len(addresses) {
		return addresses[n.Index]
	}
	return netip.Addr{}
}

// LastAddress returns the end of a range, which is IPv4's broadcast address.
func LastAddress(cidr netip.Prefix) netip.Addr {
	bytes := cidr.Addr().AsSlice()
	for bit := cidr.Bits(); bit >= 0 && bit < 8*len(bytes); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return last
}

// inside reports whether an address lies between the range's two ends, which no interface may have.
func (n Network) inside(address netip.Addr) bool {
	return n.CIDR.Contains(address) && n.CIDR.Contains(address.Prev()) && n.CIDR.Contains(address.Next())
}

// Usable reports whether a node may have an address: any in the range but its two ends and the gateway.
func (n Network) Usable(address netip.Addr) bool { return n.inside(address) && address != n.Gateway() }

func (p AddressPool) contains(address netip.Addr) bool {
	return !address.Less(p.Start) && !p.End.Less(address)
}

// FreeRanges returns, in order, what a network hands out to whoever has no fixed address:
// its pool or else its whole range, less the gateway and every address that the file names.
func (s *Spec) FreeRanges(n Network) []AddressPool {
	kept := []netip.Addr{n.Gateway()}
	for _, chosen := range s.chosenAddresses() {
		kept = append(kept, chosen.address)
	}
	for _, role := range s.Roles {
		kept = append(kept, role.FixedIPs[n.Name]...)
	}
	slices.SortFunc(kept, netip.Addr.Compare)

	var free []AddressPool
	rest := cmp.Or(n.Pool, AddressPool{n.CIDR.Addr().Next(), LastAddress(n.CIDR).Prev()})
	for _, address := range kept {
		if rest.contains(address) {
			if address != rest.Start {
				free = append(free, AddressPool{rest.Start, address.Prev()})
			}
			rest.Start = address.Next()
		}
	}
	if rest.contains(rest.Start) {
		free = append(free, rest)
	}
	return free
}
