package gate

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/cluster"
)

const lookupTimeout = 5 * time.Second

// place is an address that nodes are given, and where the daemon binds to be reached at it.
type place struct{ address, bind string }

// placesOf returns those that this daemon may take. Of several, they are the ones of this machine, if it can tell any.
func placesOf(spec *cluster.Spec) (places []place) {
	addresses := spec.CoordinatorAddresses()
	if len(addresses) > 1 {
		if own := Among(addresses, LocalAddresses()); len(own) > 0 {
			addresses = own
		}
	}
	for _, address := range addresses {
		places = append(places, place{address, bindAddress(spec, address)})
	}
	return places
}

// bindAddress returns where to listen: coordinator.listen, else the address itself where it is one of this machine's, else everywhere.
func bindAddress(spec *cluster.Spec, address string) string {
	host, port, _ := net.SplitHostPort(address)
	if listen := spec.Coordinator.Listen; listen != "" {
		if _, _, err := net.SplitHostPort(listen); err == nil {
			return listen
		}
		return net.JoinHostPort(strings.Trim(listen, "[]"), port)
	}
	mayBeTranslated := spec.Provider.OpenStack != nil || spec.Provider.None != nil
	if ip, err := netip.ParseAddr(host); err != nil || (mayBeTranslated && !isOneOf(ip, LocalAddresses())) {
		host = ""
	}
	return net.JoinHostPort(host, port)
}

// LocalAddresses returns the IP addresses of this machine.
func LocalAddresses() (ips []string) {
	addresses, _ := net.InterfaceAddrs() // with none, the daemon listens everywhere
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			ips = append(ips, prefix.Addr().String())
		}
	}
	return ips
}

func isOneOf(ip netip.Addr, machine []string) bool {
	return ip.IsLoopback() || slices.Contains(machine, ip.Unmap().String())
}

// Among returns the addresses, each host:port, that lead straight to a machine with these IP addresses.
func Among(addresses, machine []string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool {
		host, _, _ := net.SplitHostPort(address)
		ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // a name that only the nodes can look up leads nowhere
		return !slices.ContainsFunc(ips, func(ip netip.Addr) bool { return isOneOf(ip, machine) })
	})
}
