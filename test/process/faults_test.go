package process

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/test/harness"
)

func TestNodeCutOffIsHeardThroughGossip(t *testing.T) {
	f := start(t)
	relay, coordinator := f.relayed()
	f.Apply(f.workers(3) + "coordinator: {" + coordinator + "}\n")
	const cut = "demo-worker-0"
	f.awaitMembers(cut, 3)
	relay.cutOff(f.Node(cut).Addresses["ctlplane"])
	silent := func(n harness.Node) bool { return strings.Contains(n.Reason, "uplink is silent") }
	f.Await(cut, "has lost its uplink", silent)

	f.install(cut)
	f.awaitGroup("new_nodes", "demo-worker-1", "demo-worker-2")

	// Gossip takes longer to call a killed node dead than the cut one has been silent.
	f.kill("demo-worker-1")
	f.AwaitPhase("demo-worker-1", "unreachable")
	if n := f.Node(cut); n.Phase != "ready" || !silent(n) || n.New {
		t.Errorf("the node that is cut off is %+v", n)
	}
	if log := f.DaemonLog(); strings.Contains(log, "node="+cut+" unreachable=true") || !strings.Contains(log, "node=demo-worker-1 unreachable=true") {
		t.Errorf("the wrong node was called unreachable:\n%s", log)
	}

	relay.cutOff("")
	f.Await(cut, "has its uplink again", func(n harness.Node) bool { return n.Reason == "" })
}

func TestDaemonKilled(t *testing.T) {
	f := start(t)
	f.Apply(f.openshift(1, 1, 2))
	nodes, inventory, pid := f.Nodes(), f.Run("inventory", "--list"), f.AgentPID("demo-master-0")

	f.Stop(syscall.SIGKILL)
	f.Serve()
	if diff := cmp.Diff(inventory, f.Run("inventory", "--list")); diff != "" {
		t.Errorf("the inventory changed:\n%s", diff)
	}
	f.PlanIsEmpty()

	f.Stop(syscall.SIGKILL)
	f.install("demo-worker-1")
	// An agent also restarts, and rejoins, with the coordinator down.
	f.kill("demo-worker-0")
	f.runAgent(f.path("demo-worker-0"))
	f.awaitMembers("demo-worker-0", 4)
	for _, node := range nodes {
		f.Eventually(node.Name+" has heard of the change", func() error { return equal(f.heardAsNew(node.Name, "demo-worker-1"), false) })
	}
	f.Serve()
	must(t, sameList(f.Group("new_nodes"), []string{"demo-master-0", "demo-worker-0"})) // in the very first inventory
	nodes[2].BootID = f.awaitNewBoot(nodes[2])
	nodes[3].New = false
	f.Eventually("the roster is as before", func() error { return equal(cmp.Diff(nodes, f.Nodes()), "") })
	must(t, equal(f.AgentPID("demo-master-0"), pid))
}

// awaitNewBoot returns the boot id that follows the one in was. A process node boots whenever its agent starts.
func (f fleet) awaitNewBoot(was harness.Node) string {
	f.T.Helper()
	return f.Await(was.Name, "has booted again", func(n harness.Node) bool { return n.BootID != "" && n.BootID != was.BootID }).BootID
}

// catch returns the moment that a directory has so many entries. Eventually's pauses would let the work finish.
func (f fleet) catch(dir string, count int) {
	f.T.Helper()
	for deadline := time.Now().Add(f.Patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if entries, _ := os.ReadDir(dir); len(entries) >= count {
			return
		}
	}
	f.T.Fatalf("%s never had %d entries", dir, count)
}

