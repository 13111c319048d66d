package process

import (
	"bufio"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

func TestLifeOfACluster(t *testing.T) {
	f := start(t)
	must(t, equal(f.Run("nodes", "-o", "json"), "[]\n"))
	f.Write("cluster.yaml", f.openshift(1, 3, 2))
	must(t, equal(f.Try("plan", "-f", "cluster.yaml", "--detailed-exitcode").Code, 2))
	must(t, equal(len(f.Nodes()), 0))

	harness.Contains(t, f.Apply(f.openshift(1, 3, 2)), "+ create server demo-master-2", "6 nodes ready")
	f.PlanIsEmpty()
	for node, kind := range map[string]string{"demo-bootstrap-0": "bootstrap", "demo-master-1": "master", "demo-worker-1": "worker"} {
		must(t, equal(f.read(node, "etc/kind"), kind))
		_, err := os.Lstat(f.path(node, "etc/systemd/system/multi-user.target.wants", kind+".service"))
		must(t, err)
		f.awaitMembers(node, 6)
	}
	harness.Contains(t, f.read("demo-worker-0", "etc/hosts"),
		f.primary+".2 demo-api.example.test api.demo.example.test api-int.demo.example.test",
		f.service+".4 demo-etcd-1.example.test etcd-1.demo.example.test")
	harness.Contains(t, f.Run("why", "demo-worker-0"), "server active", "enrolment", "step ignition", "unit worker.service", "not started")
	harness.Contains(t, f.Run("dns"), "_etcd-server-ssl._tcp.demo.example.test. 60 IN SRV 0 10 2380 etcd-2.demo.example.test.")

	f.awaitGroup("new_nodes", "demo-master-0", "demo-master-1", "demo-master-2", "demo-worker-0", "demo-worker-1")
	f.awaitGroup("bootstrap", "demo-bootstrap-0")
	f.awaitGroup("Worker", "demo-worker-0", "demo-worker-1")
	host := harness.JSON[struct {
		Host  string `json:"ansible_host"`
		IP    string `json:"openshift_ip"`
		Group string `json:"openshift_node_group_name"`
	}](f.Cluster, "inventory", "--host", "demo-worker-1")
	must(t, equal(host.Host+" "+host.IP+" "+host.Group, f.primary+".7 "+f.service+".7 node-config-compute"))
	f.Run("inventory", "--write", "out")
	written, err := os.ReadFile(filepath.Join(f.Dir, "out", "Worker_openshift_worker.yml"))
	must(t, err)
	harness.Contains(t, string(written), "new_nodes:", "demo-worker-1:")

	f.Write("printed.yaml", f.Run("config"))
	harness.Contains(t, f.Run("plan", "-f", "printed.yaml"), "No changes.")

	// The bootstrap node goes without disturbing the masters, and a later worker gets the stored config.
	master := f.Node("demo-master-0")
	unit := f.path("demo-master-0", "etc/systemd/system/master.service")
	before, err := os.Stat(unit)
	must(t, err)
	f.Apply(f.openshift(0, 3, 3), "--allow-delete")
	after, err := os.Stat(unit)
	must(t, err)
	if diff := cmp.Diff(master, f.Node("demo-master-0")); diff != "" || !os.SameFile(before, after) {
		t.Errorf("the master was disturbed (same unit file: %t):\n%s", os.SameFile(before, after), diff)
	}
	must(t, equal(f.read("demo-worker-2", "etc/kind"), "worker"))
	f.awaitGroup("bootstrap")

	// A changed config reaches running nodes.
	f.Write("worker.ign", config("changed"))
	harness.Contains(t, f.Apply(f.openshift(0, 3, 3)), "update file worker.ign")
	must(t, equal(f.read("demo-worker-0", "etc/kind"), "changed"))

	pid := f.AgentPID("demo-worker-0")
	f.Run("destroy", "--yes")
	left, _ := os.ReadDir(filepath.Join(f.StateDir, "nodes"))
	if len(left) > 0 || len(f.Nodes()) > 0 {
		t.Errorf("destroy left %v and %v", left, f.Nodes())
	}
	f.Eventually("the agent has ended", func() error {
		_, err := os.Stat(filepath.Join("/proc", strconv.Itoa(pid)))
		return equal(os.IsNotExist(err), true)
	})

	f.Apply(f.workers(1))
	must(t, equal(f.Node("demo-worker-0").Generation, 2))
}

func TestApplyAsksFirst(t *testing.T) {
	f := start(t)
	apply := []string{"apply", "-f", "cluster.yaml"}
	f.Write("cluster.yaml", f.workers(2))
	for input, says := range map[string]string{"": "pass --yes", "n\n": "not yes", "\n": "not yes"} {
		result := f.Answer(input, apply...)
		harness.Contains(t, result.Stderr, "[y/N]", "nothing was changed", says)
		must(t, equal(result.Code, 1))
	}
	must(t, equal(len(f.Nodes()), 0))
	must(t, f.Answer("y\n", apply...).Err())

	f.Write("cluster.yaml", f.workers(1))
	f.Refuses(append(apply, "--yes"), "server demo-worker-1", "--allow-delete")
	harness.Contains(t, f.Answer("y\n", apply...).Stderr, "not the cluster's name")
	harness.Contains(t, f.Answer("y\n", "destroy").Stderr, "not the cluster's name")
	must(t, equal(f.Node("demo-worker-1").Phase, "ready"))
	must(t, f.Answer("demo\n", apply...).Err())
	f.awaitGroup("workers", "demo-worker-0")

	f.Apply(f.workers(0), "--allow-delete")
	f.awaitGroup("workers")
}

func TestInstalledNodeIsNeverNewAgain(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(2))
	f.install("demo-worker-0")
	f.awaitGroup("new_nodes", "demo-worker-1")

	f.kill("demo-worker-0")
	f.AwaitPhase("demo-worker-0", "unreachable")
	must(t, os.RemoveAll(f.path("demo-worker-0", "etc/origin")))
	f.runAgent(f.path("demo-worker-0"))
	// A new setting is a fence: the summary that acknowledges it is the restarted agent's.
	f.Apply(f.file("roles: [{name: Worker, kind: worker, count: 2, ports: [80]}]"))
	must(t, sameList(f.Group("new_nodes"), []string{"demo-worker-1"}))

	f.Run("mark", "demo-worker-0", "--new")
	f.awaitGroup("new_nodes", "demo-worker-0", "demo-worker-1")
}

