package facts

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

func TestMatch(t *testing.T) {
	on := func(name, prefix string) host.Address {
		return host.Address{Interface: name, Prefix: netip.MustParsePrefix(prefix)}
	}
	extra, leased := on("eth0", "10.0.0.2/24"), on("eth0", "fd00::9/128")
	extra.Extra, leased.Leased = true, true
	for name, c := range map[string]struct {
		cidr, allocated, want string
		addresses             []host.Address
	}{
		"by CIDR":             {"10.0.0.0/24", "", "10.0.0.9", []host.Address{on("eth0", "10.0.1.3/24"), on("eth1", "10.0.0.9/24")}},
		"allocated":           {"10.0.0.0/24", "10.0.0.9", "10.0.0.9", []host.Address{on("eth0", "10.0.0.3/24"), on("eth1", "10.0.0.9/32")}},
		"allocated, not here": {"10.0.0.0/24", "10.0.0.9", "10.0.0.3", []host.Address{on("eth0", "10.0.0.3/24")}},
		"virtual IPs":         {"10.0.0.0/24", "", "", []host.Address{extra, on("eth0", "10.0.0.3/32")}},
		"container bridges":   {"10.0.0.0/24", "10.0.0.1", "", []host.Address{on("docker0", "10.0.0.1/24"), on("br-0123456789ab", "10.0.0.2/24")}},
		"the node's bridge":   {"10.0.0.0/24", "", "10.0.0.5", []host.Address{on("br-ctlplane", "10.0.0.5/24")}},
		"link-local":          {"fe80::/64", "", "", []host.Address{on("eth0", "fe80::1/64")}},
		"DHCPv6":              {"fd00::/64", "", "fd00::9", []host.Address{leased, on("eth0", "fd00::2/64"), on("eth0", "fd00::1/128")}},
	} {
		allocated, _ := netip.ParseAddr(c.allocated)
		want, _ := netip.ParseAddr(c.want)
		q := Query{Networks: []wire.Network{{Name: "n", CIDR: netip.MustParsePrefix(c.cidr)}}, Allocated: map[string]netip.Addr{"n": allocated}}
		for range 2 {
			if got := match(q, c.addresses)["n"]; got != want {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
			slices.Reverse(c.addresses)
		}
	}
}
