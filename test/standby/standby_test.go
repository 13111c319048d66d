//go:build real

package standby

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/test/etcdtest"
	"github.com/muster/muster/test/harness"
)

func TestMain(m *testing.M) { os.Exit(make(harness.Queue).Main(m, harness.Static)) }

// takeover is the lease, and then the time in which a standby has to finish the leader's work.
const takeover = 10*time.Second + 30*time.Second

// team is one cluster with two daemons. Its commands run in the first one's directory, and go through a context file.
type team struct {
	*harness.Cluster
	etcd            *etcdtest.Cluster
	leader, standby *harness.Cluster
	// network is the first three numbers of the nodes' range.
	network string
}

func newTeam(t *testing.T, number, members int) *team {
	t.Parallel()
	etcd := etcdtest.ForTest(t, members)
	return &team{Cluster: harness.New(t), etcd: etcd, network: fmt.Sprintf("127.%d.%d", 100+os.Getpid()%100, number)}
}

func (c *team) flags(host int) []string {
	return append(c.etcd.Flags("demo"), "--api", fmt.Sprintf("%s.%d", c.network, host))
}

func (c *team) startBoth() {
	c.leader, c.standby = c.Cluster, c.Beside()
	c.leader.Flags, c.standby.Flags = c.flags(201), c.flags(202)
	c.leader.Serve()
	c.standby.StandBy()
	c.Write("admin.json", c.Run("access", "add", "admin", "--role", "admin"))
	c.Env = append(c.Env, "MUSTER_CONTEXT=admin.json")
}

// file makes one server at a time, and changes one node at a time.
func (c *team) file(count int, greeting string) string {
	return fmt.Sprintf(`apiVersion: muster/v1
name: demo
provider: {process: {}}
parallelism: 1
coordinator: {address: %[1]s.201, standbys: [%[1]s.202]}
networks: [{name: main, cidr: %[1]s.0/24}]
roles:
  - {name: web, count: %[2]d, rollout: {minReady: 1s}, files: [{path: /etc/motd, content: %[3]s}]}
`, c.network, count, greeting)
}

func (c *team) begin(count int, greeting string) *harness.Background {
	c.Write("cluster.yaml", c.file(count, greeting))
	return c.Begin("apply", "-f", "cluster.yaml", "--yes")
}

func (c *team) servers() []string {
	roots, _ := filepath.Glob(filepath.Join(c.StateDir, "nodes", "demo-*"))
	return roots
}

// greeting counts the nodes that have one.
func (c *team) greeting(want string) (count int) {
	for _, root := range c.servers() {
		if got, _ := os.ReadFile(filepath.Join(root, "etc/motd")); string(got) == want {
			count++
		}
	}
	return count
}

// freezeAt stops the leader once some work has begun, and checks that it has not ended.
func (c *team) freezeAt(done func() int, all int) (thaw func()) {
	c.T.Helper()
	for deadline := time.Now().Add(c.Patience); done() == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	thaw = c.leader.Freeze()
	if n := done(); n == 0 || n == all {
		thaw()
		c.T.Fatalf("the leader has done %d of %d, which is not the middle", n, all)
	}
	return thaw
}

// traces has what would change if a node were made again, or its agent restarted.
func (c *team) traces() (traces []string) {
	for _, n := range harness.JSON[[]harness.Node](c.Cluster, "nodes", "-o", "json") {
		traces = append(traces, fmt.Sprint(n.Name, n.ServerID, c.AgentPID(n.Name)))
	}
	return traces
}

// standbyFinishes holds the takeover to its deadline. The command that began the work follows it to the end.
func (c *team) standbyFinishes(apply *harness.Background, count int, greeting string) {
	c.T.Helper()
	began, patience := time.Now(), c.Patience
	c.leader, c.standby = c.standby, c.leader
	c.Patience = takeover
	c.Eventually("the standby has finished", func() error {
		if got := c.greeting(greeting); got != count {
			return fmt.Errorf("%d nodes have %q", got, greeting)
		}
		return c.leader.Try("wait", "--timeout", "1s", "--state-dir", c.leader.StateDir).Err()
	})
	c.T.Logf("the standby has finished %s after the leader stopped", time.Since(began).Round(100*time.Millisecond))
	c.Patience = patience
	if err := apply.Wait().Err(); err != nil {
		c.T.Errorf("the apply has not followed the work: %v", err)
	}
	c.PlanIsEmpty()
}

