package process

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
	"github.com/muster/muster/test/harness"
)

// startForTeam starts a daemon with a remote port.
func startForTeam(t *testing.T, flags ...string) fleet {
	queue.Join(t)
	f := prepare(t, 32+os.Getpid()%64, 2*int(ranges.Add(1)%128))
	f.Flags = append(flags, "--api", f.primary+".1")
	f.Serve()
	return f
}

// user returns the fleet as someone sees it who has a new context file, and no state directory.
func (f fleet) user(name, role string) fleet {
	f.Write(name+".json", f.Run("access", "add", name, "--role", role))
	f.Cluster = &harness.Cluster{T: f.T, Dir: f.Dir, Program: f.Program, Patience: f.Patience, Env: []string{"MUSTER_CONTEXT=" + name + ".json"}}
	return f
}

func TestATeamUsesTheClusterThroughContextFiles(t *testing.T) {
	f := startForTeam(t)
	admin := f.user("ada", "admin")
	operator, reader := admin.user("olu", "operator"), admin.user("rea", "reader")
	file := f.file("roles: [{name: Worker, kind: worker, count: 2, metadata: {tier: apps}}]")
	operator.Write("cluster.yaml", file)
	operator.Run("up", "-f", "cluster.yaml", "--yes")
	operator.PlanIsEmpty()

	t.Log("each role gets its own")
	must(t, equal(reader.Run("nodes", "--role", "worker", "-o", "json"), f.Run("nodes", "-o", "json")))
	harness.Contains(t, reader.Run("events"), "ada gave olu the role operator", "olu approved revision 1")
	harness.Contains(t, reader.Run("why", "demo-worker-0"), "demo-worker-0")
	reader.Refuses([]string{"nodes", "-l", "tier!=apps"}, "a reader does not see labels")
	for _, args := range [][]string{{"config"}, {"inventory"}, {"logs", "demo-worker-0"}, {"doctor"}, {"report"}, {"destroy", "--yes"}} {
		reader.Refuses(args, "rea has the role reader, and this needs operator")
	}
	for _, args := range [][]string{{"backup", "b.tgz"}, {"rotate"}, {"access", "list"}} {
		operator.Refuses(args, "olu has the role operator, and this needs admin")
	}
	inventory := operator.TryProgram("", harness.Inventory, "--list")
	must(t, equal(inventory.Stdout, f.Run("inventory")))
	operator.Run("doctor")
	operator.Run("report", "report.tgz")
	admin.Run("backup", "b.tgz")

	t.Log("a playbook on another machine keeps one on this from running")
	f.Write("prerequisites.yml", "")
	f.Write("deploy_cluster.yml", "")
	program := filepath.Join(f.Dir, "nested")
	must(t, os.WriteFile(program, []byte("#!/bin/sh\n! '"+harness.Muster+"' playbook --dir . --state-dir '"+f.StateDir+"' 2>&1\n"), 0o700))
	harness.Contains(t, operator.Run("playbook", "--dir", ".", "--ansible-playbook", program, "--", "--check"), "another muster playbook is running")

	t.Log("the page comes through the reader's own machine")
	page := reader.Begin("page")
	page.AwaitOutput("until you interrupt")
	base, key, _ := strings.Cut(strings.Fields(page.Output())[0], "#key=")
	harness.Contains(t, get(t, base+"v1/status", key), "200 ", "demo-worker-1")
	harness.Contains(t, get(t, base+"v1/status", "guess")+get(t, base+"metrics", ""), "401 ", "404 ")
	must(t, page.Interrupt().Err())

	t.Log("a program does as the commands do")
	context, err := client.LoadContext(filepath.Join(f.Dir, "rea.json"))
	must(t, err)
	daemon, err := client.NewRemote(context)
	must(t, err)
	status, err := daemon.Status(t.Context(), 0)
	must(t, err)
	must(t, equal(len(status.Nodes), 2))

	t.Log("a revoked credential's stream ends")
	logs := operator.Begin("logs", "-f", "demo-worker-0")
	logs.AwaitOutput("uplink open")
	admin.Refuses([]string{"access", "revoke", "ada", "olu"}, "that is the credential in use")
	ended := logs.Wait()
	harness.Contains(t, ended.Stdout, "the credential of olu was revoked")
	must(t, equal(ended.Code, 1))
	admin.Refuses([]string{"access", "add", "rea", "--role", "admin"}, "--reissue")

	t.Log("a restore brings back no credential by itself")
	f.loseState()
	harness.Contains(t, f.Run("restore", "b.tgz"), "muster access confirm: ada, olu, rea")
	reader.Refuses([]string{"nodes"}, "no coordinator answers", "connection refused")
	f.Serve()
	operator.Refuses([]string{"nodes"}, "the credential of olu is suspended")
	f.Run("access", "confirm", "rea")
	reader.Run("nodes")
}

