package process

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

type finding struct{ Check, Result, Message, Fix string }

func (f fleet) diagnose(code int) map[string]finding {
	f.T.Helper()
	result := f.Try("doctor", "-o", "json")
	var findings []finding
	if err := json.Unmarshal([]byte(result.Stdout), &findings); err != nil || result.Code != code {
		f.T.Fatalf("exit status %d, want %d (%v):\n%s%s", result.Code, code, err, result.Stdout, result.Stderr)
	}
	byCheck := map[string]finding{}
	for _, found := range findings {
		byCheck[found.Check] = found
	}
	return byCheck
}

func (f fleet) failed(found finding, says string) {
	f.T.Helper()
	if harness.Contains(f.T, found.Message, says); found.Result != "fail" || found.Fix == "" {
		f.T.Errorf("got %+v", found)
	}
}

// spoil overwrites a file, and returns what puts it back.
func (f fleet) spoil(path string) func() {
	must(f.T, os.Rename(path, path+".kept"))
	must(f.T, os.WriteFile(path, []byte("rubbish"), 0o600))
	return func() { must(f.T, os.Rename(path+".kept", path)) }
}

func TestDoctor(t *testing.T) {
	f := start(t)
	must(t, equal(f.diagnose(0)["cloud"].Result, "skip"))
	relay, coordinator := f.relayed()
	f.Apply(f.file("coordinator: {%s}\nroles: [{name: Worker, kind: worker, count: 3}]", coordinator))
	well := f.diagnose(0)
	for _, check := range []string{"daemon", "store", "agents", "certificates", "cloud", "port", "gossip", "nodes", "node-clocks"} {
		must(t, equal(check+" "+well[check].Result, check+" ok"))
	}
	t.Log(f.Run("doctor"))

	agents, err := filepath.Glob(filepath.Join(f.StateDir, "agents", "*"))
	must(t, err)
	mendAgent, mendCloud := f.spoil(agents[0]), f.spoil(f.path("demo-worker-0", "muster-node.json"))
	relay.cutOff(f.Node("demo-worker-1").Addresses["ctlplane"])
	f.Await("demo-worker-1", "is heard through gossip alone", func(n harness.Node) bool { return n.Reason != "" })
	ill := f.diagnose(1)
	mendCloud()
	f.failed(ill["agents"], agents[0]+" is damaged")
	f.failed(ill["cloud"], "muster-node.json")
	f.failed(ill["port"], "demo-worker-1")
	relay.cutOff("")

	f.Stop(syscall.SIGTERM)
	taken, err := net.Listen("tcp", f.primary+".1:7848")
	must(t, err)
	stopped := f.diagnose(1)
	must(t, taken.Close())
	mendAgent()
	f.failed(stopped["daemon"], "no daemon is running")
	f.failed(stopped["agents"], "is damaged")
	f.failed(stopped["port"], "already in use")
	must(t, equal(stopped["certificates"].Result, "ok"))
	defer f.spoil(filepath.Join(f.StateDir, "muster.db"))()
	f.failed(f.diagnose(1)["store"], "muster.db")

	elsewhere := filepath.Join(f.Dir, "typo")
	harness.Contains(t, f.Refuses([]string{"doctor", "--state-dir", elsewhere}, "1 check failed").Stdout, "there is no "+elsewhere, "fix: ")
	if _, err := os.Stat(elsewhere); err == nil {
		t.Error("doctor made a state directory")
	}
}

func TestDoctorFindsNodesThatDoNotGossip(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(3))
	f.kill("demo-worker-2")
	taken, err := net.ListenPacket("udp", f.Node("demo-worker-2").Addresses["ctlplane"]+":7846")
	must(t, err)
	defer taken.Close()
	f.awaitMembers("demo-worker-0", 2)
	f.awaitMembers("demo-worker-1", 2)
	f.runAgent(f.path("demo-worker-2"))
	f.Eventually("it answers", func() error { return f.Try("logs", "demo-worker-2").Err() })
	f.failed(f.diagnose(1)["gossip"], "demo-worker-2")
}
