package process

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

// standIn takes the place of the units that a process node does not start. It answers each node's probe with the status in that
// node's /etc/status, and with its /etc/token as a careless service would.
func (f fleet) standIn() (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		node := strings.TrimPrefix(r.URL.Path, "/")
		written, _ := os.ReadFile(f.path(node, "etc/status"))
		status, err := strconv.Atoi(string(written))
		if err != nil {
			status = http.StatusServiceUnavailable
		}
		token, _ := os.ReadFile(f.path(node, "etc/token"))
		w.WriteHeader(status)
		fmt.Fprintf(w, "my token is %s\n", token)
	}))
	f.T.Cleanup(server.Close)
	return server.URL
}

func (f fleet) put(node, path, contents string) {
	f.T.Helper()
	must(f.T, os.MkdirAll(filepath.Dir(f.path(node, path)), 0o755))
	must(f.T, os.WriteFile(f.path(node, path+".new"), []byte(contents), 0o600))
	must(f.T, os.Rename(f.path(node, path+".new"), f.path(node, path)))
}

func (f fleet) awaitFile(node, path, want string) {
	f.T.Helper()
	f.Eventually(node+" has "+path, func() error {
		got, _ := os.ReadFile(f.path(node, path))
		return equal(string(got), want)
	})
}

func (f fleet) awaitReason(node, part string) {
	f.T.Helper()
	f.Await(node, "says "+part, func(n harness.Node) bool { return strings.Contains(n.Reason, part) })
}

// holders returns the nodes that have a text anywhere below their roots, plain or in base64.
func (f fleet) holders(secret string) (nodes []string) {
	for _, n := range f.Nodes() {
		found := false
		must(f.T, filepath.WalkDir(f.path(n.Name), func(path string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				data, _ := os.ReadFile(path) // the agent may have just replaced it
				found = found || strings.Contains(string(data), secret) || strings.Contains(string(data), base64.StdEncoding.EncodeToString([]byte(secret)))
			}
			return nil
		}))
		if found {
			nodes = append(nodes, n.Name)
		}
	}
	return nodes
}

func TestARoleWaitsForAnotherAndFollowsItsMembersAndValues(t *testing.T) {
	f := start(t)
	f.Write("cluster.yaml", f.file(`defaults: {rollout: {minReady: 1ms}}
roles:
  - name: db
    count: 2
    setup: {first: "not on a process node"}
    publish: {ca: /etc/ca}
    files:
      - {path: /etc/own, template: '{{ .Node.Index }} {{ .Node.Networks.internal_api.Address }}'}
      - {path: /etc/ca-copy, template: '{{ published "db" "ca" }}'}
    health: {http: "%s/{{ .Node.Name }}", interval: 100ms, startup: 1h}
  - name: web
    count: 2
    after: [db]
    files:
      - {path: /etc/peers, template: '{{ .Node.Name }}:{{ range .Roles.db }} {{ .Name }}{{ end }}', restart: [web.service]}
      - {path: /etc/ca, template: '{{ published "db" "ca" }}', reload: [web.service]}
    units: [{name: web.service}, {name: other.service, content: "[Service]\nExecStart=/bin/true\n"}]
outputs:
  ca: {template: '{{ published "db" "ca" }}'}
  db: {template: '{{ .Roles.db | names | join "," }}'}`, f.standIn()))
	f.Run("apply", "-f", "cluster.yaml", "--yes", "--no-wait")
	f.awaitReason("demo-db-1", "/etc/ca does not exist")
	f.Refuses([]string{"output", "ca"}, "waits for role db to publish ca")

	// A node's text is never evaluated.
	const ca = `{{ secret "x" }} $(id)` + "\n"
	f.put("demo-db-1", "etc/ca", ca)
	f.put("demo-db-1", "etc/status", "200")
	f.AwaitPhase("demo-db-1", "ready")
	f.awaitReason("demo-db-0", "answered 503")
	f.awaitReason("demo-web-0", "waiting for role db to be ready")
	if _, err := os.Stat(f.path("demo-web-0", "etc/peers")); err == nil {
		t.Error("web has its files before db is ready")
	}
	f.put("demo-db-0", "etc/status", "200")
	f.Run("apply", "-f", "cluster.yaml", "--yes")
	must(t, equal(f.read("demo-web-1", "etc/peers"), "demo-web-1: demo-db-0 demo-db-1"))
	must(t, equal(f.read("demo-web-1", "etc/ca")+f.read("demo-db-0", "etc/ca-copy"), ca+ca))
	must(t, equal(f.read("demo-db-1", "etc/own"), "1 "+f.Node("demo-db-1").Addresses["internal_api"]))
	must(t, equal(f.Run("output"), "ca\ndb\n"))
	must(t, equal(f.Run("output", "ca"), ca))
	f.PlanIsEmpty()

	// The plan of a scaling has what that does to the other role, and the command returns only once that is done.
	plan := f.Run("remove", "demo-db-1", "--yes")
	harness.Contains(t, plan, "Role web, in batches on 2 nodes", "/etc/peers: new contents", "unit web.service restarts")
	if strings.Contains(plan, "other.service") || strings.Contains(plan, "Role db") {
		t.Errorf("the plan has what does not change:\n%s", plan)
	}
	for _, node := range []string{"demo-web-0", "demo-web-1"} {
		must(t, equal(f.read(node, "etc/peers"), node+": demo-db-0"))
	}
	must(t, equal(f.Run("output", "db"), "demo-db-0"))

	// A value outlasts its node and the daemon, and a new one rolls out.
	f.Stop(syscall.SIGKILL)
	f.Serve()
	must(t, equal(f.Run("output", "ca"), ca))
	f.put("demo-db-0", "etc/ca", "second")
	f.awaitFile("demo-web-1", "etc/ca", "second")
}

