//go:build bench

// Command gossip measures the real gossip code over a network in memory, on a simulated clock. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/internal/gossip/crowd"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

func main() {
	sizes := flag.String("nodes", "200,1000", "the numbers of members, each from 4")
	testing.Init()
	rig.Main(func(context.Context) error {
		var runs []testing.InternalTest
		for size := range strings.SplitSeq(*sizes, ",") {
			count, err := strconv.Atoi(size)
			if err != nil || count < 4 {
				return fmt.Errorf("cannot run %q members: give a number from 4", size)
			}
			runs = append(runs, testing.InternalTest{Name: size, F: func(t *testing.T) { measure(t, count) }})
		}
		// Only a test can have the simulated clock.
		testing.Main(nil, runs, nil, nil)
		return nil
	})
}

type figures struct{ join, storm, stormBytes, change, idle, parted, healed, cpu sample.Series }

func measure(t *testing.T, count int) {
	f := figures{sample.Series{Name: "all join at once, s"}, sample.Series{Name: "all change at once, s"},
		sample.Series{Name: "  sent meanwhile, bytes a node a second"}, sample.Series{Name: "one change reaches all, s"},
		sample.Series{Name: "sent when idle, bytes a node a second"}, sample.Series{Name: "a split, until the halves have parted, s"},
		sample.Series{Name: "its end, until all agree, s"}, sample.Series{Name: "real CPU time for the joins, ms a node"}}
	for round := range *rig.Rounds {
		synctest.Test(t, func(t *testing.T) { f.round(t, count, uint64(round)) })
	}
	sample.Print(fmt.Sprint(count, " members, until each has every summary"), &f.join, &f.cpu, &f.storm, &f.stormBytes, &f.change, &f.idle, &f.parted, &f.healed)
	sample.AtMost("the slower storm, s", max(f.join.Median(), f.storm.Median()), 60)
}

func (f *figures) round(t *testing.T, count int, seed uint64) {
	cpu := cpuTime()
	c, err := crowd.Start(t.Context(), count, seed)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Stop()
	settle := func(into *sample.Series) time.Duration {
		took, err := c.Settle()
		if err != nil {
			t.Fatalf("%s: %v", into.Name, err)
		}
		slog.Info(into.Name, "members", count, "took", took, "cpu", (cpuTime() - cpu).Round(time.Second))
		into.AddTime(took)
		return took
	}
	rate := func(into *sample.Series, during func() time.Duration) {
		before := c.Sent()
		took := during()
		into.Add(float64(c.Sent()-before) / took.Seconds() / float64(count))
	}
	settle(&f.join)
	f.cpu.Add(float64((cpuTime() - cpu).Milliseconds()) / float64(count))
	rate(&f.stormBytes, func() time.Duration {
		for member := range count {
			c.Change(member)
		}
		return settle(&f.storm)
	})
	awaitQuiet(c, count)
	rate(&f.idle, func() time.Duration {
		pushPull := rig.PushPull(wire.PushPullInterval, count)
		time.Sleep(pushPull)
		return pushPull
	})
	c.Change(count / 2)
	settle(&f.change)
	c.Split(true)
	settle(&f.parted)
	time.Sleep(time.Minute) // memberlist forgets the dead
	c.Split(false)
	settle(&f.healed)
}

// awaitQuiet returns once memberlist has stopped repeating old news, which it does at 17 kB a second.
func awaitQuiet(c *crowd.Crowd, count int) {
	const window, busy = 10 * time.Second, 5000
	for range 100 {
		before := c.Sent()
		time.Sleep(window)
		if float64(c.Sent()-before)/window.Seconds()/float64(count) < busy {
			break
		}
	}
	time.Sleep(window)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
