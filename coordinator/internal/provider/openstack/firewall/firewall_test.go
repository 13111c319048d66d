package firewall

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

func TestGossipIsOpenToThePrimaryNetworkOnlyForAdoptedServers(t *testing.T) {
	for _, adopted := range [][]string{nil, {"old"}} {
		spec := &cluster.Spec{GossipPort: 7846, Networks: []cluster.Network{{Name: "ctlplane", CIDR: netip.MustParsePrefix("10.213.170.0/24")}},
			Roles: []cluster.Role{{Name: "plain", Count: 1, Adoption: cluster.Adoption{Adopted: adopted}}}}
		rules := NewBook(spec, []string{Common}, nil).Complete(func(*Book) {})[Common]
		for _, want := range []string{"7846/tcp from 10.213.170.0/24", "7846/udp from 10.213.170.0/24"} {
			if open := slices.ContainsFunc(rules, func(r Rule) bool { return r.String() == want }); open != (adopted != nil) {
				t.Errorf("with %v adopted, the rules are %v", adopted, rules)
			}
		}
	}
}
