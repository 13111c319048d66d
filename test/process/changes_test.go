package process

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

func (f fleet) generations() string {
	var all []string
	for _, n := range f.Nodes() {
		all = append(all, fmt.Sprint(strings.TrimPrefix(n.Name, "demo-"), "#", n.Generation))
	}
	return strings.Join(all, " ")
}

func TestScaleRemoveAndReplace(t *testing.T) {
	f := start(t)
	f.Refuses([]string{"scale", "Worker", "3", "--yes"}, "there is no cluster")
	f.Apply(f.file("roles: [{name: master, kind: master, count: 1}, {name: Worker, kind: worker, count: 2, rollout: {minReady: 1ms}}]"))
	f.Refuses([]string{"scale", "Wroker", "3", "--yes"}, `there is no role "Wroker"`)
	f.Refuses([]string{"scale", "Worker", "99999", "--yes"}, "the limit")
	f.Refuses([]string{"remove", "demo-worker-7", "--yes"}, `no node "demo-worker-7"`)
	f.Refuses([]string{"remove", "demo-worker-1"}, "nothing was changed")
	f.Refuses([]string{"replace", "demo-master-0", "--yes"}, "etcd's membership", "--skip-membership")

	f.Run("scale", "worker", "4", "--yes")
	before := f.Node("demo-worker-2")
	f.Run("remove", "demo-worker-1", "--yes")
	f.Run("replace", "demo-worker-2", "demo-worker-3", "--yes")
	f.Run("replace", "demo-master-0", "--yes", "--skip-membership")
	must(t, equal(f.generations(), "master-0#2 worker-0#1 worker-2#2 worker-3#2"))
	if after := f.Node(before.Name); after.ServerID == before.ServerID || fmt.Sprint(after.Addresses) != fmt.Sprint(before.Addresses) {
		t.Errorf("the node was %+v, and is %+v", before, after)
	}

	const undone = "role Worker has count 3 and skipIndexes [1], and the file says count 2"
	harness.Contains(t, f.Run("plan", "-f", "cluster.yaml"), undone)
	f.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes", "--allow-delete"}, undone, "muster config", "--undo-edits")
	f.Write("stored.yaml", f.Run("config"))
	f.Run("plan", "-f", "stored.yaml", "--detailed-exitcode")
	f.Run("apply", "-f", "cluster.yaml", "--yes", "--allow-delete", "--undo-edits")
	must(t, equal(f.generations(), "master-0#2 worker-0#1 worker-1#2"))
}

func TestRolloutStopsPausesAndOutlastsAKill(t *testing.T) {
	f := start(t)
	file := f.file("roles: [{name: Worker, kind: worker, count: 5, ignition: {file: worker.ign}, rollout: {maxUnavailable: 2, minReady: 1ms}}]")
	f.Apply(file)
	kinds := func() string {
		var all []string
		for i := range 5 {
			kind, _ := os.ReadFile(f.path(fmt.Sprint("demo-worker-", i), "etc/kind"))
			all = append(all, string(kind))
		}
		return strings.Join(all, " ")
	}
	apply := []string{"apply", "-f", "cluster.yaml", "--yes"}

	t.Log("the second batch cannot take the change")
	obstacle := f.path("demo-worker-2", "etc/kind")
	must(t, os.Remove(obstacle))
	must(t, os.MkdirAll(obstacle+"/in/the/way", 0o755))
	f.Write("worker.ign", config("second"))
	f.Refuses(apply, "the rollout stopped at demo-worker-2, with 1 more node to go: step ignition", "/etc/kind", "muster rollout resume")
	must(t, equal(kinds(), "second second  second worker"))
	harness.Contains(t, f.Node("demo-worker-4").Reason, "waits its turn for new settings")

	t.Log("a kill, a retry and a restarted agent leave the waiting node as it is")
	f.Stop(syscall.SIGKILL)
	f.Serve()
	f.Run("retry", "demo-worker-4")
	f.Run("wait", "demo-worker-4")
	status := f.Try("rollout", "status")
	must(t, equal(status.Code, 1))
	harness.Contains(t, status.Stdout, "stopped: the rollout stopped at demo-worker-2")
	plan := f.Try("plan", "-f", "cluster.yaml", "--detailed-exitcode")
	must(t, equal(plan.Code, 2))
	harness.Contains(t, plan.Stdout, "No changes.", "the rollout stopped at demo-worker-2")
	must(t, equal(kinds(), "second second  second worker"))

	t.Log("once mended, it goes on, but not while paused")
	f.Run("rollout", "pause")
	must(t, os.RemoveAll(obstacle))
	f.Run("retry", "demo-worker-2")
	f.awaitRollout("paused: rollouts are paused, with 1 more node to go")
	f.Refuses(apply, "rollouts are paused")
	must(t, equal(kinds(), "second second second second worker"))
	f.Run("rollout", "resume")
	f.awaitRollout("idle")
	must(t, equal(kinds(), "second second second second second"))

	t.Log("replacements carry on after a kill")
	f.Run("rollout", "pause")
	f.Refuses([]string{"replace", "--yes", "demo-worker-0", "demo-worker-1", "demo-worker-2", "demo-worker-3", "demo-worker-4"}, "paused, with 5 more nodes")
	f.Run("rollout", "resume")
	f.Await("demo-worker-0", "has a new server", func(n harness.Node) bool { return n.Generation == 2 })
	f.Stop(syscall.SIGKILL)
	f.Serve()
	f.awaitRollout("idle")
	for _, n := range f.Nodes() {
		if n.Generation < 2 || n.Phase != "ready" {
			t.Errorf("after the rollout, a node is %+v", n)
		}
	}
	f.PlanIsEmpty()
}

func (f fleet) awaitRollout(says string) {
	f.T.Helper()
	f.awaitOutput(says, "rollout", "status")
}

func (f fleet) awaitOutput(says string, args ...string) {
	f.T.Helper()
	f.Eventually(fmt.Sprint(args, " says ", says), func() error {
		if result := f.Try(args...); !strings.Contains(result.Stdout, says) {
			return fmt.Errorf("it says %s%s", result.Stdout, result.Stderr)
		}
		return nil
	})
}
