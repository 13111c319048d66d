package process

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestDriftIsReportedThenRestoredFromTheNodesOwnConfig(t *testing.T) {
	f := start(t)
	const node = "demo-worker-0"
	file := func(bootstraps int, drift string) string {
		return f.file(`roles:
  - {name: bootstrap, kind: bootstrap, count: %d, serve: {worker: worker.ign}}
  - {name: Worker, kind: worker, count: 1, ignition: {%s}, configCommand: {command: "true"}, rollout: {minReady: 1ms}}`, bootstraps, drift)
	}
	edit := func() { must(t, os.WriteFile(f.path(node, "etc/kind"), []byte("SECRET"), 0o644)) }
	restored := func() {
		t.Helper()
		f.Eventually("the file is back", func() error { return equal(f.read(node, "etc/kind"), "worker") })
	}
	f.Write("cluster.yaml", file(1, "drift: restor"))
	f.Refuses([]string{"validate", "-f", "cluster.yaml"}, "ignition.drift", "report, restore or ignore")
	f.Apply(file(1, ""))
	command := f.read(node, "var/lib/muster-agent/step-config-command.json")

	t.Log("by default it is only reported")
	edit()
	const found = "/etc/kind (contents changed)"
	f.Await(node, "has drifted", func(n harness.Node) bool { return n.Phase == "ready" && n.Reason == "drifted: "+found })
	f.awaitOutput("has drifted: "+found, "events")
	must(t, equal(f.Why(node).Finding.ID, "drifted"))
	base, _, _ := strings.Cut(f.Run("page"), "#")
	response, err := http.Get(base + "metrics")
	must(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	shown := f.Run("nodes") + f.Run("nodes", "-o", "json") + f.Run("why", node) + f.Run("events") + f.Run("logs", node) + string(metrics)
	harness.Contains(t, shown, `"what": "contents changed"`, `muster_drifted_nodes{role="Worker"} 1`, `muster_drifted_nodes{role="bootstrap"} 0`)
	must(t, equal(strings.Contains(shown, "SECRET"), false))
	must(t, equal(f.read(node, "etc/kind"), "SECRET"))

	t.Log("the role asks for it to be restored")
	f.Apply(file(1, "drift: restore"))
	restored()
	f.awaitOutput("restored "+found, "events")

	t.Log("a node that waits its turn restores its own config, while the bootstrap node serves the next")
	f.Run("rollout", "pause")
	f.Write("worker.ign", config("second"))
	f.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"}, "paused")
	f.Run("wait", "demo-bootstrap-0")
	edit()
	restored()

	t.Log("and with no bootstrap node, no coordinator and a restarted agent")
	f.Write("cluster.yaml", file(0, "drift: restore"))
	f.kill("demo-bootstrap-0")
	f.Stop(syscall.SIGTERM)
	f.kill(node)
	edit()
	f.runAgent(f.path(node))
	restored()
	f.Serve()
	f.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes", "--allow-delete"}, "paused")
	f.Await(node, "still waits", func(n harness.Node) bool { return n.Phase == "ready" && n.Reason == "waits its turn for new settings" })
	must(t, equal(f.read(node, "var/lib/muster-agent/step-config-command.json"), command))

	t.Log("its turn removes what only the old config had")
	f.Run("rollout", "resume")
	f.awaitRollout("idle")
	must(t, equal(f.read(node, "etc/kind"), "second"))
	for name, there := range map[string]bool{"second.service": true, "worker.service": false, "multi-user.target.wants/worker.service": false} {
		if _, err := os.Lstat(f.path(node, "etc/systemd/system", name)); (err == nil) != there {
			t.Errorf("%s: %v", name, err)
		}
	}
}
