package uplinks

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

func TestTheTableHasEverySourceUntilItHasGone(t *testing.T) {
	for from, others := range map[string]int{"b": 0, "cluster": 7} {
		synctest.Test(t, func(t *testing.T) {
			m, nodes := sevenNetworks(t, "{name: a, count: 1, ports: [{port: 1, from: "+from+"}]}, "+
				"{name: b, count: 2, inHostsFiles: false}, {name: c, count: 1, inHostsFiles: false}")
			for i, n := range nodes {
				m.state.Observe(func(live *state.Live) { cloud.Record(live, portsOnly{number: i, networks: 7}, n) })
			}
			link := connect(t, m, nodes[0])
			var table wire.HostsTable
			expect := func(when string, addresses int) {
				t.Helper()
				time.Sleep(time.Second)
				_, err := m.Ensure(t.Context())
				must(t, err)
				for down := link.Next(); down != nil; down = link.Next() {
					for _, change := range down.Hosts {
						table, err = table.After(change)
						must(t, err)
					}
				}
				if len(table.AddressesOf("b")) != addresses || len(table.AddressesOf("c")) != others || len(table.Entries()) != 8 {
					t.Errorf("from %s, %s: want %d addresses of b and the lines of a alone, got %+v", from, when, addresses, table)
				}
				if table.ID != table.Digest() {
					t.Errorf("from %s, %s: a restarted agent would ask for the whole table", from, when)
				}
			}
			expect("at first", 14)
			m.state.Observe(func(live *state.Live) {
				nodes[2].Role = nil
				live.Readdressed(nil)
			})
			expect("while a node leaves", 14)
			m.state.Observe(func(*state.Live) { nodes[2].Remove() })
			expect("once it has gone", 7)
		})
	}
}
