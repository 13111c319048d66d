package process

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

func (f fleet) deleteStore() { must(f.T, os.Remove(filepath.Join(f.StateDir, "muster.db"))) }

func TestAStoreThatIsDeletedUnderTheDaemon(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(1))
	f.deleteStore()
	f.awaitOutput("deleted or replaced under the daemon", "events")
	must(t, equal(f.diagnose(1)["store"].Result, "fail"))
	f.Refuses(strings.Fields("scale Worker 2 --yes"), "run muster backup")

	f.Run("backup", "rescue.tgz")
	f.Stop(syscall.SIGKILL)
	must(t, equal(f.diagnose(1)["store"].Result, "fail"))
	f.Run("restore", "rescue.tgz", "--replace-store")
	f.Serve()
	f.PlanIsEmpty()
	f.awaitUplinks("worker-0#1")
}

func TestADaemonThatStartsWithoutItsStore(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(1))
	f.Run("backup", "nightly.tgz")
	f.Stop(syscall.SIGTERM)
	f.deleteStore()
	f.Serve()
	f.Stop(syscall.SIGTERM)
	f.Serve()
	must(t, equal(f.diagnose(1)["store"].Result, "fail"))
	f.Refuses([]string{"backup", "nightly.tgz"}, "store has gone")
	f.Refuses([]string{"plan", "-f", "cluster.yaml"}, "demo-worker-0", "muster restore")

	f.Stop(syscall.SIGTERM)
	harness.Contains(t, f.Run("restore", "nightly.tgz", "--replace-store"), "cluster demo")
	f.Serve()
	f.PlanIsEmpty()
	f.awaitUplinks("worker-0#1")
}

func TestNodesWithoutAStateAreRemovedByTheirMark(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(2))
	f.Run("backup", "nightly.tgz")
	f.loseState()
	f.Serve()
	f.Refuses([]string{"backup", "nightly.tgz"}, "another state directory's keys", "cluster demo")
	f.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"}, "demo-worker-0, demo-worker-1", "muster restore", "another --state-dir")
	refusal := f.Refuses([]string{"destroy", "--yes"}, "demo-worker-0, demo-worker-1").Stderr
	mark := regexp.MustCompile(`--mark (\w+)`).FindStringSubmatch(refusal)[1]
	f.Refuses([]string{"destroy", "-f", "cluster.yaml", "--mark", mark}, "no answer came")

	f.Run("destroy", "-f", "cluster.yaml", "--mark", mark, "--yes")
	if left, _ := os.ReadDir(filepath.Join(f.StateDir, "nodes")); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
	f.Apply(f.workers(1))
}

// restoreWithNodesAway restores backup.tgz while every agent is held still. The function that it returns lets them go on.
func (f fleet) restoreWithNodesAway() (release func()) {
	nodes := f.Nodes()
	f.Stop(syscall.SIGTERM)
	signalAll := func(signal syscall.Signal) {
		for _, n := range nodes {
			f.SignalAgent(n.Name, signal)
		}
	}
	signalAll(syscall.SIGSTOP)
	f.Run("restore", "backup.tgz", "--replace-store")
	f.Serve()
	return func() { signalAll(syscall.SIGCONT) }
}

func TestAnApplyRightAfterARestoreWaitsForTheNodes(t *testing.T) {
	f := start(t)
	file := func(config string, host int) string {
		return f.file("roles: [{name: m, kind: master, count: 3, ignition: {file: %s.ign}, rollout: {minReady: 1ms}, "+
			"fixedIPs: {ctlplane: [%[2]s.%[3]d0, %[2]s.%[3]d1, %[2]s.%[3]d2]}}]", config, f.primary, host)
	}
	f.Apply(file("master", 1))
	f.Run("backup", "backup.tgz")
	f.Apply(file("worker", 2), "--allow-delete", "--skip-membership")
	before := f.traces()
	f.Write("reverts.yaml", file("master", 2))
	f.Write("replaces.yaml", file("worker", 3))

	release := f.restoreWithNodesAway()
	reverts, replaces := make(chan harness.Result), make(chan harness.Result)
	go func() { reverts <- f.Try("apply", "-f", "reverts.yaml") }()
	go func() { replaces <- f.Try("apply", "-f", "replaces.yaml", "--yes", "--allow-delete") }()
	f.awaitOutput("is newer than the backup", "events")
	release()
	reverted, replaced := <-reverts, <-replaces
	harness.Contains(t, reverted.Stdout+reverted.Stderr, "update settings demo-m-0", "update settings demo-m-2", "no answer came")
	harness.Contains(t, replaced.Stderr, "--skip-membership")
	f.untouched(before)
}
