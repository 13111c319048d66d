package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestAnAgentRebuildsItsDamagedState(t *testing.T) {
	f := start(t)
	const node = "demo-worker-0"
	f.Apply(f.file(`roles: [{name: Worker, kind: worker, count: 2, ignition: {file: worker.ign}}]`))
	state := f.path(node, "var/lib/muster-agent")
	records, err := filepath.Glob(state + "/step-*.json")
	must(t, err)
	rebuilt := []string{"assignment", "directory", "hosts", "keyring", "memory", "step-ignition"}

	f.kill(node)
	for _, name := range append(rebuilt, "machine", "reached", "upgrade") {
		records = append(records, state+"/"+name+".json")
	}
	for _, name := range records {
		must(t, os.WriteFile(name, nil, 0o600))
	}
	// This one is whole, but its key is of no use.
	must(t, os.WriteFile(state+"/keyring.json", []byte(`{"version": 1, "data": {"gossip": ["AAAA"]}}`), 0o600))
	f.runAgent(f.path(node))

	for _, name := range rebuilt {
		f.Eventually(name+" is whole again", func() error {
			data, _ := os.ReadFile(state + "/" + name + ".json") // it is missing for a moment
			return equal(strings.HasPrefix(string(data), `{"version":1,`), true)
		})
	}
	f.awaitMembers(node, 2)
	f.install(node)
	f.Await(node, "is ready, and heard anew", func(n harness.Node) bool { return n.Phase == "ready" && !n.New })
	f.PlanIsEmpty()
}
