package cluster

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Port is a range of ports, written as 80, "53/udp" or "30000-32767/tcp".
type Port struct {
	From, To int
	// Protocol is "tcp" or "udp".
	Protocol string
}

func tcp(port int) Port { return Port{port, port, "tcp"} }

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
	if fromErr != nil || toErr != nil || first[0] == '0' || last[0] == '0' || to < from || (protocol != "tcp" && protocol != "udp") {
		return errors.New("write a port from 1 to 65535 as 80, 53/udp or 30000-32767/tcp")
	}
	*p = Port{int(from), int(to), protocol}
	return nil
}

// GossipPorts returns the ports that nodes need open to one another.
func (s *Spec) GossipPorts() []Port {
	return []Port{tcp(s.GossipPort), {s.GossipPort, s.GossipPort, "udp"}}
}

// ServicePorts returns the ports of a role's kind, then its own. The firewall and the security groups both open them.
func (s *Spec) ServicePorts(role *Role) []Port {
	var ports []Port
	switch role.Kind {
	case Bootstrap:
		ports = []Port{tcp(s.Endpoint.Port), tcp(s.APIPort)}
	case Master:
		ports = []Port{tcp(s.Endpoint.Port), tcp(s.APIPort), tcp(2379), tcp(2380), tcp(10250)}
	case Worker:
		ports = []Port{tcp(10250), tcp(10255), {30000, 32767, "tcp"}}
	}
	for _, port := range role.Ports {
		if !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}
