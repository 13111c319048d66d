package process

import (
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

// wreck leaves a node that no reboot brings back.
func (f fleet) wreck(node string) {
	f.kill(node)
	must(f.T, os.WriteFile(f.path(node, wire.AgentStateDir, "identity.json"), []byte("rubbish"), 0o600))
}

func TestRepairRebootsAndThenReplaces(t *testing.T) {
	f := start(t)
	f.Apply(f.file("repair: {enabled: true, after: 3s}\nroles: [{name: Worker, kind: worker, count: 4}]"))
	f.awaitMembers("demo-worker-0", 4)

	f.kill("demo-worker-1")
	f.awaitOutput("demo-worker-1 repair reboots its server", "events")
	f.AwaitPhase("demo-worker-1", "ready")

	before := f.Node("demo-worker-2")
	f.wreck(before.Name)
	after := f.Await(before.Name, "is replaced", func(n harness.Node) bool { return n.Generation == 2 && n.Phase == "ready" })
	harness.Contains(t, f.Run("events"), "demo-worker-2 repair reboots its server", "repair will replace server demo-worker-2")
	must(t, equal(after.Addresses["ctlplane"], before.Addresses["ctlplane"]))
	must(t, equal(f.generations(), "worker-0#1 worker-1#1 worker-2#2 worker-3#1"))
	f.PlanIsEmpty()
}

func (f fleet) checkNoRepair(reason string) {
	f.T.Helper()
	f.awaitOutput("repair holds back: "+reason, "events")
	if events := f.Run("events"); strings.Contains(events, "repair reboots") || strings.Contains(events, "repair will") {
		f.T.Errorf("repair has acted:\n%s", events)
	}
	must(f.T, equal(f.generations(), "worker-0#1 worker-1#1 worker-2#1 worker-3#1"))
}

const eagerRepair = "repair: {enabled: true, after: 1s, maxUnreachable: 100%%}\nroles: [{name: Worker, kind: worker, count: 4}]"
