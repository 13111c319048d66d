package setting

import (
	"errors"
	"strconv"
	"strings"
)

// Protocol is an IP protocol's name, or its number if muster knows no name for it.
type Protocol string

// The protocols that muster treats in a way of their own.
const (
	// AllProtocols is all traffic.
	AllProtocols Protocol = "all"
	// ICMP stands for ICMPv6 too, where the traffic is IPv6.
	ICMP   Protocol = "icmp"
	ICMPv6 Protocol = "ipv6-icmp"
)

// protocolNumbers has the names that Neutron knows.
var protocolNumbers = map[Protocol]int{
	ICMP: 1, "igmp": 2, "ipip": 4, "tcp": 6, "egp": 8, "udp": 17, "dccp": 33, "ipv6-encap": 41, "ipv6-route": 43, "ipv6-frag": 44,
	"rsvp": 46, "gre": 47, "esp": 50, "ah": 51, ICMPv6: 58, "ipv6-nonxt": 59, "ipv6-opts": 60, "ospf": 89, "vrrp": 112, "pgm": 113,
	"sctp": 132, "udplite": 136,
}

var protocolAliases = map[Protocol]Protocol{"any": AllProtocols, "icmpv6": ICMPv6}

// UnmarshalText implements encoding.TextUnmarshaler. It gives each protocol one spelling.
func (p *Protocol) UnmarshalText(text []byte) error {
	read := Protocol(strings.ToLower(string(text)))
	if meant, found := protocolAliases[read]; found {
		read = meant
	}
	number := read.Number()
	if number == 0 && read != AllProtocols {
		return errors.New("write all, a name such as tcp, udp, sctp, icmp, vrrp, esp, gre or ipip, or a protocol's number from 1 to 255")
	}
	for name, known := range protocolNumbers {
		if known == number {
			read = name
		}
	}
	*p = read
	return nil
}

// Number returns what stands for the protocol in an IP header. It is 0 for AllProtocols, and for what is no protocol.
func (p Protocol) Number() int {
	if number, err := strconv.ParseUint(string(p), 10, 8); err == nil && p[0] != '0' {
		return int(number)
	}
	return protocolNumbers[p]
}

// HasPorts reports whether every firewall can tell the protocol's ports apart.
func (p Protocol) HasPorts() bool { return p == "tcp" || p == "udp" || p == "sctp" }

// IsIPv6Only reports whether Neutron refuses the protocol in a rule for IPv4.
func (p Protocol) IsIPv6Only() bool { return strings.HasPrefix(string(p), "ipv6-") }
