// Package ipam chooses nodes' addresses for the providers that have no cloud to do it. It does no I/O.
package ipam

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

// Table has addresses by node.
type Table map[string][]netip.Addr

// outsider owns what is reserved. No node has that name.
const outsider = "something outside the cluster"

// Assign gives each wanted node an address on each of its networks, in the spec's order: its fixed one, else the one that
// its server holds, else the one on record, else the lowest free in the pool. A node that is leaving keeps those on record,
// and nothing held, recorded or reserved goes to another node. An error comes with a table that lacks some addresses.
func Assign(c provider.Cluster, held Table, reserved []netip.Addr) (Table, error) {
	recorded := Table{}
	if c.Addresses != nil {
		for node, addresses := range c.Addresses() {
			recorded[node] = slices.SortedFunc(maps.Values(addresses), netip.Addr.Compare)
		}
	}
	a := assigner{spec: c.Spec, held: held, recorded: recorded, owners: map[netip.Addr]string{}, assigned: maps.Clone(recorded)}
	for _, table := range []Table{recorded, {outsider: reserved}, held} {
		for node, addresses := range table {
			for _, address := range addresses {
				a.owners[address] = node
			}
		}
	}
	nodes := c.Spec.Nodes()
	for _, node := range nodes {
		a.assigned[node.Name] = nil
	}
	var err error
	for _, network := range c.Spec.Networks {
		err = cmp.Or(err, a.assign(network, nodes))
	}
	return a.assigned, err
}

type assigner struct {
	spec                     *cluster.Spec
	held, recorded, assigned Table
	owners                   map[netip.Addr]string
}

func (a *assigner) give(node string, address netip.Addr) {
	a.owners[address], a.assigned[node] = node, append(a.assigned[node], address)
}

func (a *assigner) assign(network cluster.Network, nodes []cluster.Node) (err error) {
	var needy []string
	for _, node := range nodes {
		if !slices.Contains(node.Role.Networks, network.Name) {
			continue
		}
		fixed := node.FixedIP(network.Name)
		address := cmp.Or(fixed, within(network.CIDR, a.held[node.Name]), within(network.CIDR, a.recorded[node.Name]))
		switch owner := a.owners[address]; {
		case network.Usable(address) && (owner == "" || owner == node.Name):
			a.give(node.Name, address)
		case fixed.IsValid():
			err = cmp.Or(err, fmt.Errorf("cannot give %s the address %s on network %s: %s has it; choose another, or free it in an earlier apply",
				node.Name, fixed, network.Name, owner))
		default:
			needy = append(needy, node.Name)
		}
	}
	for _, pool := range a.spec.FreeRanges(network) {
		for address := pool.Start; len(needy) > 0 && !pool.End.Less(address); address = address.Next() {
			if a.owners[address] == "" {
				a.give(needy[0], address)
				needy = needy[1:]
			}
		}
	}
	if len(needy) > 0 && err == nil {
		err = fmt.Errorf("cannot give %s an address: network %s (%s) is full, and needs room for %d more; widen its cidr or pool, or lower a count",
			needy[0], network.Name, network.CIDR, len(needy))
	}
	return err
}

// Attached returns those of a node's addresses that its server is given, in the spec's order.
func (t Table) Attached(spec *cluster.Spec, node string) []netip.Addr {
	var attached []netip.Addr
	for _, network := range spec.Networks {
		if address := within(network.CIDR, t[node]); address.IsValid() && !network.Unattached {
			attached = append(attached, address)
		}
	}
	return attached
}

func within(cidr netip.Prefix, addresses []netip.Addr) netip.Addr {
	if at := slices.IndexFunc(addresses, cidr.Contains); at >= 0 {
		return addresses[at]
	}
	return netip.Addr{}
}

// ByNetwork matches addresses to the spec's networks, and leaves out those that lie in none. Of two in one network, the first counts.
func ByNetwork(spec *cluster.Spec, addresses []netip.Addr) map[string]netip.Addr {
	if len(addresses) == 0 {
		return nil
	}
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
