package process

import (
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestAReplacementThatIsCalledOffIsNoSuccess(t *testing.T) {
	f := start(t)
	f.Apply(f.file("roles: [{name: Worker, kind: worker, count: 2, rollout: {minReady: 1h}}]"))
	ended := make(chan harness.Result, 1)
	go func() {
		ended <- harness.Capture(f.Command(t.Context(), "replace", "demo-worker-0", "demo-worker-1", "--yes", "--timeout", "3m"))
	}()
	f.Await("demo-worker-0", "is replaced", func(n harness.Node) bool { return n.Generation == 2 && n.Phase == "ready" })
	harness.Contains(t, f.Run("apply", "-f", "cluster.yaml", "--yes"), "demo-worker-1 was waiting to lose its server, and now keeps it")
	if result := <-ended; result.Err() == nil {
		t.Errorf("replace says %s", result.Stdout)
	} else {
		harness.Contains(t, result.Stderr, "demo-worker-1 keeps its server")
	}
	must(t, equal(f.generations(), "worker-0#2 worker-1#1"))
}
