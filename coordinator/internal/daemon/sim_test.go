package daemon

import (
	"flag"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

var (
	firstSeed = flag.Uint64("sim.first", 1, "the simulation's first seed")
	seedCount = flag.Uint64("sim.seeds", 20, "how many seeds the simulation runs")
)

// These seeds have each shown a fault, and run with any others. The plain ones did so with plainScript, and the idle ones
// with idleScript, and so on.
var (
	plainFaultFinders = []uint64{1190, 2419, 3404, 3824, 4296, 4322, 5230, 5404, 9183, 9436, 9881}
	faultFinders      = []uint64{74, 154, 193, 804, 1204, 1223, 1462, 1582, 1645, 2257, 4013, 4730, 5129, 9710}
	wholeFaultFinders = []uint64{26, 142, 176, 191, 375, 544, 745, 952, 1733, 2370, 3564, 4206, 5194, 5664, 8845}
	loneFaultFinders  = []uint64{10207, 10543}
	pairFaultFinders  = []uint64{1378, 1401, 6459, 7873, 7978, 9301}
)

// enoughSeeds is how many it takes for every move and situation to come up.
const enoughSeeds = 300

// hush drops the daemon's log: a failed seed prints its own story.
func hush(t *testing.T) {
	was := slog.SetLogLoggerLevel(slog.LevelError + 1)
	t.Cleanup(func() { slog.SetLogLoggerLevel(was) })
}

func scriptsToRun() map[string]script {
	scripts := map[string]script{}
	for i := range *seedCount {
		scripts[fmt.Sprint(*firstSeed+i)] = scriptOf(*firstSeed + i)
	}
	if *seedCount > 1 {
		for _, seed := range pairFaultFinders {
			scripts[fmt.Sprint("pair-", seed)] = scriptOf(seed)
		}
		for _, seed := range loneFaultFinders {
			scripts[fmt.Sprint("lone-", seed)] = loneScript(seed)
		}
		for _, seed := range wholeFaultFinders {
			scripts[fmt.Sprint("whole-", seed)] = wholeScript(seed)
		}
		for _, seed := range faultFinders {
			scripts[fmt.Sprint("idle-", seed)] = idleScript(seed)
		}
		for _, seed := range plainFaultFinders {
			scripts[fmt.Sprint("plain-", seed)] = plainScript(seed)
		}
	}
	return scripts
}

// expectEach logs in how many seeds each thing came up, and fails for one that never did.
func expectEach[T ~string](t *testing.T, all []T, seeds map[T]int) {
	for _, what := range slices.Compact(slices.Clone(all)) {
		t.Logf("%5d %s", seeds[what], what)
		if seeds[what] == 0 && *seedCount >= enoughSeeds {
			t.Errorf("%q never came up", what)
		}
	}
}

func TestSimulation(t *testing.T) {
	hush(t)
	was := debug.SetGCPercent(800) // a seed keeps little, and makes much garbage
	t.Cleanup(func() { debug.SetGCPercent(was) })
	var mu sync.Mutex
	struck, covered := map[move]int{}, map[situation]int{}
	scripts := scriptsToRun()
	t.Cleanup(func() {
		t.Logf("of %d seeds:", len(scripts))
		expectEach(t, allMoves, struck)
		expectEach(t, situations, covered)
	})
	for name, s := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := simulate(t, s, plant{})
			mu.Lock()
			defer mu.Unlock()
			for m := range w.struck {
				struck[m]++
			}
			for what := range w.covered {
				covered[what]++
			}
			for promise, how := range w.broken {
				t.Errorf("seed %s breaks %q: %s", name, promise, how)
			}
			if t.Failed() {
				t.Logf("replay it with: go test ./coordinator/internal/daemon -run '^TestSimulation$/^%s$' -sim.first %d\n%s",
					name, s.seed, w.story())
			}
		})
	}
}
