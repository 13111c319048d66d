// Package netfilter reads listings of nftables and iptables, and works out which ports their rules drop. It does no I/O.
//
// It names a port only when that is certain. A condition that it cannot judge is followed both ways, and a port that
// may get through on either counts as open.
package netfilter

import (
	"math/big"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/setting"
)

// Table is a table of nftables or iptables.
type Table struct {
	// Name is as the operator's tool shows it: "inet filter" in nftables, and "filter" in iptables.
	Name   string
	chains map[string][]rule
	// entries are the chains at which an incoming packet starts.
	entries []entry
}

type entry struct {
	chain        string
	nat          bool
	dropsTheRest bool
}

type rule struct {
	conditions []condition
	verdict    verdict
	// target is the chain of a jump or a goTo.
	target string
}

type verdict int

const (
	carryOn verdict = iota
	accept
	drop
	redirect
	jump
	goTo
	goBack
)

// Connection is a new one to the node, from any address of one of its networks.
type Connection struct {
	Source      netip.Prefix
	Destination netip.Addr
	Interface   string
	protocol    string
}

// Dropped returns, for each table, those of the ports that it drops and no table before it does.
// A port that is redirected, as a container's published one is, is left out: the rules see another port, or none.
// A protocol that has no ports is asked about with all of them.
func Dropped(tables []Table, c Connection, ports []setting.Port) [][]setting.Port {
	dropped := make([][]setting.Port, len(tables))
	protocols := []string{"tcp", "udp"}
	for _, port := range ports {
		if !slices.Contains(protocols, port.Protocol) {
			protocols = append(protocols, port.Protocol)
		}
	}
	for _, name := range protocols {
		c.protocol = name
		left := setOf(ports, c.protocol)
		if left.Sign() == 0 {
			continue
		}
		for _, table := range tables {
			left = minus(left, table.redirects(c))
		}
		for i, table := range tables {
			open := both(left, table.admits(c))
			dropped[i] = append(dropped[i], portsOf(minus(left, open), c.protocol)...)
			left = open
		}
	}
	return dropped
}

// redirects returns the ports that the table may send elsewhere.
func (t Table) redirects(c Connection) *big.Int {
	w, ports := t.walker(c, redirect), noPorts
	for _, e := range t.entries {
		if e.nat {
			ports = either(ports, w.walk(e.chain).reached)
		}
	}
	return ports
}

// admits returns the ports that may get through every one of the table's entries.
func (t Table) admits(c Connection) *big.Int {
	w, ports := t.walker(c, accept), allPorts
	for _, e := range t.entries {
		if e.nat {
			continue
		}
		result := w.walk(e.chain)
		if e.dropsTheRest {
			ports = both(ports, result.reached)
		} else {
			ports = both(ports, either(result.reached, result.returned))
		}
	}
	return ports
}

// walker takes all ports through a table's chains at once, in search of one verdict.
type walker struct {
	table      Table
	connection Connection
	sought     verdict
	walked     map[string]outcome
}

// outcome has the ports that may meet the verdict in a chain, and those that may come back from it.
type outcome struct{ reached, returned *big.Int }

func (t Table) walker(c Connection, sought verdict) walker {
	return walker{t, c, sought, map[string]outcome{}}
}

func (w walker) walk(chain string) outcome {
	if result, known := w.walked[chain]; known {
		return result
	}
	w.walked[chain] = outcome{allPorts, allPorts} // the kernel allows no loop, so this only guards against a wrong listing
	result, left := outcome{noPorts, noPorts}, allPorts
	for _, r := range w.table.chains[chain] {
		matched, certain := r.match(w.connection)
		if r.verdict == carryOn || matched.Sign() == 0 {
			continue
		}
		matched = both(matched, left)
		gone := matched
		switch r.verdict {
		case w.sought:
			result.reached = either(result.reached, matched)
		case goBack:
			result.returned = either(result.returned, matched)
		case jump, goTo:
			inner := w.walk(r.target)
			result.reached = either(result.reached, both(matched, inner.reached))
			if r.verdict == jump {
				gone = minus(matched, inner.returned)
			} else {
				result.returned = either(result.returned, both(matched, inner.returned))
			}
		}
		if certain {
			left = minus(left, gone)
		}
	}
	result.returned = either(result.returned, left)
	w.walked[chain] = result
	return result
}
