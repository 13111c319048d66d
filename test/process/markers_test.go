package process

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
	"github.com/muster/muster/test/markers"
)

func (f fleet) page(path string) string {
	base, key, _ := strings.Cut(strings.TrimSpace(f.Run("page")), "#key=")
	request, err := http.NewRequestWithContext(f.T.Context(), http.MethodGet, base+path, nil)
	must(f.T, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	must(f.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(f.T, err)
	must(f.T, equal(response.Status+" "+path, "200 OK "+path))
	return string(body)
}

// report returns the text of all the files in one.
func (f fleet) report() string {
	path := filepath.Join(f.T.TempDir(), "report.tar.gz")
	f.Run("report", path)
	info, err := os.Stat(path)
	must(f.T, err)
	must(f.T, equal(info.Mode(), 0o600))
	return f.Output("tar", f.TryProgram("", "tar", "--extract", "--to-stdout", "--file", path))
}

// One node runs on marked settings, and one waits for a config at a marked URL.
func TestNoMarkerIsShown(t *testing.T) {
	f := start(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	set, shown := markers.Set{Origin: server.URL}, map[string]string{}
	const running, waiting = "demo-running-0", "demo-waiting-0"
	for _, round := range []string{"creation", "change"} {
		spec, err := cluster.Parse("test", []byte(f.file(`defaults:
  kind: master
  count: 1
  rollout: {minReady: 1ms}
  repos: [{name: r, url: %q}]
  aws: {accessKeyID: AKIA, secretAccessKeyFile: aws}
roles: [{name: running}, {name: waiting}]`, server.URL)))
		must(t, err)
		set.Fill(spec)
		spec.Roles[0].Ignition = cluster.Ignition{File: "app.ign"}
		spec.Roles[1].Kind, spec.Roles[1].Hooks = "", cluster.Hooks{}
		data, err := spec.YAML()
		must(t, err)
		contents := set.New("a file of the config")
		f.Write("cluster.yaml", string(data))
		f.Write("aws", set.New("the AWS secret"))
		f.Write("app.ign", ignitiontest.Config{
			Files: map[string]string{"/etc/app.env": contents},
			Units: map[string]string{"app.service": ignitiontest.Service("EnvironmentFile=/etc/app.env", "ExecStart=/bin/true")},
		}.JSON("3.2.0"))

		shown["the plan of "+round] = f.Run("plan", "-f", "cluster.yaml")
		shown["the JSON plan of "+round] = f.Run("plan", "-f", "cluster.yaml", "-o", "json")
		shown["the apply of "+round] = f.Apply(string(data), "--no-wait")
		f.Eventually("the config is applied", func() error {
			return equal(f.Try("wait", running, "--timeout", "1s").Code == 0 && f.read(running, "etc/app.env") == contents, true)
		})
		f.awaitOutput(server.URL+"/(not shown): it answered 404", "why", waiting)
		for _, node := range []string{running, waiting} {
			shown["why "+node] += f.Run("why", node) + f.Run("why", node, "-o", "json") + f.page("v1/nodes/"+node+"/why")
			shown["logs "+node] += f.Run("logs", node)
		}
		shown["events"] += f.Run("events") + f.Run("events", "-o", "json")
		shown["the report"] += f.report()
		shown["the JSON of an apply"] += f.Run("apply", "-f", "cluster.yaml", "--yes", "--no-wait", "-o", "json")
		shown["nodes"] += f.Run("nodes", "-o", "json")
		for _, path := range []string{"", "metrics", "v1/status", "v1/timeline", "v1/events"} {
			shown["the page's /"+path] += f.page(path)
		}
	}
	shown["the daemon's log"] = f.DaemonLog()
	for where, text := range shown {
		if keys := set.In(text); len(keys) > 0 {
			t.Errorf("%s shows %v", where, keys)
		}
	}
	harness.Contains(t, shown["the plan of change"], "inventory.vars.marked_inventory_vars: (not shown) -> (not shown)",
		"Role running, in batches on 1 node: "+running, "/etc/app.env: new contents", "unit app.service restarts")

	harness.Contains(t, shown["the report"], running, "it answered 404", "goroutine profile")
	t.Log("the search finds every key's marker in the stored spec")
	want := fmt.Sprint(set.Keys())
	must(t, equal(fmt.Sprint(set.In(f.Run("config")+f.read(running, "etc/app.env")+f.read(running, "etc/kubernetes/kubelet-env"))), want))
}
