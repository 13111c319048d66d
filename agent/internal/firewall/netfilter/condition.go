package netfilter

import (
	"math/big"
	"net/netip"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// condition holds when a field has one of the values. The zero value is one that cannot be judged.
type condition struct {
	field field
	// values are in nft's notation: 80, 80-90, 10.0.0.0/8, 10.0.0.1-10.0.0.9, eth*, tcp, new.
	values  []string
	negated bool
}

type field int

const (
	unknown field = iota
	family
	protocol
	state
	packetType
	inInterface
	source
	destination
	port
)

type answer int

const (
	no answer = iota
	maybe
	yes
)

func answerTo(holds bool) answer {
	if holds {
		return yes
	}
	return no
}

// match returns the ports on which the rule may apply to the connection, and whether it is certain to.
func (r rule) match(c Connection) (ports *big.Int, certain bool) {
	ports, certain = allPorts, true
	for _, cond := range r.conditions {
		if named, ok := cond.ports(); ok {
			ports = both(ports, named)
			continue
		}
		switch cond.holds(c) {
		case no:
			return noPorts, true
		case maybe:
			certain = false
		}
	}
	return ports, certain
}

// ports is for a condition on the port, all of whose values are numbers.
func (cond condition) ports() (*big.Int, bool) {
	if cond.field != port {
		return nil, false
	}
	set := noPorts
	for _, value := range cond.values {
		first, last := ends(value)
		from, fromErr := strconv.ParseUint(first, 10, 16)
		to, toErr := strconv.ParseUint(last, 10, 16)
		if fromErr != nil || toErr != nil {
			return nil, false
		}
		set = either(set, span(int(from), int(to)))
	}
	if cond.negated {
		set = minus(allPorts, set)
	}
	return set, true
}

func (cond condition) holds(c Connection) answer {
	if cond.field == unknown {
		return maybe
	}
	best := no
	for _, value := range cond.values {
		best = max(best, c.has(cond.field, value))
	}
	if cond.negated {
		return yes - best
	}
	return best
}

// hasProtocol takes a name or a number. Listings take their names from /etc/protocols, which has some that muster lacks.
func (c Connection) hasProtocol(value string) answer {
	own := setting.Protocol(c.protocol)
	if own == setting.ICMP && c.Destination.Is6() {
		own = setting.ICMPv6
	}
	var named setting.Protocol
	// There, ipip is 94 and not 4.
	if err := named.UnmarshalText([]byte(value)); (err != nil || value == "ipip") && !own.HasPorts() {
		return maybe
	}
	return answerTo(named == own)
}

func (c Connection) has(f field, value string) answer {
	// VRRP, OSPF and their like may be sent to a group.
	if value == "" || ((f == destination || f == packetType) && !setting.Protocol(c.protocol).HasPorts()) {
		return maybe
	}
	switch f {
	case family:
		return answerTo((value == "ipv4") == c.Destination.Is4())
	case protocol:
		return c.hasProtocol(value)
	case state:
		if value == "untracked" {
			return maybe
		}
		return answerTo(value == "new")
	case packetType:
		return answerTo(value == "host" || value == "unicast")
	case inInterface:
		prefix, wild := strings.CutSuffix(value, "*")
		return answerTo(value == c.Interface || (wild && strings.HasPrefix(c.Interface, prefix)))
	case source:
		return covers(value, c.Source)
	case destination:
		return covers(value, netip.PrefixFrom(c.Destination, c.Destination.BitLen()))
	}
	return maybe
}

// covers says maybe when the value has only some of the network's addresses.
func covers(value string, network netip.Prefix) answer {
	if prefix, err := netip.ParsePrefix(value); err == nil {
		if prefix.Overlaps(network) && prefix.Bits() > network.Bits() {
			return maybe
		}
		return answerTo(prefix.Overlaps(network))
	}
	first, last := ends(value)
	from, fromErr := netip.ParseAddr(first)
	to, toErr := netip.ParseAddr(last)
	switch {
	case fromErr != nil || toErr != nil:
		return maybe
	case !network.IsSingleIP() && (network.Contains(from) || network.Contains(to)):
		return maybe
	}
	return answerTo(from.Compare(network.Addr()) <= 0 && to.Compare(network.Addr()) >= 0)
}

// ends returns those of a range, or a single value twice.
func ends(value string) (first, last string) {
	if first, last, isRange := strings.Cut(value, "-"); isRange {
		return first, last
	}
	return value, value
}
