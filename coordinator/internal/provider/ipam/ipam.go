// Package ipam chooses nodes' addresses for the providers that have no cloud to do it. It does no I/O.
package ipam

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/pkg/cluster"
)

// Table has addresses by node.
type Table map[string][]netip.Addr

// Allocator remembers what nodes held, so that a server that vanished can be made again at the same addresses.
// The zero value is ready, and it is safe for concurrent use.
type Allocator struct {
	mu     sync.Mutex
	former map[string]Table // by cluster id; guarded by mu
}

// Assign gives each wanted node an address on each of its networks, in the spec's order: the one that it holds, else the
// one that it last held if that is free, else the lowest free. Nothing held or reserved goes to another node.
// When a network is full, the error comes with a table that lacks those addresses.
func (a *Allocator) Assign(clusterID string, spec *cluster.Spec, held Table, reserved []netip.Addr) (Table, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.former == nil {
		a.former = map[string]Table{}
	}
	if a.former[clusterID] == nil {
		a.former[clusterID] = Table{}
	}
	former, taken := a.former[clusterID], map[netip.Addr]bool{}
	for _, address := range reserved {
		taken[address] = true
	}
	for node, addresses := range held {
		// The newest come first. An older one stays for a network that the node has lost.
		lost := slices.DeleteFunc(former[node], func(old netip.Addr) bool { return slices.Contains(addresses, old) })
		former[node] = slices.Concat(addresses, lost)
		for _, address := range addresses {
			taken[address] = true
		}
	}

	var full error
	nodes, assigned := spec.Nodes(), Table{}
	for _, network := range spec.Networks {
		var needy []string
		for _, node := range nodes {
			if !slices.Contains(node.Role.Networks, network.Name) {
				continue
			}
			address := within(network.CIDR, former[node.Name])
			if usable(network, address) && (!taken[address] || slices.Contains(held[node.Name], address)) {
				taken[address], assigned[node.Name] = true, append(assigned[node.Name], address)
			} else {
				needy = append(needy, node.Name)
			}
		}
		for address := network.Gateway().Next(); len(needy) > 0 && usable(network, address); address = address.Next() {
			if !taken[address] {
				assigned[needy[0]], needy = append(assigned[needy[0]], address), needy[1:]
			}
		}
		if len(needy) > 0 && full == nil {
			full = fmt.Errorf("cannot give %s an address: network %s (%s) is full, and needs room for %d more; widen its cidr or lower a count",
				needy[0], network.Name, network.CIDR, len(needy))
		}
	}
	return assigned, full
}

// usable leaves out the network's own address, the gateway and the last, which is IPv4's broadcast.
func usable(network cluster.Network, address netip.Addr) bool {
	return network.CIDR.Contains(address) && network.Gateway().Less(address) && network.CIDR.Contains(address.Next())
}

func within(cidr netip.Prefix, addresses []netip.Addr) netip.Addr {
	if at := slices.IndexFunc(addresses, cidr.Contains); at >= 0 {
		return addresses[at]
	}
	return netip.Addr{}
}

// ByNetwork matches addresses to the spec's networks, and leaves out those that lie in none.
func ByNetwork(spec *cluster.Spec, addresses []netip.Addr) map[string]netip.Addr {
	named := map[string]netip.Addr{}
	for _, network := range spec.Networks {
		if address := within(network.CIDR, addresses); address.IsValid() {
			named[network.Name] = address
		}
	}
	return named
}

// Join returns addresses as the text of a plan's field.
func Join(addresses []netip.Addr) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = address.String()
	}
	return strings.Join(texts, ", ")
}
