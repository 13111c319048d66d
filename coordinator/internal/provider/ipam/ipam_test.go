package ipam

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

func addresses(list string) []netip.Addr {
	var parsed []netip.Addr
	for _, field := range strings.Fields(list) {
		parsed = append(parsed, netip.MustParseAddr(field))
	}
	return parsed
}

func TestAssign(t *testing.T) {
	type texts = map[string]string
	fix := func(list string) func(*cluster.Network, *cluster.Role) {
		return func(_ *cluster.Network, r *cluster.Role) { r.FixedIPs = map[string][]netip.Addr{"a": addresses(list)} }
	}
	for _, c := range []struct {
		name              string
		count             int
		earlier, held     texts
		reserved, failure string
		want              texts
		alter             func(*cluster.Network, *cluster.Role)
	}{
		{name: "from the second usable address", count: 2,
			want: texts{"c-n-0": "10.0.0.2, fd01::2", "c-n-1": "10.0.0.3, fd01::3"}},
		{name: "held addresses stay, and gaps fill", count: 2, held: texts{"c-n-0": "10.0.0.5 fd01::2"},
			want: texts{"c-n-0": "10.0.0.5, fd01::2", "c-n-1": "10.0.0.2, fd01::3"}},
		{name: "a leaving node's and a stranger's are not free", count: 1, held: texts{"c-n-7": "10.0.0.2"}, reserved: "10.0.0.3",
			want: texts{"c-n-0": "10.0.0.4, fd01::2"}},
		{name: "a vanished node's come back, even past an earlier newcomer", count: 2, earlier: texts{"c-n-1": "10.0.0.2 fd01::9"},
			want: texts{"c-n-0": "10.0.0.3, fd01::2", "c-n-1": "10.0.0.2, fd01::9"}},
		{name: "unless another holds them now", count: 1, earlier: texts{"c-n-0": "10.0.0.4"}, held: texts{"c-n-7": "10.0.0.4"},
			want: texts{"c-n-0": "10.0.0.2, fd01::2"}},
		{name: "an address outside the range goes", count: 1, held: texts{"c-n-0": "10.9.0.4 fd01::4"},
			want: texts{"c-n-0": "10.0.0.2, fd01::4"}},
		{name: "a leaving node keeps those on record", count: 1, earlier: texts{"c-n-7": "10.0.0.2 fd01::2"}, held: texts{"c-n-7": "10.0.0.2"},
			want: texts{"c-n-0": "10.0.0.3, fd01::3", "c-n-7": "10.0.0.2, fd01::2"}},
		{name: "a fixed address wins over the held one", count: 2, held: texts{"c-n-0": "10.0.0.2"}, alter: fix("10.0.0.6 10.0.0.4"),
			want: texts{"c-n-0": "10.0.0.6, fd01::2", "c-n-1": "10.0.0.4, fd01::3"}},
		{name: "but is not taken from another node", count: 1, held: texts{"c-n-7": "10.0.0.6"}, alter: fix("10.0.0.6"),
			failure: "cannot give c-n-0 the address 10.0.0.6 on network a: c-n-7 has it", want: texts{"c-n-0": "fd01::2"}},
		{name: "a pool binds only newcomers", count: 2, held: texts{"c-n-1": "10.0.0.2"},
			alter: func(n *cluster.Network, _ *cluster.Role) {
				n.Pool = cluster.AddressPool{Start: netip.MustParseAddr("10.0.0.5"), End: netip.MustParseAddr("10.0.0.6")}
			}, want: texts{"c-n-0": "10.0.0.5, fd01::2", "c-n-1": "10.0.0.2, fd01::3"}},
		{name: "the gateway's address is no node's", count: 1, held: texts{"c-n-0": "10.0.0.6"},
			alter: func(n *cluster.Network, _ *cluster.Role) { n.GatewayIP = netip.MustParseAddr("10.0.0.6") },
			want:  texts{"c-n-0": "10.0.0.1, fd01::2"}},
		{name: "the broadcast address is never given", count: 2, reserved: "10.0.0.2 10.0.0.3 10.0.0.4 10.0.0.5",
			failure: "cannot give c-n-1 an address: network a (10.0.0.0/29) is full",
			want:    texts{"c-n-0": "10.0.0.6, fd01::2", "c-n-1": "fd01::3"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := &cluster.Spec{
				Name:     "c",
				Networks: []cluster.Network{{Name: "a", CIDR: netip.MustParsePrefix("10.0.0.0/29")}, {Name: "b", CIDR: netip.MustParsePrefix("fd01::/64")}},
				Roles:    []cluster.Role{{Name: "n", Count: c.count, Networks: []string{"a", "b"}}},
			}
			if c.alter != nil {
				c.alter(&spec.Networks[0], &spec.Roles[0])
			}
			held, recorded := Table{}, map[string]map[string]netip.Addr{}
			for node, list := range c.held {
				held[node] = addresses(list)
			}
			for node, list := range c.earlier {
				recorded[node] = ByNetwork(spec, addresses(list))
			}
			table, err := Assign(provider.Cluster{Spec: spec, Addresses: func() map[string]map[string]netip.Addr { return recorded }}, held, addresses(c.reserved))
			if (err != nil) != (c.failure != "") || (err != nil && !strings.Contains(err.Error(), c.failure)) {
				t.Errorf("error = %v, want %q", err, c.failure)
			}
			got := texts{}
			for node, list := range table {
				got[node] = Join(list)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
