package firewall

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// set holds a role's addresses of one IP version, so that one rule lets in any number of nodes.
type set struct {
	role string
	ipv6 bool
}

// plainRole matches what fits in a set's name, which has at most 31 characters.
var plainRole = text.NewPattern(`^[A-Za-z][\w-]{0,22}$`)

func (s set) name() string {
	suffix := s.role
	if !plainRole.MatchString(suffix) {
		// No role starts with a digit.
		suffix = fmt.Sprintf("0%.8x", sha256.Sum256([]byte(s.role)))
	}
	return byVersion(s.ipv6, prefixOfIPv4, prefixOfIPv6) + suffix
}

const prefixOfIPv4, prefixOfIPv6 = "muster4_", "muster6_"

func isOwnSet(name string) bool {
	return strings.HasPrefix(name, prefixOfIPv4) || strings.HasPrefix(name, prefixOfIPv6)
}

// members returns the set's addresses, sorted.
func (s set) members(table wire.HostsTable) []netip.Addr {
	return slices.DeleteFunc(table.AddressesOf(s.role), func(a netip.Addr) bool { return a.Is6() != s.ipv6 })
}

func byVersion[T any](ipv6 bool, four, six T) T {
	if ipv6 {
		return six
	}
	return four
}

// grant lets in some traffic from a range or else from a set. It is one rule in any firewall.
type grant struct {
	traffic wire.Traffic
	from    netip.Prefix
	set     set
}

func (g grant) ipv6() bool { return g.set.ipv6 || g.from.Addr().Is6() }

// protocol returns the traffic's number in an IP header, or 0 for all traffic.
func (g grant) protocol() int {
	protocol := setting.Protocol(g.traffic.Protocol)
	if protocol == setting.ICMP && g.ipv6() {
		protocol = setting.ICMPv6
	}
	return protocol.Number()
}

// grantsOf spells out a node's openings. A role gets a set for each IP version that the node's networks have.
func grantsOf(openings []wire.Opening, networks []wire.Network) (all []grant) {
	seen := map[grant]bool{}
	add := func(g grant) {
		if !seen[g] {
			seen[g], all = true, append(all, g)
		}
	}
	for _, o := range openings {
		for _, from := range o.Ranges {
			add(grant{traffic: o.Port, from: from})
		}
		for _, role := range o.Roles {
			for _, network := range networks {
				add(grant{traffic: o.Port, set: set{role, network.CIDR.Addr().Is6()}})
			}
		}
	}
	return all
}

func setsOf(grants []grant) (sets []set) {
	for _, g := range grants {
		if !g.from.IsValid() && !slices.Contains(sets, g.set) {
			sets = append(sets, g.set)
		}
	}
	return sets
}

func spell(addresses []netip.Addr) []string {
	words := make([]string, len(addresses))
	for i, address := range addresses {
		words[i] = address.String()
	}
	return words
}