func TestCoordinatorMoves(t *testing.T) {
	f := start(t)
	restart := func() {
		t.Helper()
		f.Stop(syscall.SIGTERM)
		f.Serve()
		for _, name := range []string{"demo-worker-0", "demo-worker-1"} {
			f.Await(name, "has its uplink", func(n harness.Node) bool { return n.Phase == "ready" && n.Reason == "" })
		}
	}
	f.Apply(f.workers(2))
	f.kill("demo-worker-1")
	moved := f.service + ".1:7900"
	f.Apply(f.workers(2)+"coordinator: {address: '"+moved+"'}\n", "--no-wait")
	f.Stop(syscall.SIGTERM)
	f.runAgent(f.path("demo-worker-1")) // it knows only the first address
	f.Serve()
	f.Apply(f.Run("config"))

	restart()
	first, err := net.Listen("tcp", f.primary+".1:7847")
	must(t, err) // every node has moved, so the daemon has let go of it
	first.Close()

	// Nothing answers at this address, so the nodes fall back on the last that worked.
	f.Apply(f.workers(2) + "coordinator: {address: '" + f.service + ".1:7901', listen: '" + moved + "'}\n")
	restart()
}

func TestCloneRunsItsOwnSteps(t *testing.T) {
	f := start(t)
	relay, coordinator := f.relayed()
	file := "roles: [{name: Worker, kind: worker, count: %d, ignition: {file: worker.ign}}]\ncoordinator: {" + coordinator + "}"
	f.Apply(f.file(file, 1))
	relay.cutOff(f.primary + ".3")
	f.Apply(f.file(file, 2), "--no-wait")
	const clone = "demo-worker-1"
	f.kill(clone)
	state, err := filepath.Glob(f.path("demo-worker-0", wire.AgentStateDir, "*.json"))
	must(t, err)
	for _, path := range state {
		below := filepath.Join(wire.AgentStateDir, filepath.Base(path))
		must(t, os.WriteFile(f.path(clone, below), []byte(f.read("demo-worker-0", below)), 0o600))
	}
	relay.cutOff("")
	f.runAgent(f.path(clone))
	f.AwaitPhase(clone, "ready")
	must(t, equal(f.read(clone, "etc/kind"), "worker"))
}

func TestDemoCleansUp(t *testing.T) {
	t.Parallel()
	c, scratch := harness.New(t), t.TempDir()
	c.Env = []string{"TMPDIR=" + scratch}
	harness.Contains(t, c.Run("demo"), "6 nodes ready", "demo-worker-1", "openshift_ip", "Nothing is left.")
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v (%v)", left, err)
	}

	// So it does when its reader leaves, as head does.
	demo := c.Command(t.Context(), "demo")
	out, err := demo.StdoutPipe()
	must(t, errors.Join(err, demo.Start()))
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.HasPrefix(lines.Text(), "Plan for demo"); {
	}
	must(t, out.Close())
	_ = demo.Wait() // it fails, as it cannot write
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v (%v)", left, err)
	}
}

func TestStarterFileApplies(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	harness.Contains(t, c.Apply(c.Run("init", "--provider", "process")), "ready")
	harness.Contains(t, c.Run("validate", "-f", "cluster.yaml"), "is valid")
}
