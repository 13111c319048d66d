//go:build real

package page_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/pkg/client"
	"github.com/muster/muster/test/harness"
)

const clusterFile = `apiVersion: muster/v1
name: demo
provider: {process: {}}
networks: [{name: ctlplane, cidr: 127.29.1.0/24}]
roles:
  - {name: master, kind: master, count: 3, ignition: {file: base.ign}}
  - {name: Worker, kind: worker, count: 8, ignition: {file: base.ign}}
  - {name: Infra, kind: worker, count: 1, ignition: {file: infra.ign}}
`

func writes(path string) string {
	return fmt.Sprintf(`{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": %q, "contents": {"source": "data:,x"}}]}}`, path)
}

func TestRealPageFollowsACluster(t *testing.T) {
	c := harness.Start(t)
	b := open(t, strings.TrimSpace(c.Run("page")))
	b.awaitText("#summary", "Nothing has been applied yet")
	b.eval("window.sameLoad = true")
	c.Write("base.ign", writes("/etc/motd"))
	c.Write("infra.ign", writes("/etc/motd"))
	c.Apply(clusterFile)
	b.awaitText("#summary", "12 nodes: 12 ready")
	b.awaitText("#timeline", "boot and cloud-init")
	b.awaitText("#events", "is ready")

	// A directory where the config wants a file makes the node fail, and name the path.
	const row = `tr[data-node="demo-infra-0"]`
	obstruct := func(path string) {
		if err := os.MkdirAll(filepath.Join(c.StateDir, "nodes", "demo-infra-0", path, "full"), 0o755); err != nil {
			t.Fatal(err)
		}
		c.Write("infra.ign", writes(path))
		c.Try("apply", "-f", "cluster.yaml", "--yes", "--no-wait")
		b.awaitText(row, path)
		b.awaitText(row+" .failed", "failed")
	}
	obstruct("/etc/haproxy.cfg")
	b.press(kb.ArrowDown, kb.Enter) // the failed node has moved to the top
	b.awaitText("#story", "Cause: step ignition failed")
	b.awaitText("#work.failed[role=alert]", "the rollout stopped at demo-infra-0")
	b.shoot("cluster")

	const markup = `<img src=x onerror=window.ran=true><b id=bold>`
	obstruct("/etc/" + markup)
	b.awaitText("#story", markup)
	b.shoot("markup")
	b.check("[window.sameLoad, window.ran, document.querySelectorAll('img, #bold').length]", "true,,0")
	b.check("performance.getEntriesByType('resource').filter((r) => !r.name.startsWith(location.origin)).length", "0")
	b.checkQuiet()

	c.Stop(syscall.SIGKILL)
	b.awaitText("#offline", "The daemon does not answer")
}

// thousand answers for a fleet that is too large to run here. Its last node fails once failing is set.
func thousand(failing *atomic.Bool) http.Handler {
	random, began := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-time.Hour)
	var nodes []client.Node
	var timeline []api.BringUp
	for i := range 1000 {
		n := client.Node{Name: fmt.Sprint("big-worker-", i), Role: []string{"Compute", "Storage", "Edge"}[i%3], Phase: client.Ready,
			Addresses: map[string]netip.Addr{"ctlplane": netip.AddrFrom4([4]byte{127, 30, byte(i / 250), byte(i%250 + 2)})}}
		up, at := api.BringUp{Node: n.Name}, began
		for _, stage := range []string{"queue", "cloud", "boot", "steps"} {
			end := at.Add(time.Duration(5+random.IntN(90)) * time.Second)
			up.Spans, at = append(up.Spans, api.Span{Stage: stage, Start: at, End: end}), end
		}
		nodes, timeline = append(nodes, n), append(timeline, up)
	}
	routes := http.NewServeMux()
	answer := func(pattern string, value func(*http.Request) any) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(w).Encode(value(r)) })
	}
	answer("/v1/status", func(*http.Request) any {
		last, rollout := nodes[999], client.Rollout{}
		if failing.Load() {
			last.Phase, last.Reason = client.Failed, "unit kubelet.service is failed"
			last.Probe = &client.Probe{State: "failing"}
			rollout = client.Rollout{State: client.RolloutStopped, Message: "its drain hook failed\n    first line\n    second line"}
		}
		return client.Status{Cluster: "big", Revision: 1, PrimaryNetwork: "ctlplane", Nodes: append(nodes[:999:999], last), Rollout: rollout}
	})
	answer("/v1/timeline", func(*http.Request) any { return timeline })
	answer("/v1/events", func(*http.Request) any { return []string{} })
	answer("/v1/nodes/{node}/why", func(r *http.Request) any {
		return api.Story{Node: nodes[0], Timeline: []api.Milestone{{Stage: "plan", What: "the story of " + r.PathValue("node")}}}
	})
	return routes
}

func TestRealPageOfAThousandNodesByKeyboard(t *testing.T) {
	var failing atomic.Bool
	server, err := page.Listen(page.DefaultAddress, thousand(&failing))
	if err != nil {
		t.Fatal(err)
	}
	go server.Serve()
	defer server.Close()
	b := open(t, server.URL)
	b.awaitText("#summary", "1000 nodes: 1000 ready")
	b.awaitText("#timeline", "The 10 slowest of 1000 nodes")

	const focused = "document.activeElement.textContent"
	b.press(kb.ArrowDown, kb.End, kb.ArrowUp)
	b.check(focused, "big-worker-998")
	failing.Store(true)
	b.awaitText("#nodes tbody tr", "big-worker-999")
	b.check(focused, "big-worker-998")
	b.awaitText("#nodes .probe.failing", "failing")
	b.awaitText("#work", "failed\n    first line\n    second line")
	b.check("document.querySelectorAll('#nodes [tabindex=\"0\"]').length", "1")
	b.press(kb.Home)
	b.shoot("thousand")

	b.press("/", kb.Backspace, "role:edge worker-77") // chromedp types the slash even when the page has taken its key
	b.awaitText("#shown", "5 of 1000")
	b.press(kb.ArrowDown, kb.ArrowDown, kb.Enter)
	b.awaitText("#story", "the story of big-worker-770")
	b.press(kb.Escape)
	b.check("[document.getElementById('story').hidden, "+focused+"]", "true,big-worker-770")
	b.checkQuiet()

	withoutKey, _, _ := strings.Cut(server.URL, "#")
	open(t, withoutKey).awaitText("#offline", "lacks the daemon's present key")
}
