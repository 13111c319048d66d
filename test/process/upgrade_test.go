package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

func worker(i int) string { return fmt.Sprint("demo-worker-", i) }

func (f fleet) awaitAgents(want ...string) {
	f.T.Helper()
	f.Eventually("the nodes run "+strings.Join(want, ", "), func() error { return sameList(f.AgentVersions(), want) })
}

func (f fleet) awaitFinding(node, id string) (story harness.Story) {
	f.T.Helper()
	f.Eventually(node+" has the finding "+id, func() error {
		story = f.Why(node)
		return equal(story.Finding.ID, id)
	})
	return story
}

// offered returns the versions on offer, and the one for new servers.
func (f fleet) offered() (versions []string, forNew string) {
	for _, a := range harness.JSON[[]struct {
		Version       string
		ForNewServers bool
	}](f.Cluster, "upgrade", "--list", "-o", "json") {
		if versions = append(versions, a.Version); a.ForNewServers {
			forNew = a.Version
		}
	}
	return versions, forNew
}

// stepRecords changes when a step runs again.
func (f fleet) stepRecords() (all string) {
	paths, _ := filepath.Glob(f.path("*", wire.AgentStateDir, "step-*"))
	if len(paths) == 0 {
		f.T.Fatal("no step has a record")
	}
	for _, path := range paths {
		record, err := os.ReadFile(path)
		must(f.T, err)
		all += path + string(record) + "\n"
	}
	return all
}

func TestABrokenAgentStopsAfterTheFirstBatch(t *testing.T) {
	t.Parallel() // it waits out the minute of an agent's trial
	f := serve(t)
	f.Apply(f.file("roles: [{name: Worker, kind: worker, count: 9, ignition: {file: worker.ign}, rollout: {maxUnavailable: 7, minReady: 1ms}}]"))
	old, steps := f.AgentVersions(), f.stepRecords()
	future := f.BuildAgent("9.0.0", "/internal/wire.protocols=7-9")
	f.Install(f.BrokenAgent("2.0.0", fmt.Sprintf(`echo $$ >>"$3/tried"
case $3 in
*-0) echo "no such table" >&2; exit 3;;
*-1) kill -SEGV $$;;
*-2) exec %s "$@";;
*-3) exec timeout 2 %s "$@";;
*) exec sleep 600;;
esac`, future, harness.Agent)))
	tried := func(i int) []string {
		pids, _ := os.ReadFile(f.path(worker(i), "tried"))
		return strings.Fields(string(pids))
	}
	onTrial := func(i int) int {
		f.Eventually("the trial has begun", func() error { return equal(len(tried(i)), 1) })
		pid, err := strconv.Atoi(tried(i)[0])
		must(t, err)
		return pid
	}
	watcher := f.AgentPID(worker(0))

	f.Refuses([]string{"upgrade"}, "nothing was changed")
	f.Refuses([]string{"upgrade", "--yes"}, "the rollout stopped at demo-worker-", "with 2 more nodes to go", "the upgrade to agent 2.0.0 failed", "muster upgrade --to")
	must(t, syscall.Kill(onTrial(4), syscall.SIGKILL))
	orphan := onTrial(5)
	f.kill(worker(5))
	f.Eventually("the trial has ended with its watcher", func() error {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", orphan)); err == nil && !strings.Contains(string(stat), ") Z ") {
			return errors.New(string(stat))
		}
		return nil
	})
	f.runAgent(f.path(worker(5)))
	harness.Contains(t, strings.Join(f.awaitFinding(worker(2), "protocol").Evidence, "\n"), "the agent speaks protocols 7 to 9, and the coordinator protocol 1")

	for i, cause := range []string{"it ended (exit status 3)", "segmentation fault", "its uplink is not open: the agent speaks protocols 7 to 9",
		"it ended (exit status 124)", "it ended (signal: killed)", "its trial was cut short", "not healthy within 1m0s: it hangs"} {
		harness.Contains(t, f.awaitFinding(worker(i), "upgrade-failed").Finding.Message, "still on "+old[0], cause)
		f.AwaitPhase(worker(i), "ready")
	}
	must(t, sameList(f.Why(worker(0)).Evidence, []string{"no such table"}))
	must(t, errors.Join(sameList(f.AgentVersions(), old), equal(f.AgentPID(worker(0)), watcher)))

	// Only a retry tries it again: not a restart of either side, nor a resume.
	f.kill(worker(0))
	f.runAgent(f.path(worker(0)))
	f.Stop(syscall.SIGKILL)
	f.Serve()
	f.Run("rollout", "resume")
	f.Refuses([]string{"upgrade", "--to", "2.0.0", "--yes"}, "the rollout stopped at demo-worker-0")
	must(t, equal(f.stepRecords(), steps))
	harness.Contains(t, f.Run("retry", worker(1)), "will try the agent 2.0.0 again")
	f.Eventually("it was tried again", func() error { return equal(len(tried(1)), 2) })

	// A server made meanwhile gets the agent that works.
	f.Run("scale", "Worker", "10", "--yes", "--no-wait")
	must(t, equal(f.AwaitPhase(worker(9), "ready").AgentVersion, old[0]))
	f.Run("upgrade", "--to", old[0], "--yes")
	for i, want := range []int{1, 2, 1, 1, 1, 1, 1, 0, 0, 0} {
		must(t, equal(len(tried(i)), want))
		if n := f.Node(worker(i)); n.Reason != "" || n.AgentVersion != old[0] {
			t.Errorf("after the upgrade was called off: %+v", n)
		}
	}
	f.Eventually("the broken agent is pruned", func() error {
		files, _ := os.ReadDir(filepath.Join(f.StateDir, "agents"))
		kept, _ := os.ReadDir(f.path(worker(0), wire.AgentStateDir, "agents"))
		return equal(len(files)+len(kept), 1)
	})

	// The coordinator cannot run a release's binaries to see whether they start.
	release := filepath.Join(f.Dir, "release")
	must(t, os.MkdirAll(filepath.Join(release, runtime.GOARCH), 0o700))
	f.Write("release/VERSION", "3.0.0")
	f.Write("release/"+runtime.GOARCH+"/muster-agent", "no program")
	f.Install(release)
	f.Refuses([]string{"upgrade", "--yes"}, "it does not start", "exec format error")
	f.Run("upgrade", "--to", old[0], "--yes")
}

