package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

// Check stops at the first obstacle: what blocks one node mostly blocks them all.
func (s *survey) Check(_ context.Context, changes []plan.Change) error {
	starting := map[string]bool{}
	for _, change := range changes {
		if change.Action != plan.Delete {
			starting[change.Name] = true
		}
	}
	if len(starting) == 0 || s.shortage != nil {
		return s.shortage
	}
	agentPath, err := filepath.Abs(s.agentPath)
	if err == nil {
		_, err = exec.LookPath(agentPath)
	}
	if err != nil {
		return fmt.Errorf("cannot run the agent: %w; put muster-agent beside muster", err)
	}
	for _, node := range s.nodes {
		if starting[node.Name] {
			if err := s.checkNode(node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) checkNode(node cluster.Node) error {
	old, address := s.server(node.Name), s.addresses[node.Name][0]
	if old.ID == "" {
		if err := s.root(node.Name).checkVacant(); err != nil {
			return err
		}
	}
	if old.running && slices.Contains(old.Addresses, address) {
		return nil // the ports are its own agent's
	}
	spec := s.cluster.Spec
	for _, protocol := range []string{"tcp", "udp"} {
		if err := checkPort(node.Name, protocol, address, spec.GossipPort, "gossipPort"); err != nil {
			return err
		}
	}
	if node.Role.Serve == (cluster.Serve{}) {
		return nil
	}
	return checkPort(node.Name, "tcp", address, spec.Endpoint.Port, "endpoint.port")
}

func checkPort(node, protocol string, address netip.Addr, port int, key string) error {
	at := netip.AddrPortFrom(address, uint16(port))
	var socket io.Closer
	var err error
	if protocol == "udp" {
		socket, err = net.ListenUDP(protocol, net.UDPAddrFromAddrPort(at))
	} else {
		socket, err = net.ListenTCP(protocol, net.TCPAddrFromAddrPort(at))
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("cannot make node %s: %s/%s is already in use, perhaps by another cluster's node; stop what holds it, or change %s or the network's cidr",
			node, at, protocol, key)
	case err != nil:
		return fmt.Errorf("cannot make node %s: %w; change %s or the network's cidr", node, err, key)
	}
	return socket.Close()
}

func (*survey) Notes([]plan.Change) []string { return nil }
