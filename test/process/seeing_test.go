package process

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os/user"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

const labelled = `roles:
  - {name: master, kind: master, count: 1, metadata: {tier: control}}
  - {name: Worker, kind: worker, count: %d, metadata: {tier: apps}}`

func TestEventsSayWhoChangedWhatAndOutlastAKill(t *testing.T) {
	f := start(t)
	me, err := user.Current()
	must(t, err)
	f.Apply(f.file(labelled, 2))

	ctx, cancel := context.WithTimeout(t.Context(), f.Patience)
	follower := f.Command(ctx, "events", "--follow", "--node", "demo-worker-1", "-o", "json")
	stream, err := follower.StdoutPipe()
	must(t, err)
	must(t, follower.Start())
	defer func() {
		cancel()
		_ = follower.Wait()
	}()
	lines, last := bufio.NewScanner(stream), 0
	await := func(message string) {
		t.Helper()
		for lines.Scan() {
			var e struct {
				Sequence      int
				Node, Message string
			}
			must(t, json.Unmarshal(lines.Bytes(), &e))
			if e.Node != "demo-worker-1" || e.Sequence <= last {
				t.Errorf("after number %d came %+v", last, e)
			}
			if last = e.Sequence; e.Message == message {
				return
			}
		}
		t.Fatalf("the follower never saw %q", message)
	}
	await("is ready")

	f.Run("retry", "demo-master-0")
	f.Stop(syscall.SIGKILL)
	f.Serve()
	f.Apply(f.file(labelled, 1), "--allow-delete")
	await("is gone")
	harness.Contains(t, f.Run("events"), me.Username+" approved revision 1: create cluster demo", "created server demo-worker-1",
		me.Username+" ran retry", me.Username+" approved revision 2: delete server demo-worker-1", "deleted server demo-worker-1")
	must(t, equal(strings.Count(f.Run("events", "-n", "3"), "\n"), 3))
}

func TestSelectorsWaitAndLogs(t *testing.T) {
	f := start(t)
	f.Refuses([]string{"wait", "--timeout", "1s"}, "not ready after 1s")
	f.Apply(f.file(labelled, 2), "--no-wait")
	f.Run("wait", "--role", "worker")
	f.Run("wait", "demo-master-0")
	picked := func(args ...string) (names []string) {
		for _, n := range harness.JSON[[]harness.Node](f.Cluster, append([]string{"nodes", "-o", "json"}, args...)...) {
			names = append(names, n.Name)
		}
		return names
	}
	must(t, sameList(picked("-l", "tier=apps", "--phase", "ready"), []string{"demo-worker-0", "demo-worker-1"}))
	must(t, sameList(picked("--role", "master"), []string{"demo-master-0"}))
	f.Refuses([]string{"wait", "--role", "wroker"}, `there is no role "wroker"`)
	f.Refuses([]string{"wait", "--for", "gone", "--timeout", "3s", "demo-master-0"}, "not gone")
	f.Run("wait", "--for", "gone", "--phase", "failed")

	harness.Contains(t, f.Run("logs", "demo-worker-0"), "uplink open")
	must(t, equal(strings.Count(f.Run("logs", "demo-worker-0", "-n", "1"), "\n"), 1))
	f.Refuses([]string{"logs", "demo-worker-0", "etcd"}, "a process node starts no units")
	f.Refuses([]string{"logs", "demo-worker-0", "--", "--file=/etc/shadow"}, "is not a unit's name")
	f.Refuses([]string{"logs", "nobody"}, `there is no node "nobody"`)
	f.kill("demo-worker-0")
	f.Run("wait", "--for", "unreachable", "demo-worker-0")
	f.Refuses([]string{"logs", "demo-worker-0"}, "its uplink is silent")
}

func TestLoopbackPortIsReadOnlyAndNeedsItsKey(t *testing.T) {
	f := start(t)
	f.Apply(f.file(labelled, 2))
	base, key, _ := strings.Cut(strings.TrimSpace(f.Run("page")), "#key=")
	call := func(method, path, key string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), method, base+path, nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return response.StatusCode, string(body)
	}
	_, metrics := call("GET", "metrics", "")
	harness.Contains(t, metrics, `muster_nodes{phase="ready",role="Worker"} 2`, `muster_nodes{phase="failed",role="Worker"} 0`,
		"muster_uplinks 3", "muster_bring_up_seconds_count 3", "go_goroutines")
	for _, c := range []struct {
		method, path, key string
		want              int
	}{
		{"GET", "v1/status", key, 200}, {"GET", "v1/status", "", 401}, {"GET", "v1/events", key + "x", 401},
		{"GET", "v1/config", key, 404}, {"GET", "v1/nodes/demo-master-0/logs?lines=1", key, 404},
		{"POST", "v1/plans", key, 405}, {"POST", "v1/nodes/demo-master-0/retry", key, 405},
	} {
		if got, body := call(c.method, c.path, c.key); got != c.want {
			t.Errorf("%s %s gave %d, want %d: %s", c.method, c.path, got, c.want, body)
		}
	}
	harness.New(t).Refuses([]string{"serve", "--http", "0.0.0.0:0"}, "give a loopback address")
}
