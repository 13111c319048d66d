//go:build real

package openstack

import (
	"regexp"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

// The lost cluster is the first release's, so its marks and metadata are too.
func TestRealAnEmptyStateBesideMarkedServers(t *testing.T) {
	t.Parallel()
	lost := harness.New(t) // first, so that its clean-up comes once the other daemon has freed the port
	lost.Program, lost.Env = harness.BuildRelease(t, "444c8f0", "0.1.0"), []string{"OS_CLIENT_CONFIG_FILE=" + cloudsFile(t)}
	l := startLab(t, cloudsFile(t))
	file := l.file(oneServer)
	lost.Serve()
	lost.Apply(file, "--no-wait")
	lost.Stop(syscall.SIGTERM)
	held := len(l.cloud.resources())

	l.Write("cluster.yaml", file)
	l.Refuses([]string{"plan", "-f", "cluster.yaml"}, l.node("worker-0"), "muster restore", "--allow-namesake")
	refusal := l.Refuses([]string{"destroy", "-f", "cluster.yaml", "--yes"}, l.node("worker-0")).Stderr
	mark := regexp.MustCompile(`--mark (\w+)`).FindStringSubmatch(refusal)[1]

	harness.Contains(t, l.Apply(file, "--no-wait", "--allow-namesake"), "create server "+l.node("worker-0"), mark)
	l.Run("destroy", "--yes")
	if left := l.cloud.resources(); len(left) != held {
		t.Errorf("the namesake has gone and left %v, want the %d resources of the lost cluster", left, held)
	}
	l.Run("destroy", "-f", "cluster.yaml", "--mark", mark, "--yes")
	l.holdsNothing()
}
