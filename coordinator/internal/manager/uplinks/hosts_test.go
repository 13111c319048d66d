package uplinks

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/state/statetest"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// portsOnly is a cloud in which one node has addresses, on as many of seven networks as it is told.
type portsOnly struct {
	provider.Survey
	number, networks int
}

func (p portsOnly) Server(string) provider.Server {
	addresses := map[string]netip.Addr{}
	for i := range p.networks {
		addresses[fmt.Sprint("n", i)] = netip.AddrFrom4([4]byte{127, byte(i), byte(1 + p.number>>8), byte(p.number)})
	}
	return provider.Server{Addresses: addresses}
}

func (portsOnly) Shared() cluster.SharedIPs { return nil }

func sevenNetworks(t *testing.T, roles string) (*Manager, []*roster.Node) {
	var networks []string
	for i := range 7 {
		networks = append(networks, fmt.Sprintf("{name: n%d, cidr: 127.%[1]d.0.0/16}", i))
	}
	spec, err := cluster.Parse("test", fmt.Appendf(nil,
		"{apiVersion: muster/v1, name: c, provider: {process: {}}, networks: [%s], roles: [%s]}", strings.Join(networks, ", "), roles))
	must(t, err)
	s := statetest.Open(t, store.Contents{Desired: new(desired.State{}.With(&cluster.Bundle{Spec: *spec}))})
	m := New(s, Options{Names: func(*state.View) names.Shared { return names.Shared{} }})
	s.Start()
	return m, state.Read(s, func(v *state.View) []*roster.Node { return v.Roster.Nodes() })
}

func connect(t *testing.T, m *Manager, n *roster.Node) *Uplink {
	n.Spent, n.PublicKey = false, make([]byte, 32)
	l, err := m.Attach(Pass{Identity: n.Identity()}, func() {})
	must(t, err)
	must(t, l.Receive(wire.Up{Hello: &wire.Hello{}}))
	return l
}

// storm is what it cost to give every node its ports, one by one, while all were connected.
type storm struct {
	allocations uint64
	// messages and bytes are those of one uplink.
	messages, bytes int
}

func runStorm(t *testing.T, count int) (cost storm) {
	const seconds = 20
	m, nodes := sevenNetworks(t, fmt.Sprintf("{name: m, kind: master, count: 3}, {name: w, kind: worker, count: %d}", count-3))
	var links []*Uplink
	for _, n := range nodes {
		links = append(links, connect(t, m, n))
	}
	var held wire.HostsTable
	tick := func() {
		time.Sleep(time.Second)
		_, err := m.Ensure(t.Context())
		must(t, err)
		for i, l := range links {
			down := l.Next()
			if down == nil || i > 0 {
				continue
			}
			encoded, err := json.Marshal(down)
			must(t, err)
			cost.messages, cost.bytes = cost.messages+1, cost.bytes+len(encoded)
			for _, change := range down.Hosts {
				held, err = held.After(change)
				must(t, err)
			}
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i, n := range nodes {
		for networks := 1; networks <= 7; networks++ {
			m.state.Observe(func(live *state.Live) { cloud.Record(live, portsOnly{number: i, networks: networks}, n) })
		}
		if (i+1)%(count/seconds) == 0 {
			tick()
		}
	}
	for range 6 {
		tick()
	}
	runtime.ReadMemStats(&after)
	cost.allocations = after.TotalAlloc - before.TotalAlloc

	want, err := m.Hosts(false)
	must(t, err)
	var got []byte
	for _, entry := range held.Entries() {
		got = fmt.Appendln(got, entry)
	}
	if lines := strings.Count(string(got), "\n"); lines != 8*count || string(got) != string(want) {
		t.Errorf("a node has %d lines, want the %d of muster hosts", lines, 8*count)
	}
	if cost.messages > seconds+1 {
		t.Errorf("a node got %d messages in %d seconds", cost.messages, seconds)
	}
	return cost
}

// Memory allocated stands for work done, as it does not depend on the machine.
func TestHostsCostIsLinear(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes thousands of nodes")
	}
	synctest.Test(t, func(t *testing.T) {
		small, large := runStorm(t, 1000), runStorm(t, 5000)
		t.Logf("1,000 nodes: %+v; 5,000 nodes: %+v", small, large)
		if large.allocations > 6*small.allocations {
			t.Errorf("five times the nodes took %d bytes in place of %d", large.allocations, small.allocations)
		}
		if large.bytes > 40*5000 {
			t.Errorf("an uplink carried %d bytes, over 40 for each node", large.bytes)
		}
	})
}

func TestUnlistedRoleHasOnlyItsOwnLines(t *testing.T) {
	m, nodes := sevenNetworks(t, "{name: a, count: 1}, {name: b, count: 2, inHostsFiles: false}")
	if _, err := m.Hosts(false); err == nil || !strings.Contains(err.Error(), "c-a-0, c-b-0, c-b-1") {
		t.Errorf("error = %v, want the nodes with no address", err)
	}
	for i, n := range nodes {
		m.state.Observe(func(live *state.Live) { cloud.Record(live, portsOnly{number: i, networks: 7}, n) })
	}
	m.state.View(m.publishHosts)
	down := connect(t, m, nodes[2]).Next()
	table, err := wire.HostsTable{}.After(down.Hosts[0])
	must(t, err)
	if own := down.Directory.Own; len(table.Rows) != 1 || table.Rows[0].Name != "c-a-0" || len(own) != 8 || own[0].String() != "127.0.1.2 c-b-1.localdomain c-b-1" {
		t.Errorf("got the table %+v and the own lines %v", table, own)
	}
	if all, err := m.Hosts(false); err != nil || strings.Count(string(all), "\n") != 24 {
		t.Errorf("muster hosts = %s, %v; want all three nodes", all, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
