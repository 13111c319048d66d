package process

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

var applyYes = []string{"apply", "-f", "cluster.yaml", "--yes"}

func TestBadInputChangesNothing(t *testing.T) {
	f := start(t)
	refuses := func(file string, says ...string) {
		t.Helper()
		f.Write("cluster.yaml", file)
		f.Refuses(append(applyYes, "--allow-delete"), says...)
	}
	busy := func(address string) net.Listener {
		listener, err := net.Listen("tcp", address)
		must(t, err)
		return listener
	}

	refuses(f.file("roles:\n  - {name: a, cuont: 1}\n  - {name: b, count: -1}"), "cluster.yaml:10:", `"count"`, "cluster.yaml:11:")
	f.Write("broken.ign", `{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "relative"}]}}`)
	refuses(f.file("roles: [{name: a, count: 1, ignition: {file: broken.ign}}]"), "cluster.yaml:9:", "broken.ign", "not absolute")
	for _, address := range []string{f.primary + ".1:7847", f.primary + ".2:7846"} {
		listener := busy(address)
		refuses(f.workers(1), address, "in use")
		listener.Close()
	}
	refuses(f.file("roles: [{name: bootstrap, kind: bootstrap, count: 0}, {name: w, kind: worker, count: 1}]"), "demo-w-0", "no Ignition config")
	f.Refuses([]string{"serve"}, "another muster serve is running", f.StateDir)
	f.Refuses([]string{"config"}, "there is no cluster")
	f.Refuses([]string{"why", "nobody"}, `no node "nobody"`)
	must(t, equal(len(f.Nodes()), 0))

	f.Apply(f.workers(1))
	nodes, spec := f.Nodes(), f.Run("config")
	refuses(strings.Replace(f.workers(1), "name: demo", "name: other", 1), `holds the cluster "demo"`)
	refuses(strings.Replace(f.workers(1), "name: Worker", "name: Compute", 1), "role Worker is gone and role Compute is new")
	refuses(f.workers(1)+"hostnameMap: {demo-worker-0: big-one}\n", "would be renamed to big-one")
	refuses(strings.ReplaceAll(f.workers(1), "internal_api", "inner"), "network internal_api would be renamed to inner")
	if diff := cmp.Diff(nodes, f.Nodes()); diff != "" || f.Run("config") != spec {
		t.Errorf("a refusal changed something:\n%s", diff)
	}

	// A role is renamed in place when its nodes keep their names.
	f.Apply(f.file("roles: [{name: Compute, kind: worker, count: 1, hostnameFormat: 'demo-worker-%%index%%'}]"))
	if n := f.Node("demo-worker-0"); n.Role != "Compute" || n.ServerID != nodes[0].ServerID {
		t.Errorf("the renamed role's node is %+v", n)
	}
}

func TestNoDaemon(t *testing.T) {
	f := start(t)
	f.Write("cluster.yaml", f.workers(1))
	f.Stop(syscall.SIGKILL) // which leaves its socket behind
	for _, args := range [][]string{{"nodes"}, {"nodes", "--watch"}, applyYes, {"inventory", "--list"}, {"nodes", "--state-dir", "missing"}} {
		result := f.Refuses(args, "no daemon is running", "muster serve")
		must(t, equal(strings.Count(result.Stderr, "\n"), 1))
	}
}

func TestSpentToken(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(1))
	before := f.Nodes()
	thief := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(thief, filepath.Dir(wire.AgentConfigPath)), 0o700))
	config := f.read("demo-worker-0", wire.AgentConfigPath)
	must(t, os.WriteFile(filepath.Join(thief, wire.AgentConfigPath), []byte(config), 0o600))

	log := f.runAgent(thief)
	f.Eventually("the second agent is refused", func() error {
		said, err := os.ReadFile(log)
		return errors.Join(err, equal(strings.Contains(string(said), "the token of demo-worker-0 is spent"), true))
	})
	const alarm = "alarm: its token was used a second time"
	harness.Contains(t, f.Node("demo-worker-0").Reason, alarm)
	f.awaitOutput(alarm, "events")
	must(t, equal(f.Why("demo-worker-0").Finding.ID, "alarm"))
	f.Stop(syscall.SIGTERM)
	f.Serve()
	f.awaitOutput(alarm, "nodes")
	must(t, equal(f.Node("demo-worker-0").ServerID, before[0].ServerID))
}

func TestTokenFromAnotherServer(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(1))
	f.Apply(f.workers(2)+"coordinator: {tokenLifetime: 1ms}\n", "--no-wait")
	f.AwaitPhase("demo-worker-1", "failed")
	f.kill("demo-worker-1")
	f.Apply(f.workers(2), "--no-wait")
	f.Run("retry", "demo-worker-1")

	// The first node has read the second one's user-data, whose token is valid and unspent.
	thief, own := t.TempDir(), f.Node("demo-worker-1").Addresses["ctlplane"]
	config := strings.Replace(f.read("demo-worker-1", wire.AgentConfigPath), `"`+own+`"`, `"`+f.Node("demo-worker-0").Addresses["ctlplane"]+`"`, 1)
	must(t, os.MkdirAll(filepath.Join(thief, filepath.Dir(wire.AgentConfigPath)), 0o700))
	must(t, os.WriteFile(filepath.Join(thief, wire.AgentConfigPath), []byte(config), 0o600))
	f.awaitLog(f.runAgent(thief), "the token of demo-worker-1 is for another server than this one")
	f.awaitOutput("alarm: its token was used at the address of demo-worker-0", "events")

	f.runAgent(f.path("demo-worker-1"))
	f.AwaitPhase("demo-worker-1", "ready")
}

func TestExpiredTokenGetsMoreTime(t *testing.T) {
	f := start(t)
	f.Write("cluster.yaml", f.workers(1)+"coordinator: {tokenLifetime: 1ms}\n")
	f.Refuses(applyYes, "1 of 1 node not ready", "demo-worker-0: failed: the token of demo-worker-0 expired")
	f.Refuses([]string{"inventory"}, "demo-worker-0 has never reported")
	harness.Contains(t, f.Run("inventory", "--allow-partial"), `"workers"`)
	must(t, equal(f.Why("demo-worker-0").Finding.ID, "token-expired"))

	server := f.Node("demo-worker-0").ServerID
	f.Apply(f.workers(1), "--no-wait")
	f.Run("retry", "demo-worker-0")
	must(t, equal(f.AwaitPhase("demo-worker-0", "ready").ServerID, server))
}
