package process

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

// elsewhere is the same fleet with its nodes' directories outside the state directory, for servers that muster did not make.
func (f fleet) elsewhere() fleet {
	f.Cluster = &harness.Cluster{T: f.T, StateDir: filepath.Join(f.Dir, "own"), Patience: f.Patience}
	return f
}

func (f fleet) tryJoin(node string, host int, joinFile string, flags ...string) harness.Result {
	command := exec.Command(harness.Agent, append([]string{"join", "--root", f.path(node),
		"--address", fmt.Sprintf("%s.%d,%s.%[2]d", f.primary, host, f.service)}, flags...)...)
	command.Stdin = strings.NewReader(joinFile)
	return harness.Capture(command)
}

// join starts an agent by hand, and returns the file that has its output.
func (f fleet) join(node string, host int, joinFile string) string {
	f.T.Helper()
	must(f.T, os.MkdirAll(f.path(node), 0o755))
	must(f.T, f.tryJoin(node, host, joinFile).Err())
	return f.runAgent(f.path(node))
}

func (f fleet) awaitLog(path, want string) {
	f.T.Helper()
	f.Eventually("the agent says "+want, func() error {
		if log, _ := os.ReadFile(path); !strings.Contains(string(log), want) {
			return fmt.Errorf("it has said:\n%s", log)
		}
		return nil
	})
}

// checkOnlyItsOwn checks that a node has no file outside the agent's.
func (f fleet) checkOnlyItsOwn(node string, others ...string) {
	f.T.Helper()
	paths, err := filepath.Glob(f.path(node, "etc", "*"))
	must(f.T, err)
	for i := range paths {
		paths[i] = filepath.Base(paths[i])
	}
	must(f.T, sameList(paths, append(others, "muster")))
}

func TestAdoptedServersBesideMadeOnes(t *testing.T) {
	f := start(t)
	own := f.elsewhere()
	file := func(count int, more string) string {
		return f.file("repair: {enabled: true, after: 2s, maxUnreachable: 100%%}\n"+
			"roles: [{name: Worker, kind: worker, count: %d, ignition: {file: worker.ign}, rollout: {minReady: 10ms}%s}]", count, more)
	}
	f.Apply(file(4, ""))
	f.Refuses([]string{"adopt", "Worker", "old-a"}, "nothing was changed", "--yes")
	f.Refuses([]string{"adopt", "Nobody", "old-a", "--yes"}, `there is no role "Nobody"`)
	f.Refuses([]string{"adopt", "Worker", "demo-worker-0", "--yes"}, "a server that muster makes")
	first := f.Run("adopt", "Worker", "old-a", "--yes")
	harness.Contains(t, f.Node("old-a").Reason, "waits for muster-agent join")
	f.Refuses([]string{"inventory", "--list"}, "old-a has never reported")
	own.join("old-a", 200, first)
	must(t, equal(f.AwaitPhase("old-a", "ready").Addresses["internal_api"], f.service+".200"))
	own.awaitMembers("old-a", 5)
	own.checkOnlyItsOwn("old-a")
	f.awaitGroup("Worker", "demo-worker-0", "demo-worker-1", "demo-worker-2", "demo-worker-3", "old-a")
	harness.Contains(t, f.Run("hosts"), f.primary+".200 old-a.ctlplane.example.test")
	f.awaitLog(f.path("demo-worker-0", "etc/hosts"), f.service+".200 old-a.")
	if strings.Contains(own.read("old-a", wire.AgentStateDir+"/assignment.json"), "ignition") {
		t.Error("it holds a config that it is not to apply")
	}

	// The stored spec has it, and no file loses it by accident.
	f.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes", "--allow-delete"}, "has adopted old-a, which the file leaves out")
	f.Apply(f.Run("config"))
	f.PlanIsEmpty()
	for text, says := range map[string]string{
		file(4, ""): "has adopted old-a, which the file leaves out",
		file(5, "") + "hostnameMap: {demo-worker-4: old-a}": "would make another in its place",
		file(3, ", adopted: [old-a, demo-worker-3]"):        "muster made demo-worker-3, so it cannot be adopted",
	} {
		f.Write("other.yaml", text)
		f.Refuses([]string{"apply", "-f", "other.yaml", "--yes", "--allow-delete"}, says)
	}
	f.Refuses([]string{"replace", "demo-worker-0", "old-a", "--yes"}, "old-a is an adopted server")
	f.Refuses([]string{"adopt", "Worker", "old-a"}, "has joined already", "--reissue")

	// Repair reboots a node that died later, and still leaves this one.
	own.kill("old-a")
	f.AwaitPhase("old-a", "unreachable")
	f.kill("demo-worker-1")
	f.awaitOutput("demo-worker-1 repair reboots its server", "events")
	f.AwaitPhase("demo-worker-1", "ready")
	if events := f.Run("events"); strings.Contains(events, "old-a repair") || strings.Contains(events, "repair will") || strings.Contains(events, "cannot re") {
		t.Errorf("repair has turned to the adopted server:\n%s", events)
	}
	must(t, equal(own.AgentPID("old-a"), 0))

	// It has lost its key.
	must(t, os.RemoveAll(own.path("old-a", wire.AgentStateDir)))
	own.awaitLog(own.runAgent(own.path("old-a")), "muster adopt Worker old-a --reissue")
	harness.Contains(t, f.Why("old-a").Finding.Advice, "--reissue")
	own.kill("old-a")
	log := own.join("old-a", 201, f.Run("adopt", "Worker", "old-a", "--reissue"))
	again := f.AwaitPhase("old-a", "ready")
	must(t, equal(fmt.Sprint(again.Generation, " ", again.Addresses["ctlplane"]), "2 "+f.primary+".201"))
	harness.Contains(t, own.tryJoin("old-a", 201, first).Stderr, "has used a newer join file")
	pid := own.AgentPID("old-a")

	f.Apply(file(4, ", adopted: [old-a], adoptedSteps: [hosts]"))
	own.checkOnlyItsOwn("old-a", "hosts")
	f.Run("scale", "Worker", "0", "--yes")
	f.awaitGroup("Worker", "old-a")

	f.Write("cluster.yaml", f.Run("config"))
	harness.Contains(t, f.Run("remove", "old-a", "--yes"), "the server itself is not touched")
	own.awaitLog(log, "the coordinator does not know this node")
	must(t, equal(len(f.Nodes()), 0))
	must(t, equal(own.AgentPID("old-a"), pid))
	f.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"}, "does not have old-a, which the file adopts")
}

