// Package apinames gives the names of OpenShift's API and etcd their addresses. It does no I/O.
package apinames

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Member is a bootstrap node or a master, with the addresses that the cloud has allocated to it so far.
type Member struct {
	Name      string
	Kind      setting.Kind
	EtcdIndex int
	Addresses map[string]netip.Addr
	// Service says whether it is on the service network, which then carries etcd.
	Service bool
}

// Table is the API's and etcd's names.
type Table struct {
	cluster, domain string
	// Bootstrap has each bootstrap node's primary address.
	Bootstrap []netip.Addr
	// API is the load balancer, or else the bootstrap nodes and then the masters.
	API  []netip.Addr
	etcd []etcdMember
	// Missing names the members that have no address yet.
	Missing []string
}

type etcdMember struct {
	index   int
	address netip.Addr
}

// Build returns the table. balancer is not valid when there is none.
func Build(spec *cluster.Spec, members []Member, balancer netip.Addr) Table {
	t := Table{cluster: spec.Name, domain: spec.Domain}
	var masters []netip.Addr
	for _, m := range slices.SortedStableFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.EtcdIndex, b.EtcdIndex) }) {
		primary := m.Addresses[spec.Primary().Name]
		switch {
		case !primary.IsValid():
			t.Missing = append(t.Missing, m.Name)
		case m.Kind == setting.Bootstrap:
			t.Bootstrap = append(t.Bootstrap, primary)
		case m.Service && !m.Addresses[spec.ServiceNetwork].IsValid():
			t.Missing = append(t.Missing, m.Name)
		default:
			masters = append(masters, primary)
			t.etcd = append(t.etcd, etcdMember{m.EtcdIndex, cmp.Or(m.Addresses[spec.ServiceNetwork], primary)})
		}
	}
	t.API = slices.Concat(t.Bootstrap, masters)
	if balancer.IsValid() {
		t.API = []netip.Addr{balancer}
	}
	return t
}

func (t Table) apiNames() []string {
	return []string{t.cluster + "-api." + t.domain, "api." + t.cluster + "." + t.domain, "api-int." + t.cluster + "." + t.domain}
}

// etcdNames returns the name of OpenShift 4.0, then that of later releases.
func (t Table) etcdNames(index int) []string {
	return []string{fmt.Sprintf("%s-etcd-%d.%s", t.cluster, index, t.domain), fmt.Sprintf("etcd-%d.%s.%s", index, t.cluster, t.domain)}
}

// Shared returns the names as nodes get them. In the hosts file etcd comes first, so that a master's address does not resolve back
// to the API's name.
func (t Table) Shared() names.Shared {
	var entries []wire.HostsEntry
	for _, member := range t.etcd {
		entries = append(entries, wire.HostsEntry{Address: member.address, Names: t.etcdNames(member.index)})
	}
	for _, address := range t.API {
		entries = append(entries, wire.HostsEntry{Address: address, Names: t.apiNames()})
	}
	return names.Shared{Hosts: entries, ConfigServers: t.Bootstrap, Missing: t.Missing, HasAPI: len(t.API) > 0}
}
