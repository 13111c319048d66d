package process

import (
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestAWrongAddressIsFoundAndMended(t *testing.T) {
	f := start(t)
	right, wrong := f.primary+".1:7847", f.primary+".99:7847"
	file := func(address string, count int) string {
		return f.file("coordinator: {address: %q, listen: %q}\nroles: [{name: Worker, count: %d}]", address, right, count)
	}
	f.Apply(file(right, 1))
	first := f.Node("demo-worker-0").ServerID

	f.Apply(file(wrong, 2), "--no-wait")
	f.failed(f.diagnose(1)["port"], wrong+" does not lead to this daemon from demo-worker-0")
	if plan := f.Run("plan", "-f", "cluster.yaml"); strings.Contains(plan, "! replace") {
		t.Errorf("a server that calls the file's own address is replaced:\n%s", plan)
	}

	f.Stop(syscall.SIGTERM) // what the server calls is stored
	f.Serve()
	f.Write("cluster.yaml", file(right, 2))
	harness.Contains(t, f.Run("plan", "-f", "cluster.yaml"), "replace server demo-worker-1: has never enrolled", wrong)
	f.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"}, "--allow-delete")
	f.Apply(file(right, 2), "--allow-delete")
	must(t, equal(f.Node("demo-worker-0").ServerID, first))
	must(t, equal(f.diagnose(0)["port"].Result, "ok"))
	f.PlanIsEmpty()
}

func TestTheDaemonStartsWhileItsPortIsTaken(t *testing.T) {
	f := start(t)
	file := func(port, count int) string {
		return f.file(`coordinator: {address: "%s.1:%d"}`+"\nroles: [{name: Worker, count: %d}]", f.primary, port, count)
	}
	restartWithPortTaken := func() net.Listener {
		f.Stop(syscall.SIGTERM)
		taken, err := net.Listen("tcp", f.primary+".1:7847")
		must(t, err)
		f.Serve()
		return taken
	}
	f.Apply(file(7847, 1))

	taken := restartWithPortTaken()
	f.failed(f.diagnose(1)["port"], "already in use")
	harness.Contains(t, f.Run("events"), "cannot listen for nodes")
	harness.Contains(t, f.AwaitPhase("demo-worker-0", "unreachable").Reason, "the daemon cannot listen for nodes")
	must(t, taken.Close())
	f.Eventually("the node answers", func() error { return f.Try("logs", "demo-worker-0").Err() })
	f.AwaitPhase("demo-worker-0", "ready")

	defer restartWithPortTaken().Close()
	f.Apply(file(7848, 2), "--no-wait")
	f.AwaitPhase("demo-worker-1", "ready")
}

func TestTimeoutCoversADaemonThatIsFrozen(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(0))
	thaw := f.Freeze()
	defer thaw()
	var commands sync.WaitGroup
	for _, args := range [][]string{{"apply", "-f", "cluster.yaml"}, {"scale", "Worker", "1"}, {"upgrade"}, {"destroy"}} {
		commands.Go(func() {
			result := f.Try(append(args, "--yes", "--timeout", "1s")...)
			harness.Contains(t, result.Stderr, "nothing was changed", "no plan within 1s")
		})
	}
	commands.Wait()
}

func TestWhyNamesAStoppedServer(t *testing.T) {
	f := start(t)
	nowhere := `coordinator: {address: "` + f.primary + `.99:7847", listen: "` + f.primary + `.1:7847"}`
	f.Apply(f.workers(1)+nowhere, "--no-wait")
	f.Eventually("the agent runs", func() error { return equal(f.AgentPID("demo-worker-0") > 0, true) })
	f.kill("demo-worker-0")
	// The daemon's last poll of the cloud saw it running.
	finding := f.Why("demo-worker-0").Finding
	harness.Contains(t, finding.Message, "its server is stopped")
	harness.Contains(t, finding.Advice, "muster start", "muster replace demo-worker-0")
}
