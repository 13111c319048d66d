package live

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/profile/openshift/apinames"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/pkg/client"
)

// table returns the API's and etcd's names as they are now.
func table(v *state.View) apinames.Table {
	if !v.Desired.Live() {
		return apinames.Table{}
	}
	spec := v.Desired.Spec()
	var members []apinames.Member
	// A master that waits for its turn to go is still a member, so its successor has to wait for the name.
	kept := map[int]bool{}
	memberOf := func(n *roster.Node) apinames.Member {
		service := n.Wanted() && slices.Contains(n.Role.Networks, spec.ServiceNetwork)
		return apinames.Member{Name: n.Name, Kind: n.Kind, EtcdIndex: n.MemberIndex, Addresses: n.Server.Addresses, Service: service}
	}
	nodes := v.Roster.Nodes()
	for _, n := range nodes {
		if n.Kind == setting.Master && !n.Wanted() && v.Order(n) != nil && n.Server.Addresses[spec.Primary().Name].IsValid() {
			members = append(members, memberOf(n))
			kept[n.MemberIndex] = true
		}
	}
	for _, n := range nodes {
		if n.Wanted() && (n.Kind == setting.Bootstrap || (n.Kind == setting.Master && !kept[n.MemberIndex])) {
			members = append(members, memberOf(n))
		}
	}
	return apinames.Build(spec, members, v.Shared[cluster.BalancerKey(cluster.APIBalancer)].Address)
}

// Names returns the API's and etcd's names, as nodes get them.
func Names(v *state.View) names.Shared { return table(v).Shared() }

// DNS returns those names for a name server. It fails while they are not whole.
func (p Profile) DNS(format string) ([]byte, error) {
	t, err := state.Try(p.State, func(v *state.View) (apinames.Table, error) {
		t := table(v)
		if !v.Desired.Live() {
			return t, state.ErrNoCluster
		}
		if len(t.Missing) > 0 {
			return t, fmt.Errorf("the cloud has yet to give an address to %s", strings.Join(t.Missing, ", "))
		}
		return t, v.CheckWhole()
	})
	switch {
	case err != nil:
		return nil, err
	case format == "zone":
		return t.Zone(), nil
	case format == "dnsmasq":
		return t.Dnsmasq(), nil
	}
	return nil, api.WithKind(client.ErrInvalid, fmt.Errorf("there is no DNS format %q: use zone or dnsmasq", format))
}