func TestDaemonKilledDuringApply(t *testing.T) {
	f := start(t)
	const count = 6
	f.Write("cluster.yaml", f.workers(count)+"parallelism: 1\n")
	apply := f.Command(t.Context(), "apply", "-f", "cluster.yaml", "--yes")
	result := make(chan harness.Result)
	go func() { result <- harness.Capture(apply) }()

	for _, made := range []int{1, 3} {
		f.catch(filepath.Join(f.StateDir, "nodes"), made)
		f.Stop(syscall.SIGKILL)
		f.Serve()
	}
	harness.Contains(t, f.DaemonLog(), "carrying on with the approved plan")
	<-result // it may have been cut off before it heard of its approval
	for i := range count {
		// A node that was only half made is made again, but none that ran.
		n := f.AwaitPhase(fmt.Sprint("demo-worker-", i), "ready")
		log, enrolled := f.DaemonLog(), "msg=enrolled node="+n.Name+" generation="
		must(t, equal(strings.Count(log, enrolled), strings.Count(log, fmt.Sprint(enrolled, n.Generation))))
	}
	entries, err := os.ReadDir(filepath.Join(f.StateDir, "nodes"))
	must(t, err)
	must(t, equal(len(entries), count))
	f.PlanIsEmpty()
}

func TestAgentKilled(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(3))
	const name = "demo-worker-1"
	before := f.Node(name)
	f.kill(name)
	f.AwaitPhase(name, "unreachable")
	must(t, sameList(f.Group("nodes"), []string{"demo-worker-0", name, "demo-worker-2"}))
	must(t, sameList(f.Group("new_nodes"), []string{"demo-worker-0", "demo-worker-2"}))
	harness.Contains(t, f.Run("inventory", "--host", name), `"muster_unreachable": true`, before.Addresses["internal_api"])
	must(t, equal(f.Why(name).Finding.ID, "unreachable"))
	f.PlanIsEmpty()

	enrolments := strings.Count(f.DaemonLog(), "msg=enrolled")
	f.runAgent(f.path(name))
	before.BootID = f.awaitNewBoot(before)
	f.Eventually("it is as before", func() error { return equal(cmp.Diff(before, f.Node(name)), "") })
	f.awaitMembers("demo-worker-0", 3)
	must(t, equal(strings.Count(f.DaemonLog(), "msg=enrolled"), enrolments))
}

func TestDeletedServerIsMended(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(2))
	before := f.Node("demo-worker-0")
	f.kill(before.Name)
	must(t, os.RemoveAll(f.path(before.Name)))
	harness.Contains(t, f.Apply(f.workers(2)), "create server demo-worker-0", "which is gone")
	if after := f.Node(before.Name); after.Generation != 2 || after.ServerID == before.ServerID || after.Phase != "ready" {
		t.Errorf("the new node is %+v", after)
	}
}

// tree returns the modes, contents and link targets below a node's /etc, less its own identity.
func (f fleet) tree(node string) map[string]string {
	tree := map[string]string{}
	root := f.path(node, "etc")
	must(f.T, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "agent.json" {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		description, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			description = f.read(node, "etc"+strings.TrimPrefix(path, root))
		}
		tree[strings.TrimPrefix(path, root)] = info.Mode().String() + " " + description
		return nil
	}))
	return tree
}

func TestAgentKilledDuringItsStepsResumesToTheSameTree(t *testing.T) {
	f := start(t)
	const files, victim = 300, "demo-master-1"
	var entries []string
	for i := range files {
		entries = append(entries, fmt.Sprintf(`{"path": "/etc/many/%03d", "contents": {"source": "data:,a"}, "append": [{"source": "data:,%[1]d"}]}`, i))
	}
	f.Write("master.ign", strings.Replace(config("master"), `"files": [`, `"files": [`+strings.Join(entries, ",")+",", 1))
	f.Apply(f.file("roles: [{name: master, kind: master, count: 2, ignition: {file: master.ign}}]"), "--no-wait")

	random := rand.New(rand.NewPCG(1, 2))
	for written := 0; written < files; written += 30 + random.IntN(60) {
		f.Eventually("the agent runs", func() error { return equal(f.AgentPID(victim) != 0, true) })
		f.catch(f.path(victim, "etc/many"), written)
		f.kill(victim)
		f.runAgent(f.path(victim))
	}
	f.AwaitPhase("demo-master-0", "ready")
	f.AwaitPhase(victim, "ready")
	must(t, equal(f.read(victim, "etc/many/299"), "a299"))
	if diff := cmp.Diff(f.tree("demo-master-0"), f.tree(victim)); diff != "" {
		t.Errorf("the killed node's tree differs:\n%s", diff)
	}
}
