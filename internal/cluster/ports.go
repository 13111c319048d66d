package cluster

import (
	"slices"

	"github.com/muster/muster/internal/setting"
)

func tcp(port int) setting.Port { return setting.Port{From: port, To: port, Protocol: "tcp"} }

// GossipPorts returns the ports that nodes need open to one another.
func (s *Spec) GossipPorts() []setting.Port {
	return []setting.Port{tcp(s.GossipPort), {From: s.GossipPort, To: s.GossipPort, Protocol: "udp"}}
}

// ServicePorts returns the ports of a role's kind, then its own. The firewall and the security groups both open them.
func (s *Spec) ServicePorts(role *Role) []setting.Port {
	var ports []setting.Port
	switch role.Kind {
	case setting.Bootstrap:
		ports = []setting.Port{tcp(s.Endpoint.Port), tcp(s.APIPort)}
	case setting.Master:
		ports = []setting.Port{tcp(s.Endpoint.Port), tcp(s.APIPort), tcp(2379), tcp(2380), tcp(10250)}
	case setting.Worker:
		ports = []setting.Port{tcp(10250), tcp(10255), {From: 30000, To: 32767, Protocol: "tcp"}}
	}
	for _, port := range role.Ports {
		if !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}
