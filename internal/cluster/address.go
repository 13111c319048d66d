package cluster

import (
	"cmp"
	"errors"
	"fmt"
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
	return withPort(s.Coordinator.Address)
}

// StandbyAddresses returns the host:port of each further coordinator.
func (s *Spec) StandbyAddresses() (addresses []string) {
	for _, address := range s.Coordinator.Standbys {
		addresses = append(addresses, withPort(address))
	}
	return addresses
}

// CoordinatorAddresses returns CoordinatorAddress, and then the standbys'.
func (s *Spec) CoordinatorAddresses() []string {
	return append([]string{s.CoordinatorAddress()}, s.StandbyAddresses()...)
}

func withPort(address string) string {
	host, port, _ := splitCoordinator(address)
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// CheckCoordinatorAddress says why nodes could not be given an address.
func CheckCoordinatorAddress(address string) error {
	host, _, err := splitCoordinator(address)
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", quoted(address), err)
	}
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() || ip.IsMulticast() {
		return fmt.Errorf("nodes cannot connect to %s; give an address of this machine, and put where to bind in coordinator.listen", quoted(address))
	}
	return nil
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