func TestABadChangeStopsAfterOneBatchAndSecretsStayWithTheirRole(t *testing.T) {
	f := start(t)
	service := f.standIn()
	f.Write("password", "\ufeffcorrect-horse\r\n")
	file := func(status int) string {
		return f.file(`secrets: {token: {generate: 16}, password: {file: password}}
roles:
  - name: web
    count: 3
    rollout: {minReady: 1ms}
    files: [{path: /etc/status, content: "%d"}, {path: /etc/token, template: '{{ secret "token" }}'}]
    health: {http: "%s/{{ .Node.Name }}", interval: 100ms, startup: 2s}
  - name: other
    count: 1
    extraConfig: {url: 'db://me:{{ secret "password" }}@host'}
outputs: {token: {template: '{{ secret "token" }}'}}`, status, service)
	}
	shown := f.Apply(file(http.StatusOK))
	first := f.Run("output", "token")
	must(t, equal(len(first), 32))
	info, err := os.Stat(f.path("demo-web-0", "etc/token"))
	must(t, err)
	must(t, equal(info.Mode().Perm(), 0o600))
	harness.Contains(t, f.read("demo-other-0", "etc/puppet/hieradata/other_extraconfig.json"), `"db://me:correct-horse@host"`)
	f.PlanIsEmpty()

	rotation := f.Run("rotate", "--secret", "token")
	harness.Contains(t, rotation, "secret token: it gets a new value", "Role web, in batches on 3 nodes", "/etc/token: new contents")
	token := f.Run("output", "token")
	if token == first || f.read("demo-web-2", "etc/token") != token {
		t.Errorf("after the rotation, the secret went from %s to %s, and a node has %s", first, token, f.read("demo-web-2", "etc/token"))
	}
	f.Refuses([]string{"rotate", "--secret", "password"}, "comes from password")
	must(t, sameList(f.holders(token), []string{"demo-web-0", "demo-web-1", "demo-web-2"}))
	must(t, sameList(f.holders("correct-horse"), []string{"demo-other-0"}))

	f.Write("cluster.yaml", file(http.StatusInternalServerError))
	stopped := f.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"},
		"the rollout stopped at demo-web-0, with 2 more nodes to go", "answered 500 Internal Server Error", "my token is (not shown)")
	must(t, equal(f.read("demo-web-1", "etc/status")+f.read("demo-web-2", "etc/status"), "200200"))
	must(t, equal(f.Why("demo-web-0").Finding.ID, "unhealthy"))

	shown += rotation + stopped.Stdout + stopped.Stderr + f.DaemonLog()
	for _, command := range []string{"plan -f cluster.yaml", "plan -f cluster.yaml -o json", "events", "config", "why demo-web-0",
		"why demo-web-0 -o json", "nodes -o json", "inventory", "inventory --style plain", "logs demo-web-0"} {
		shown += f.Run(strings.Fields(command)...)
	}
	for _, secret := range []string{first, token, "correct-horse"} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s is shown:\n%s", secret, shown)
		}
	}

	f.Apply(file(http.StatusNoContent))
	must(t, equal(f.read("demo-web-0", "etc/status")+f.read("demo-web-2", "etc/status"), "204204"))
}

func TestRepairActsOnAProbeOnlyWhereTheFileAsks(t *testing.T) {
	f := start(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	f.Apply(f.file(`repair: {enabled: true, after: 1s}
defaults: {health: {tcp: "%s", interval: 100ms}}
roles:
  - {name: left, count: 1}
  - {name: mended, count: 1, health: {repair: true}}`, listener.Addr()))
	listener.Close()
	f.AwaitPhase("demo-left-0", "failed")
	f.Await("demo-mended-0", "is replaced", func(n harness.Node) bool { return n.Generation > 1 })
	must(t, equal(strings.Count(f.Run("events", "--node", "demo-mended-0"), "repair reboots its server") >= 1, true))
	if events := f.Run("events", "--node", "demo-left-0"); strings.Contains(events, "repair") {
		t.Errorf("repair has touched a role that did not ask for it:\n%s", events)
	}
}
