package process

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestRebootStopAndStart(t *testing.T) {
	f := start(t)
	f.Apply(f.file(`repair: {enabled: true, after: 1s, maxUnreachable: 100%%}
defaults: {rollout: {minReady: 1ms}}
roles: [{name: master, kind: master, count: 1}, {name: Worker, kind: worker, count: 3}]`))
	const master, first, second, third = "demo-master-0", "demo-worker-0", "demo-worker-1", "demo-worker-2"
	rebootedBy := func(args ...string) (names []string) {
		before := f.Nodes()
		f.Run(args...)
		for _, was := range before {
			if f.Node(was.Name).BootID != was.BootID {
				names = append(names, was.Name)
			}
		}
		return names
	}

	f.Stage("a slip changes nothing", func() {
		f.Refuses([]string{"reboot"}, "nothing was changed", "--yes")
		f.Refuses([]string{"reboot", "--yes", "--role", ""}, "--role is empty")
		f.Refuses([]string{"reboot", "--yes", first, "demo-worker-9"}, `no node "demo-worker-9"`)
		f.Refuses([]string{"stop", "--yes", master}, "no majority", "--force")
		f.Refuses([]string{"exec", first, "--", "true"}, "process node")
		must(f.T, equal(strings.Contains(f.Run("events"), "ran reboot"), false))
	})
	f.Stage("only the nodes that are asked for reboot", func() {
		must(f.T, os.MkdirAll(f.path(second, "run"), 0o755))
		must(f.T, os.WriteFile(f.path(second, "run/reboot-required"), nil, 0o600))
		must(f.T, sameList(rebootedBy("reboot", "--yes", "--if-needed"), []string{second}))
		must(f.T, sameList(rebootedBy("reboot", "--yes", "--role", "master"), []string{master}))
	})
	f.Stage("a reboot that waits can be called off", func() {
		f.Run("rollout", "pause")
		harness.Contains(f.T, f.Run("reboot", "--yes", "--no-wait", first), "paused")
		harness.Contains(f.T, f.Node(first).Reason, "waits its turn to reboot")
		harness.Contains(f.T, f.Run("reboot", "--cancel"), "Called off, 1 node: "+first)
		harness.Contains(f.T, f.Run("rollout", "resume"), "idle")
	})
	f.Stage("a stopped node is known to be away at once", func() {
		f.Run("stop", "--yes", first)
		harness.Contains(f.T, f.Run("inventory", "--host", first), `"muster_unreachable": true`)
		f.Refuses([]string{"logs", first}, "it is stopped", "muster start "+first)
		harness.Contains(f.T, f.Run("retry", first), "once it is started")
	})
	f.Stage("it stays so through a restart, a repair and an apply", func() {
		f.Stop(syscall.SIGKILL)
		f.Serve()
		f.kill(third)
		f.awaitOutput(third+" repair reboots its server", "events")
		f.AwaitPhase(third, "ready")
		f.Run("apply", "-f", "cluster.yaml", "--yes")
		f.Run("plan", "-f", "cluster.yaml", "--detailed-exitcode")
		must(f.T, equal(f.AgentPID(first), 0))
		must(f.T, equal(f.Why(first).Finding.ID, "stopped"))
	})
	f.Stage("start brings it back as it was", func() {
		harness.Contains(f.T, f.Run("start", "--phase", "stopped"), "Starting, 1 node: "+first)
		must(f.T, equal(f.Node(first).Phase, "ready"))
		must(f.T, equal(f.generations(), "master-0#1 worker-0#1 worker-1#1 worker-2#1"))
	})
	f.Stage("logs follows it", func() {
		logs := f.Begin("logs", "-f", first)
		logs.AwaitOutput("level=INFO")
		f.Run("stop", "--yes", "--force", first)
		harness.Contains(f.T, logs.Wait().Stdout, "The log of "+first+" has ended")
	})
}
