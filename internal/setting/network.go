package setting

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
)

// Isolation holds the keys of a network that TripleO calls isolated.
type Isolation struct {
	// Label stands for the network in host names. Without it, the name does, less its underscores. At most 32 characters.
	Label string `json:"label,omitempty" public:"true"`
	// Unattached means that muster reserves each node's address, and leaves the interface to the role's network step.
	// The first network cannot be unattached.
	Unattached bool `json:"unattached,omitempty"`
	// VLAN, from 1 to 4094, is passed to the network step.
	VLAN int `json:"vlan,omitempty"`
	// GatewayIP is the network's router, whose address no node gets. Without it, the range's first address is.
	GatewayIP netip.Addr `json:"gateway,omitzero"`
	// Routes, at most 64, are passed to the network step.
	Routes []Route `json:"routes,omitempty"`
}

// Route sends a range through a router.
type Route struct {
	// Destination is the range.
	Destination netip.Prefix `json:"destination"`
	// Nexthop is the router, which is on this network.
	Nexthop netip.Addr `json:"nexthop"`
}

// Port is a range of ports, written as 80, "53/udp" or "30000-32767/tcp".
type Port struct {
	From, To int
	// Protocol is "tcp", "udp" or "sctp".
	Protocol string
}

// Range returns "80" or "30000-32767".
func (p Port) Range() string {
	if p.From == p.To {
		return strconv.Itoa(p.From)
	}
	return strconv.Itoa(p.From) + "-" + strconv.Itoa(p.To)
}

func (p Port) String() string { return p.Range() + "/" + p.Protocol }

// MarshalText implements encoding.TextMarshaler.
func (p Port) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Port) UnmarshalText(text []byte) error {
	numbers, protocol, found := strings.Cut(strings.ToLower(string(text)), "/")
	if !found {
		protocol = "tcp"
	}
	first, last, found := strings.Cut(numbers, "-")
	if !found {
		last = first
	}
	from, fromErr := strconv.ParseUint(first, 10, 16)
	to, toErr := strconv.ParseUint(last, 10, 16)
	if fromErr != nil || toErr != nil || first[0] == '0' || last[0] == '0' || to < from || !Protocol(protocol).HasPorts() {
		return errors.New("write a port from 1 to 65535 as 80, 53/udp or 30000-32767/tcp")
	}
	*p = Port{int(from), int(to), protocol}
	return nil
}
