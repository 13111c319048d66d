package process

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

// loseState stops the daemon, and leaves nothing of its directory but the nodes.
func (f fleet) loseState() {
	f.T.Helper()
	f.Stop(syscall.SIGKILL)
	entries, err := os.ReadDir(f.StateDir)
	must(f.T, err)
	for _, entry := range entries {
		if entry.Name() != "nodes" {
			must(f.T, os.RemoveAll(filepath.Join(f.StateDir, entry.Name())))
		}
	}
}

// traces has what would change if a node were restarted or sent other settings or names.
func (f fleet) traces() map[string]string {
	f.T.Helper()
	traces := map[string]string{}
	for _, n := range f.Nodes() {
		info, err := os.Stat(f.path(n.Name, wire.AgentStateDir, "assignment.json"))
		must(f.T, err)
		traces[n.Name] = fmt.Sprint(n.ServerID, " ", f.AgentPID(n.Name), " ", info.ModTime(), " ", f.read(n.Name, "etc/hosts"))
	}
	return traces
}

// awaitUplinks returns once every node has answered a request, which it would get after any assignment.
func (f fleet) awaitUplinks(generations string) {
	f.T.Helper()
	f.Eventually("the roster is right", func() error { return equal(f.generations(), generations) })
	for _, n := range f.Nodes() {
		f.Eventually(n.Name+" answers", func() error { return f.Try("logs", n.Name).Err() })
		f.AwaitPhase(n.Name, "ready")
	}
}

func (f fleet) untouched(before map[string]string) {
	f.T.Helper()
	if after := f.traces(); !maps.Equal(before, after) {
		f.T.Fatalf("nodes were touched:\n%v\n%v", before, after)
	}
}

func TestRestoreBringsBackTheRoster(t *testing.T) {
	f := start(t)
	f.Apply(f.openshift(1, 1, 2))
	nodes, inventory, generations := f.Nodes(), f.Run("inventory", "--list"), f.generations()
	f.awaitUplinks(generations)
	before := f.traces()
	harness.Contains(t, f.Run("backup", "backup.tgz"), "cluster demo at revision 1")
	harness.Contains(t, f.Run("events"), "took a backup")
	f.Refuses([]string{"backup", "cluster.yaml"}, "not a muster backup")
	f.Refuses([]string{"restore", "backup.tgz", "--replace-store"}, "a daemon is running")
	f.Stop(syscall.SIGTERM)
	f.Refuses([]string{"backup", "backup.tgz"}, "no daemon is running")
	f.Refuses([]string{"restore", "backup.tgz"}, "--replace-store")
	f.Serve()

	f.loseState()
	f.Run("restore", "backup.tgz")
	f.Serve()
	f.awaitUplinks(generations)
	if after := f.Nodes(); !reflect.DeepEqual(nodes, after) {
		t.Errorf("the roster was\n%+v\nand is\n%+v", nodes, after)
	}
	must(t, equal(f.Run("inventory", "--list"), inventory))
	harness.Contains(t, f.Run("events"), "approved revision 1", "restored a backup of cluster demo")
	f.PlanIsEmpty()
	f.untouched(before)
	must(t, equal(f.diagnose(0)["store"].Result, "warn"))

	f.Run("apply", "-f", "cluster.yaml")
	f.awaitUplinks(generations)
	f.untouched(before)
	must(t, equal(f.diagnose(0)["store"].Result, "ok"))
}

func TestRestoreOfAnOlderBackup(t *testing.T) {
	f := start(t)
	file := func(config, seats string) string {
		return f.file("repair: {enabled: true, after: 1s, maxUnreachable: 100%%}\n"+
			"roles: [{name: Worker, kind: worker, ignition: {file: %s.ign}, rollout: {minReady: 1ms}, %s}]", config, seats)
	}
	f.Apply(file("worker", "count: 2"))
	f.Run("scale", "Worker", "3", "--yes")
	// The backup has a replacement that waits for its turn.
	f.Run("rollout", "pause")
	f.Refuses([]string{"replace", "demo-worker-0", "--yes"}, "paused")
	f.Run("backup", "backup.tgz")
	f.Apply(file("worker", "count: 3"))
	f.Run("rollout", "resume")

	f.Run("scale", "Worker", "5", "--yes")
	removed := f.elsewhere().path("demo-worker-1")
	must(t, os.MkdirAll(filepath.Dir(removed), 0o700))
	must(t, harness.Capture(exec.Command("cp", "-a", f.path("demo-worker-1"), removed)).Err())
	f.Run("remove", "demo-worker-1", "--yes")
	f.Run("replace", "demo-worker-2", "--yes")
	f.Run("retry", "demo-worker-3")
	current := file("master", "count: 4, skipIndexes: [1]")
	f.Apply(current)
	const generations = "worker-0#1 worker-2#2 worker-3#1 worker-4#1"
	f.awaitUplinks(generations)
	before := f.traces()

	f.loseState()
	f.Run("restore", "backup.tgz")
	log := f.runAgent(removed)
	for range 2 { // the hold outlasts a restart
		f.Serve()
		f.awaitUplinks(generations)
		f.untouched(before)
		f.Stop(syscall.SIGKILL)
	}
	f.Serve()
	f.Run("rollout", "resume")
	f.awaitUplinks(generations)
	f.awaitLog(log, "removed or replaced")
	f.elsewhere().kill("demo-worker-1") // or no plan could give its address to another
	harness.Contains(t, f.Node("demo-worker-4").Reason+f.Node("demo-worker-4").Role, "newer than the backup", "Worker")
	harness.Contains(t, f.Node("demo-worker-2").Reason, "newer than the backup")
	harness.Contains(t, f.Node("demo-worker-0").Reason, "differ from the backup's")
	for _, command := range []string{"inventory --list", "hosts", "dns"} {
		f.Refuses(strings.Fields(command), "a backup that lacks demo-worker-3, demo-worker-4")
	}
	partial := harness.JSON[map[string]struct{ Hosts []string }](f.Cluster, "inventory", "--list", "--allow-partial")
	must(t, sameList(partial["nodes"].Hosts, []string{"demo-worker-0", "demo-worker-2"}))
	for _, command := range []string{"scale Worker 4 --yes", "remove demo-worker-0 --yes", "replace demo-worker-0 --yes", "retry demo-worker-0", "upgrade --yes"} {
		f.Refuses(strings.Fields(command), "comes from a backup")
	}
	f.Write("old.yaml", file("worker", "count: 3"))
	harness.Contains(t, f.Refuses([]string{"apply", "-f", "old.yaml", "--yes", "--allow-delete"}, "demo-worker-1 went after the backup").Stdout,
		"delete server demo-worker-4", "update settings demo-worker-0")
	f.untouched(before)

	if plan := f.Apply(current); strings.Contains(plan, "server demo-") || strings.Contains(plan, "settings demo-") {
		t.Errorf("the present file changes nodes:\n%s", plan)
	}
	f.awaitUplinks(generations)
	f.untouched(before)
	f.PlanIsEmpty()
	must(t, sameList(f.Group("nodes"), []string{"demo-worker-0", "demo-worker-2", "demo-worker-3", "demo-worker-4"}))

	// A second restore, and this time the backup's settings win.
	f.Run("remove", "demo-worker-4", "--yes")
	f.Stop(syscall.SIGTERM)
	harness.Contains(t, f.Run("restore", "backup.tgz", "--replace-store"), "muster.db.replaced-")
	f.Serve()
	f.Run("rollout", "resume")
	f.Apply(file("worker", "count: 5, skipIndexes: [1]"), "--undo-edits")
	for _, name := range []string{"demo-worker-0", "demo-worker-2", "demo-worker-3"} {
		must(t, equal(f.read(name, "etc/kind"), "worker"))
	}
	if n := f.Node("demo-worker-4"); n.Generation <= 1 {
		t.Errorf("a generation that the backup never saw is used again: %+v", n)
	}
}