func TestAClusterOfAdoptedServersAlone(t *testing.T) {
	f := start(t)
	own := f.elsewhere()
	file := f.file("coordinator: {address: %s.1}\nroles: [{name: master, kind: master, count: 0, adopted: [m-b, m-a]}]", f.primary)
	f.Apply(strings.Replace(file, "process: {}", "none: {}", 1))
	f.Refuses([]string{"scale", "master", "1", "--yes"}, "the provider none makes no servers")

	// A file that the shell has made for the join file is closed to others.
	saved, err := os.Create(filepath.Join(f.Dir, "m-a.join"))
	must(t, err)
	defer saved.Close()
	must(t, saved.Chmod(0o644))
	adopt := f.Command(context.Background(), "adopt", "master", "m-a")
	adopt.Stdout = saved
	must(t, adopt.Run())
	info, err := saved.Stat()
	must(t, err)
	must(t, equal(info.Mode().Perm(), 0o600))
	data, err := os.ReadFile(saved.Name())
	must(t, err)
	var config wire.AgentConfig
	must(t, json.Unmarshal(data, &config))

	for input, says := range map[string]string{"": "is empty", string(data[:len(data)-20]): "not a whole join file"} {
		result := own.tryJoin("m-a", 10, input)
		harness.Contains(t, result.Stderr, "nothing was changed", says)
	}
	own.join("m-a", 10, "\uFEFF"+strings.ReplaceAll(string(data), "\n", "\r\n"))
	second := f.Run("adopt", "master", "m-b")
	harness.Contains(t, own.tryJoin("m-a", 10, second).Stderr, "has joined as m-a", "--force")
	log := own.join("m-b", 11, second)
	f.Run("wait")
	own.awaitMembers("m-a", 2)
	harness.Contains(t, f.Run("dns"), f.service+".10", f.service+".11")

	f.Stop(syscall.SIGKILL)
	f.Serve()
	f.awaitGroup("masters", "m-a", "m-b")
	f.PlanIsEmpty()
	if strings.Contains(f.Run("events")+f.Run("config")+f.DaemonLog(), config.Token) {
		t.Error("the token has leaked")
	}

	// The cluster can take on a provider later.
	f.Apply(strings.Replace(file, "roles: [", "roles: [{name: Worker, kind: worker, count: 1}, ", 1))
	f.awaitMembers("demo-worker-0", 3)

	pid := own.AgentPID("m-b")
	harness.Contains(t, f.Run("destroy", "--yes"), "delete adoption m-b")
	own.awaitLog(log, "the coordinator does not know this node")
	must(t, equal(own.AgentPID("m-b"), pid))
	own.checkOnlyItsOwn("m-b")
}