func TestRealAStandbyTakesOver(t *testing.T) {
	const nodes = 8
	c := newTeam(t, 1, 3)
	c.startBoth()
	c.standby.Refuses([]string{"nodes"}, "is a standby", c.StateDir+" leads")

	t.Log("the leader is killed in the middle of an apply")
	apply := c.begin(nodes, "first")
	c.freezeAt(func() int { return max(0, len(c.servers())-1) }, nodes-1)
	c.leader.Stop(syscall.SIGKILL)
	c.standbyFinishes(apply, nodes, "first")
	c.Equal("the servers", len(c.servers()), nodes)
	c.standby.StandBy()
	c.Run("scale", "web", "4", "--yes")
	before := c.traces()

	t.Log("the leader is killed in the middle of a rollout")
	apply = c.begin(4, "second")
	c.freezeAt(func() int { return c.greeting("second") }, 4)
	c.leader.Stop(syscall.SIGKILL)
	c.standbyFinishes(apply, 4, "second")
	c.standby.StandBy()

	t.Log("the leader is frozen past its lease, and then woken")
	apply = c.begin(4, "third")
	thaw := c.freezeAt(func() int { return c.greeting("third") }, 4)
	defer thaw()
	c.standbyFinishes(apply, 4, "third")
	thaw()
	c.standby.AwaitStandingBy()
	harness.Contains(t, c.standby.DaemonLog(), "this daemon no longer leads the cluster")

	t.Log("etcd loses one member, and then its quorum")
	c.etcd.Kill(0)
	c.Run("retry", "demo-web-0")
	harness.Contains(t, c.Run("doctor"), "no answer from")
	c.etcd.Kill(1)
	// On a busy machine the leader may have stepped down by then.
	refusal := c.Refuses([]string{"scale", "web", "5", "--yes", "--state-dir", c.leader.StateDir}, "etcd://", "most of its members")
	t.Log(refusal.Stderr)
	c.Eventually("the leader has stepped down", func() error {
		if said := c.leader.Try("nodes", "--state-dir", c.leader.StateDir).Stderr; !strings.Contains(said, "cannot reach a quorum") {
			return errors.New(said)
		}
		return nil
	})
	c.standby.Stop(syscall.SIGTERM) // that must not wait for etcd
	if err := errors.Join(c.etcd.Revive(0), c.etcd.Revive(1)); err != nil {
		t.Fatal(err)
	}
	c.Eventually("a daemon leads", func() error { return c.Try("wait", "--timeout", "1s").Err() })
	c.Equal("the nodes", c.traces(), before)
	c.Equal("the nodes with the last file", c.greeting("third"), 4)
	c.PlanIsEmpty()

	events := c.Run("events")
	for revision := 1; revision <= 4; revision++ {
		c.Equal(fmt.Sprint("approvals of revision ", revision), strings.Count(events, fmt.Sprintf("admin approved revision %d:", revision)), 1)
	}
	for i := range nodes {
		if made := strings.Count(events, fmt.Sprintf("created server demo-web-%d ", i)); made > 1 {
			t.Errorf("demo-web-%d was made %d times", i, made)
		}
	}
}

func TestRealAClusterMovesBetweenTheStores(t *testing.T) {
	c := newTeam(t, 2, 1)
	store := c.etcd.Flags("demo")
	restore := slices.Concat([]string{"restore", "backup.tgz"}, store)
	c.Serve()
	c.Apply(c.file(2, "first"))
	before := c.traces()
	confirm := func() {
		c.Run("wait")
		c.PlanIsEmpty()
		c.Run("apply", "-f", "cluster.yaml")
		c.Equal("the nodes", c.traces(), before)
	}

	c.Run("backup", "backup.tgz")
	c.Stop(syscall.SIGTERM)
	c.Refuses(append([]string{"serve"}, store...), "has a store of its own")
	c.Refuses(restore, "--replace-store")
	c.Run(append(restore, "--replace-store")...)
	c.Refuses([]string{"serve"}, "pass that as --store")
	c.Refuses(append([]string{"serve"}, c.etcd.Flags("typo")...), "/demo: pass that")
	c.Flags = store
	c.Serve()
	confirm()

	t.Log("a standby with another agent hands out the cluster's")
	other := c.Beside()
	other.Flags = append(slices.Clone(store), "--agent", c.BrokenAgent("9.9.9", "exit 1"))
	other.StandBy()
	c.Run("backup", "backup.tgz")
	c.Refuses(append(restore, "--replace-store", "--state-dir", "elsewhere"), "stop every daemon first")
	c.Stop(syscall.SIGTERM)
	other.Eventually("it leads", func() error { return other.Try("nodes").Err() })
	other.Run("scale", "web", "3", "--yes")
	other.Run("scale", "web", "2", "--yes")
	other.Run("backup", filepath.Join(c.Dir, "backup.tgz"))
	other.Stop(syscall.SIGTERM)

	c.Refuses([]string{"restore", "backup.tgz"}, "to leave etcd")
	c.Run("restore", "backup.tgz", "--replace-store")
	c.Flags = nil
	c.Serve()
	confirm()
}

func TestRealAnEtcdThatCannotBeUsedIsNamed(t *testing.T) {
	c := newTeam(t, 3, 1)
	store := c.etcd.Flags("demo")
	serves := map[string]*harness.Background{}
	for says, flags := range map[string][]string{
		"connection refused":          {"--store", "etcd://" + c.network + ".1"},
		"signed by unknown authority": slices.Concat(store[:2], store[4:]),
		"tls: bad certificate":        store[:4],
	} {
		serves[says] = c.Begin(append([]string{"serve"}, flags...)...)
	}
	for says, serve := range serves {
		result := serve.Wait()
		harness.Contains(t, result.Stdout, "cannot reach a quorum of etcd://", says)
		c.Equal("the exit status, and the lines", []int{result.Code, strings.Count(result.Stdout, "\n")}, []int{1, 1})
	}
	if _, err := os.Stat(c.StateDir); err == nil {
		t.Error("the state directory was made")
	}
}
