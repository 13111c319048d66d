//go:build bench

package process

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak churns")

// usage adds a reading of the daemon, and of one agent that is never restarted.
func (f fleet) usage(readings map[string][]float64) {
	base, _, _ := strings.Cut(f.Run("page"), "#")
	response, err := http.Get(base + "metrics")
	must(f.T, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	must(f.T, err)
	agent := fmt.Sprint("/proc/", f.AgentPID("demo-master-0"))
	status, err := os.ReadFile(agent + "/status")
	must(f.T, err)
	files, err := os.ReadDir(agent + "/fd")
	must(f.T, err)
	text := fmt.Sprintf("%s%sagent_fds %d\n", metrics, status, len(files))
	for _, name := range []string{"process_resident_memory_bytes", "go_goroutines", "process_open_fds", "VmRSS:", "Threads:", "agent_fds"} {
		match := regexp.MustCompile(`(?m)^` + name + `\s+(\S+)`).FindStringSubmatch(text)
		must(f.T, equal(match != nil, true))
		value, err := strconv.ParseFloat(match[1], 64)
		must(f.T, err)
		readings[name] = append(readings[name], value)
	}
}

func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("make soak runs it")
	}
	f, dice := start(t), rand.New(rand.NewPCG(1, 1))
	relay, keys := f.relayed()
	file := func(workers int) string {
		return f.file("coordinator: {certificateLifetime: 1m, %s}\nroles: [{name: master, kind: master, count: 1},\n"+
			"  {name: Worker, kind: worker, count: %d, ignition: {file: worker.ign}, rollout: {minReady: 1ms, maxUnavailable: 3}}]", keys, workers)
	}
	readings := map[string][]float64{}
	for round, began := 0, time.Now(); time.Since(began) < *soakFor; round++ {
		f.Write("worker.ign", config(fmt.Sprint("round", round)))
		f.Apply(file(4 + dice.IntN(5)))
		node := fmt.Sprint("demo-worker-", dice.IntN(3))
		f.kill(node)
		f.AwaitPhase(node, "unreachable")
		f.Run("replace", node, "--yes")
		relay.cutOff(everyone)
		relay.cutOff("")
		f.Apply(file(3), "--allow-delete")
		f.Run("rotate")
		f.Run("inventory", "--list")
		f.Run("logs", "demo-master-0")
		f.Run("backup", "backup.tgz")
		f.usage(readings)
	}
	for _, name := range slices.Sorted(maps.Keys(readings)) {
		all, medians := readings[name], [4]float64{}
		must(t, equal(len(all) >= 8, true))
		for i := range medians {
			quarter := slices.Sorted(slices.Values(all[i*len(all)/4 : (i+1)*len(all)/4]))
			medians[i] = quarter[len(quarter)/2]
		}
		t.Logf("%s by quarter of %d rounds: %.0f", name, len(all), medians)
		if medians[3] > 1.1*medians[1]+2 { // the first quarter warms up
			t.Errorf("%s grows", name)
		}
	}
}