func TestNothingIsRepairedUntilAnApply(t *testing.T) {
	f := start(t)
	f.Apply(f.file(eagerRepair))
	f.Run("backup", "backup.tgz")
	f.loseState()
	f.Run("restore", "backup.tgz")
	f.kill("demo-worker-3")
	f.Serve()
	f.checkNoRepair("the state comes from a backup")
	must(t, equal(f.AgentPID("demo-worker-3"), 0))
	f.Refuses([]string{"apply", "-f", "cluster.yaml", "--no-wait"}, "no answer came")
	harness.Contains(t, f.Run("plan", "-f", "cluster.yaml", "-o", "json"), `"restored"`)
	harness.Contains(t, f.Run("apply", "-f", "cluster.yaml", "--no-wait", "--yes"), "update settings demo-worker-3: it has no uplink")
	f.awaitOutput("demo-worker-3 repair reboots its server", "events")
}

func TestRestoreOfAdoptedServers(t *testing.T) {
	f := start(t)
	own := f.elsewhere()
	f.Apply(f.workers(1))
	own.join("old-a", 201, f.Run("adopt", "Worker", "old-a", "--yes"))
	f.AwaitPhase("old-a", "ready")
	f.Run("backup", "backup.tgz")
	own.join("old-b", 202, f.Run("adopt", "Worker", "old-b", "--yes"))
	f.AwaitPhase("old-b", "ready")

	f.loseState()
	f.Run("restore", "backup.tgz")
	f.Serve()
	f.Await("old-a", "is connected", func(n harness.Node) bool { return n.Phase == "ready" && n.Reason == "" })
	must(t, equal(f.generations(), "old-a#1 worker-0#1"))
	f.Refuses([]string{"adopt", "Worker", "old-b", "--yes"}, "comes from a backup")
	f.Apply(f.file("roles: [{name: Worker, kind: worker, count: 1, adopted: [old-a, old-b]}]"), "--no-wait")
	f.AwaitPhase("old-b", "ready")
	must(t, equal(f.generations(), "old-a#1 old-b#1 worker-0#1"))
}

func TestRestoreKeepsLaterAgentsAndEtcdIndexes(t *testing.T) {
	f := start(t)
	file := func(seats string) string {
		return f.file("roles: [{name: master, kind: master, ignition: {file: master.ign}, rollout: {minReady: 1ms}, %s}]", seats)
	}
	f.Apply(file("count: 2"))
	f.Install(f.BuildAgent("2.0.0"))
	f.Run("upgrade", "--yes")
	f.Run("backup", "backup.tgz")
	// The new master's index is then not the lowest that is free.
	f.Run("scale", "master", "3", "--yes")
	f.Run("remove", "demo-master-0", "--yes", "--skip-membership")
	f.Install(f.BuildAgent("3.0.0"))
	f.Run("upgrade", "--yes")
	const generations = "master-1#1 master-2#1"
	f.awaitUplinks(generations)
	before, steps, names := f.traces(), f.stepRecords(), f.Run("dns")

	f.loseState()
	f.Run("restore", "backup.tgz")
	f.Serve()
	f.awaitUplinks(generations)
	must(t, equal(f.Node("demo-master-1").Reason, ""))
	f.untouched(before)
	f.Apply(file("count: 2, skipIndexes: [0]"))
	f.awaitUplinks(generations)
	must(t, errors.Join(sameList(f.AgentVersions(), []string{"3.0.0", "3.0.0"}), equal(f.stepRecords(), steps), equal(f.Run("dns"), names)))
}
