package cluster

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Gateway returns the network's router. With docker and process, it is the host's.
func (n Network) Gateway() netip.Addr { return cmp.Or(n.GatewayIP, n.CIDR.Masked().Addr().Next()) }

// CoordinatorAddress returns the host:port at which nodes reach the coordinator.
func (s *Spec) CoordinatorAddress() string {
	if s.Coordinator.Address == "" {
		return netip.AddrPortFrom(s.Primary().Gateway(), DefaultCoordinatorPort).String()
	}
	host, port, _ := splitCoordinator(s.Coordinator.Address)
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// splitCoordinator reads host or host:port. The host is empty in ":7847".
func splitCoordinator(address string) (string, int, error) {
	host, port := address, DefaultCoordinatorPort
	if h, p, err := net.SplitHostPort(address); err == nil {
		n, err := strconv.ParseUint(p, 10, 16)
		if err != nil || n == 0 {
			return "", 0, errors.New("write host or host:port, with a port from 1 to 65535 and no scheme")
		}
		host, port = h, int(n)
	} else if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":") {
		host = host[1 : len(host)-1]
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() == "" {
		return ip.Unmap().String(), port, nil
	}
	host = strings.ToLower(host)
	if host != "" && !isHostName(host, 253) {
		return "", 0, errors.New("write a host name or an IP address, as in 10.0.0.5, 10.0.0.5:7847 or [fd00::5]:7847")
	}
	return host, port, nil
}