func get(t *testing.T, url, key string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.Status + " " + string(body)
}

func TestAWrongContextFileIsNamed(t *testing.T) {
	f := startForTeam(t)
	file := f.Run("access", "add", "ada", "--role", "admin", "--expires", "30d")
	other := f.Beside()
	other.Flags = []string{"--api", f.primary + ".2"}
	other.Serve()
	var elsewhere client.Context
	must(t, json.Unmarshal([]byte(other.Run("access", "add", "ada", "--role", "admin")), &elsewhere))
	for contents, says := range map[string]string{
		"": "it is not one, or is cut short",
		strings.Replace(file, `:7849"`, `:7849",`, 1): "it is not JSON at line 8",
		file[:len(file)/2]:                            "it is not one, or is cut short",
		strings.Replace(file, "PRIVATE KEY-----\\nM", "PRIVATE KEY-----\\nx", 1): "its key is damaged",
		strings.Replace(file, f.primary+".1:7849", elsewhere.Addresses[0], 1):    "it lacks the certificate of this context's cluster",
	} {
		f.Write("wrong.json", contents)
		f.Refuses([]string{"nodes", "--context", "wrong.json"}, says)
	}
	f.Write("windows.json", "\ufeff"+strings.NewReplacer("\n", "\r\n", ":7849", "").Replace(file))
	f.Run("nodes", "--context", "windows.json")
	f.Refuses([]string{"nodes", "--context", ""}, "--context is empty")
	f.Refuses([]string{"restore", "b.tgz", "--context", "windows.json"}, "on another machine")

	other.Stop(syscall.SIGTERM)
	other.Flags = nil
	other.Serve()
	other.Refuses([]string{"access", "add", "bob", "--role", "reader"}, "--api")
}

func TestAfterARootRotationNoNodeTakesAnEarlierBackupForTheCoordinator(t *testing.T) {
	f := startForTeam(t)
	const away, steady = "demo-worker-0", "demo-worker-1"
	f.Apply(f.openshift(1, 1, 2))
	user := f.user("rea", "reader")
	f.Run("backup", "stolen.tgz")
	steps, first := f.stepRecords(), f.Impersonate(steady)
	f.kill(away)
	f.AwaitPhase(away, "unreachable")

	for range 2 {
		harness.Contains(t, f.Run("rotate", "--root"), "The root CA", away+", not in touch since", "have rea run muster access refresh")
	}
	must(t, equal(strings.Count(f.read(steady, wire.ProcessLog), "uplink open"), 1))
	f.PlanIsEmpty()
	harness.Contains(t, user.Run("access", "refresh"), "has the present root CA")

	t.Log("the node that was off catches up, and a new one gets its config from the bootstrap node")
	f.runAgent(f.path(away))
	f.Eventually("nobody trusts an earlier root", func() error { return equal(f.diagnose(0)["root"].Result, "ok") })
	must(t, equal(f.stepRecords(), steps))
	f.Run("scale", "Worker", "3", "--yes")
	must(t, equal(slices.Equal(first.Chain[1], f.Impersonate(steady).Chain[1]), false))

	t.Log("the thief takes the coordinator's place, and meets agents that have been restarted too")
	nodes := f.Nodes()
	f.Stop(syscall.SIGTERM)
	f.kill(steady)
	f.runAgent(f.path(steady))
	thief := f.Beside()
	thief.Flags = f.Flags
	thief.Run("restore", filepath.Join(f.Dir, "stolen.tgz"))
	thief.Serve()
	for _, n := range nodes {
		f.Eventually(n.Name+" refuses it", func() error {
			said := f.TryProgram("", harness.Agent, "status", "--root", f.path(n.Name)).Stdout
			return equal(strings.Contains(said, "is not this cluster's coordinator"), true)
		})
	}
	user.Refuses([]string{"nodes"}, "it lacks the certificate")
	thief.Stop(syscall.SIGTERM)
	f.Serve()
	f.Run("wait")
}
