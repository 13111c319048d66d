package daemon

import (
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
)

var (
	firstSeed = flag.Uint64("sim.first", 1, "the simulation's first seed")
	seedCount = flag.Uint64("sim.seeds", 20, "how many seeds the simulation runs")
)

// faultFinders have each shown a fault, and run with any other seeds.
var faultFinders = []uint64{1190, 2419, 3404, 3824, 4296, 4322, 5230, 5404, 9183, 9436, 9881}

// hush drops the daemon's log: a failed seed prints its own story.
func hush(t *testing.T) {
	was := slog.SetLogLoggerLevel(slog.LevelError + 1)
	t.Cleanup(func() { slog.SetLogLoggerLevel(was) })
}

func TestSimulation(t *testing.T) {
	hush(t)
	var mu sync.Mutex
	struck := map[move]int{}
	t.Cleanup(func() {
		t.Logf("%d seeds: %v", *seedCount, struck)
		for _, m := range slices.Concat(commands, faults) {
			if struck[m] == 0 && *seedCount >= 200 {
				t.Errorf("%q never had an effect", m)
			}
		}
	})
	var seeds []uint64
	for seed := range *seedCount {
		seeds = append(seeds, *firstSeed+seed)
	}
	if *seedCount > 1 {
		seeds = slices.Compact(slices.Sorted(slices.Values(append(seeds, faultFinders...))))
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := simulate(t, scriptOf(seed), plant{})
			mu.Lock()
			defer mu.Unlock()
			for m, count := range w.struck {
				struck[m] += count
			}
			for promise, how := range w.broken {
				t.Errorf("seed %d breaks %q: %s", seed, promise, how)
			}
			if t.Failed() {
				t.Logf("replay it with: make chaos FIRST=%d SEEDS=1\n%s", seed, w.story())
			}
		})
	}
}
