package crowd

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestACrowdSettlesAfterAStormAndAfterALongSplit(t *testing.T) {
	if testing.Short() {
		t.Skip("runs 40 members for minutes of simulated time")
	}
	synctest.Test(t, func(t *testing.T) {
		const count = 40
		c, err := Start(t.Context(), count, 1)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Stop()
		settle := func(after string) {
			t.Helper()
			if _, err := c.Settle(); err != nil {
				t.Fatalf("after %s: %v", after, err)
			}
		}
		settle("the joins")
		for member := range count {
			c.Change(member)
		}
		settle("a change of each")
		c.Split(true)
		settle("the split")
		time.Sleep(3 * time.Minute) // of the fake clock: each half forgets the other
		c.Change(0)
		c.Split(false)
		settle("its end")
	})
}

func TestOnlyChangesOfManyMembersSetOffExchanges(t *testing.T) {
	if testing.Short() {
		t.Skip("runs 40 members for minutes of simulated time")
	}
	for restless, storm := range map[int]bool{3: false, 20: true} {
		synctest.Test(t, func(t *testing.T) {
			const count = 40
			c, err := Start(t.Context(), count, 1)
			if err != nil {
				t.Fatal(err)
			}
			defer c.Stop()
			time.Sleep(time.Minute)
			before := c.net.dialled.Load()
			for range 25 {
				for member := range restless {
					c.Change(member)
				}
				time.Sleep(200 * time.Millisecond)
			}
			// In so short a time, memberlist itself has at most one for each member.
			if exchanges := c.net.dialled.Load() - before; (exchanges > count) != storm {
				t.Errorf("%d members that keep changing set off %d exchanges among %d", restless, exchanges, count)
			}
			if _, err := c.Settle(); err != nil {
				t.Error(err)
			}
		})
	}
}
