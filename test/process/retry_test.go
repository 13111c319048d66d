package process

import (
	"os"
	"testing"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

func TestRetryRestoresDriftAndAMasterWaitsForItsTurn(t *testing.T) {
	f := start(t)
	const master, worker = "demo-master-0", "demo-worker-0"
	f.Write("app.ign", ignitiontest.Config{
		Files: map[string]string{"/etc/app.env": "ours"},
		Units: map[string]string{"app.service": ignitiontest.Service("EnvironmentFile=/etc/app.env", "ExecStart=/bin/true")},
	}.JSON("3.2.0"))
	f.Apply(f.file(`defaults: {count: 1, ignition: {file: app.ign}, rollout: {minReady: 1ms}}
roles: [{name: master, kind: master}, {name: worker}]`))
	detailed := []string{"plan", "-f", "cluster.yaml", "--detailed-exitcode"}
	restored := func(node string) {
		t.Helper()
		f.Eventually("the file is back", func() error { return equal(f.read(node, "etc/app.env"), "ours") })
	}
	f.Run(detailed...)

	t.Log("the plan names drift")
	for _, node := range []string{master, worker} {
		must(t, os.WriteFile(f.path(node, "etc/app.env"), []byte("edited"), 0o644))
	}
	for _, node := range []string{master, worker} {
		f.awaitOutput(node+": drifted: /etc/app.env (contents changed); muster retry "+node, detailed...)
	}
	must(t, equal(f.Try(detailed...).Code, 2))

	t.Log("while no turn is given, a retry restores only the worker")
	f.Run("rollout", "pause")
	for _, node := range []string{master, worker} {
		harness.Contains(t, f.Run("retry", node), "It will put back /etc/app.env")
	}
	restored(worker)
	f.awaitOutput("waits for this node's turn", "why", master)
	must(t, equal(f.read(master, "etc/app.env"), "edited"))

	f.Run("rollout", "resume")
	restored(master)
	f.Eventually("nothing is wrong", func() error { return f.Try(detailed...).Err() })
}
