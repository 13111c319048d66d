package names

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

func linesOf(table wire.HostsTable) (lines string) {
	for _, entry := range table.Entries() {
		lines += entry.String() + "\n"
	}
	return lines
}

func TestHostsEntryLines(t *testing.T) {
	spec, err := cluster.Parse("test", []byte(`
apiVersion: muster/v1
name: overcloud
provider: {docker: {}}
networks:
- {name: ctlplane, cidr: 10.0.0.0/24}
- {name: internal_api, cidr: 10.0.1.0/24}
- {name: storage_mgmt, cidr: 'fd02::/64', label: cluster}
serviceNetwork: internal_api
defaults: {image: i}
roles:
- {name: Controller, count: 2}
- {name: Ceph, count: 1, networks: storage_mgmt, hostnameNetwork: storage_mgmt}
- {name: Plain, count: 1, networks: ctlplane}`))
	if err != nil {
		t.Fatal(err)
	}
	ip, nodes := netip.MustParseAddr, spec.Nodes()
	got := linesOf(HostsTable(spec, []Host{
		{nodes[0], map[string]netip.Addr{"ctlplane": ip("10.0.0.2"), "internal_api": ip("10.0.1.2"), "storage_mgmt": ip("fd02::2")}},
		{nodes[1], map[string]netip.Addr{"ctlplane": ip("10.0.0.3")}}, // its other ports are yet to be made
		{nodes[2], map[string]netip.Addr{"ctlplane": ip("10.0.0.4"), "storage_mgmt": ip("fd02::4")}},
		{nodes[3], map[string]netip.Addr{"ctlplane": ip("10.0.0.5")}},
	}))
	const want = `10.0.1.2 overcloud-controller-0.localdomain overcloud-controller-0
10.0.1.2 overcloud-controller-0.internalapi.localdomain overcloud-controller-0.internalapi
fd02::2 overcloud-controller-0.cluster.localdomain overcloud-controller-0.cluster
10.0.0.2 overcloud-controller-0.ctlplane.localdomain overcloud-controller-0.ctlplane
10.0.0.3 overcloud-controller-1.ctlplane.localdomain overcloud-controller-1.ctlplane
fd02::4 overcloud-ceph-0.localdomain overcloud-ceph-0
10.0.0.4 overcloud-ceph-0.internalapi.localdomain overcloud-ceph-0.internalapi
fd02::4 overcloud-ceph-0.cluster.localdomain overcloud-ceph-0.cluster
10.0.0.4 overcloud-ceph-0.ctlplane.localdomain overcloud-ceph-0.ctlplane
10.0.0.5 overcloud-plain-0.localdomain overcloud-plain-0
10.0.0.5 overcloud-plain-0.internalapi.localdomain overcloud-plain-0.internalapi
10.0.0.5 overcloud-plain-0.cluster.localdomain overcloud-plain-0.cluster
10.0.0.5 overcloud-plain-0.ctlplane.localdomain overcloud-plain-0.ctlplane
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func drawTable(t *rapid.T) wire.HostsTable {
	table := wire.HostsTable{Domain: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "domain"), Labels: []string{"net"}}
	addresses := rapid.SliceOfN(rapid.SampledFrom([]netip.Addr{{}, netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::1")}), 2, 2)
	for place, name := range rapid.SliceOfNDistinct(rapid.IntRange(0, 4), 0, 4, rapid.ID).Draw(t, "nodes") {
		table.Rows = append(table.Rows, wire.HostsRow{Name: fmt.Sprint("n", name), Role: place / 2, Index: place % 2, Addresses: addresses.Draw(t, "addresses")})
	}
	return table
}

func TestHolderOfAnyTableCatchesUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var feed Feed
		var held, newest wire.HostsTable
		for range 3 {
			for range rapid.SampledFrom([]int{1, 1, 2, 3, keptChanges + 1}).Draw(t, "tables missed") {
				newest = drawTable(t)
				feed.Publish(newest)
			}
			changes, id := feed.Since(held.ID)
			for _, change := range changes {
				var err error
				if held, err = held.After(change); err != nil {
					t.Fatal(err)
				}
			}
			if held.ID != id || linesOf(held) != linesOf(newest) {
				t.Fatalf("hold %+v, want %+v", held, newest)
			}
		}
		var restarted Feed
		restarted.Publish(newest)
		if changes, _ := restarted.Since(held.ID); changes != nil || feed.Publish(newest) {
			t.Fatal("the same table was sent again")
		}
	})
}

func TestChangeOfAnotherTableIsRefused(t *testing.T) {
	change := wire.HostsTable{ID: 3}.Since(wire.HostsTable{ID: 2})
	for _, bad := range [][]byte{change, slices.Clone(change[:len(change)/2]), nil} {
		if got, err := (wire.HostsTable{ID: 1}).After(bad); err == nil || got.ID != 1 {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}
