//go:build real

package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, harness.Static)) }

// The versions that the lab builds. The recipe names the first.
const (
	version     = "1.37.2"
	nextVersion = "1.37.3"
)

// lab is a cluster that the recipe describes.
type lab struct {
	*harness.Cluster
	name string
	// login returns the command line that runs a shell as root on a node.
	login func(node string) []string
}

func newLab(t *testing.T, name string) *lab {
	if os.Getenv("MUSTER_LAB_DIR") == "" {
		t.Fatal("MUSTER_LAB_DIR is not set; see docs/testing.md")
	}
	l := &lab{Cluster: harness.New(t), name: name}
	l.Patience = 10 * time.Minute
	return l
}

// recipe returns what init prints, with every range and repository inside the lab, and with these further pairs of old and new text.
func (l *lab) recipe(provider string, pairs ...string) string {
	l.T.Helper()
	file := l.Run("init", "--recipe", "kubernetes", "--provider", provider, "--name", l.name)
	return harness.ReplaceEach(l.T, file, append(pairs,
		"10.244.0.0/16", "10.213.208.0/20",
		"10.96.0.0/12", "10.213.207.0/24",
		"https://pkgs.k8s.io", "file:///srv/packages",
		"https://download.docker.com", "file:///nowhere")...)
}

// stage is a Stage that shows the state of Kubernetes if it fails.
func (l *lab) stage(name string, run func()) {
	l.Stage(name, func() {
		defer l.explainFailure()
		run()
	})
}

func (l *lab) explainFailure() {
	if !l.T.Failed() {
		return
	}
	l.T.Log(l.Try("nodes").Stdout, l.Try("events").Stdout, l.tryKubectl("get", "nodes,pods", "--all-namespaces", "-o", "wide").Stdout)
	for _, n := range l.Nodes() {
		if n.Phase != "ready" {
			l.T.Log(l.Try("why", n.Name).Stdout)
		}
	}
}

func (l *lab) node(suffix string) string { return l.name + "-" + suffix }

func (l *lab) trySh(node, script string) harness.Result {
	return l.TryProgram(script, l.login(node)...)
}

func (l *lab) sh(node, script string) string {
	l.T.Helper()
	return l.Output(node+": "+script, l.trySh(node, script))
}

// signIn saves the output that kubectl goes by.
func (l *lab) signIn() { l.Write("kubeconfig", l.Run("output", "kubeconfig")) }

// tryKubectl runs the real one on this machine.
func (l *lab) tryKubectl(args ...string) harness.Result {
	program := filepath.Join(os.Getenv("MUSTER_LAB_DIR"), "kubernetes/programs/v"+version, "kubectl")
	return l.TryProgram("", append([]string{program, "--kubeconfig=kubeconfig", "--cache-dir=cache"}, args...)...)
}

func (l *lab) kubectl(args ...string) string {
	l.T.Helper()
	return l.Output("kubectl "+strings.Join(args, " "), l.tryKubectl(args...))
}

func decode[T any](l *lab, text string) (value T) {
	l.T.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		l.T.Fatalf("%v in %s", err, text)
	}
	return value
}

// change runs a command that waits for its rollout.
func (l *lab) change(args ...string) {
	l.T.Helper()
	ctx, cancel := context.WithTimeout(l.T.Context(), 30*time.Minute)
	defer cancel()
	l.Output(fmt.Sprint("muster ", args), harness.Capture(l.Command(ctx, append(args, "--yes")...)))
}
