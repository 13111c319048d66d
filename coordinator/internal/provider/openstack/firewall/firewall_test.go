package firewall

import (
	"fmt"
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

func TestASourceWithAdoptedServersTakesThePrimaryNetwork(t *testing.T) {
	spec := &cluster.Spec{Networks: []cluster.Network{{Name: "ctlplane", CIDR: netip.MustParsePrefix("10.213.170.0/24")}}, Roles: []cluster.Role{
		{Name: "old", Adoption: cluster.Adoption{Adopted: []string{"one"}}},
		{Name: "db", Count: 1, Ports: []cluster.Opening{
			{Protocol: "gre", From: []cluster.PortSource{"old"}}, {Protocol: "esp", From: []cluster.PortSource{"db"}},
		}},
	}}
	rules := NewBook(spec, []string{Common, "role-db"}, nil).Complete(func(*Book) {})["role-db"]
	if got, want := fmt.Sprint(rules), "[gre from 10.213.170.0/24 esp from group role-db]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