func TestAnUpgradeLastsAndHasAWayBack(t *testing.T) {
	f := start(t)
	f.Refuses([]string{"upgrade", "--yes"}, "there is no cluster")
	file := f.file(`roles:
  - {name: master, kind: master, count: 1, rollout: {minReady: 1h}}
  - {name: Worker, kind: worker, count: 2, ignition: {file: worker.ign}, rollout: {maxUnavailable: 2, minReady: 1ms}}`)
	f.Apply(file)
	old, steps, pid := f.AgentVersions()[0], f.stepRecords(), f.AgentPID(worker(0))
	harness.Contains(t, f.Run("upgrade"), "No changes.")
	f.Refuses([]string{"upgrade", "--to", "0.1"}, `no agent "0.1" is on offer`, old)

	f.Install(f.BuildAgent("2.0.0"))
	f.PlanIsEmpty()
	f.Apply(file)
	f.awaitAgents(old, old, old)
	harness.Contains(t, f.Run("upgrade", "--yes", "--no-wait"), "update agent 2.0.0: 3 nodes", "On agent "+old+" now: demo-master-0, ")
	f.Await("demo-master-0", "is upgraded", func(n harness.Node) bool { return n.AgentVersion == "2.0.0" && n.Reason == "" })
	f.Stop(syscall.SIGKILL)
	f.Serve() // with the earlier agent beside it, which changes nothing either
	f.Await(worker(0), "waits", func(n harness.Node) bool { return n.Reason == "waits its turn for agent 2.0.0" })
	f.Apply(strings.Replace(file, "1h", "1ms", 1))
	must(t, errors.Join(sameList(f.AgentVersions(), []string{"2.0.0", "2.0.0", "2.0.0"}), equal(f.stepRecords(), steps), equal(f.AgentPID(worker(0)), pid)))
	f.PlanIsEmpty()

	// The earlier binary, started again, hands over with no help from the coordinator.
	f.Stop(syscall.SIGTERM)
	f.kill(worker(0))
	f.runAgent(f.path(worker(0)))
	f.Eventually("the new agent runs", func() error {
		status := harness.Capture(exec.Command(harness.Agent, "status", "--root", f.path(worker(0)), "-o", "json"))
		return equal(strings.Contains(status.Stdout, `"agentVersion": "2.0.0"`), true)
	})
	f.Serve()
	f.Eventually("new servers get it", func() error {
		versions, forNew := f.offered()
		return errors.Join(sameList(versions, []string{old, "2.0.0"}), equal(forNew, "2.0.0"))
	})
	f.Run("scale", "Worker", "3", "--yes")
	must(t, equal(f.Node(worker(2)).AgentVersion, "2.0.0"))

	f.Run("upgrade", "--to", old, "--yes")
	must(t, sameList(f.AgentVersions(), slices.Repeat([]string{old}, 4)))
}
