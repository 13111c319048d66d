//go:build real

// Package docker tests the real binaries on containers that boot systemd and cloud-init.
package docker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

// With more tests at once, two cores cannot boot their nodes in time.
var queue = make(harness.Queue, 3)

func TestMain(m *testing.M) { os.Exit(queue.Main(m, harness.Static)) }

const (
	image          = "muster-lab-node"
	domain         = "example.test"
	commandTimeout = 5 * time.Minute
)

var (
	idleService    = ignitiontest.Service("ExecStart=/bin/sleep infinity")
	endlessOneShot = ignitiontest.Service("Type=oneshot", "ExecStart=/bin/sleep infinity")
)

// lab is a cluster on docker nodes. A node's name is also its container's.
type lab struct {
	*harness.Cluster
	name string
}

func start(t *testing.T, name string) lab { return lab{harness.Start(t), name} }

// file returns a cluster file that ends with these lines.
func (l lab) file(format string, args ...any) string {
	return fmt.Sprintf("apiVersion: muster/v1\nname: %s\ndomain: %s\nprovider: {docker: {labels: {muster.test: \"1\"}}}", l.name, domain) +
		fmt.Sprintf(format, args...)
}

// stage runs a subtest. Each builds on the last, so a failure ends the test.
func (l lab) stage(name string, run func(lab)) {
	parent := l.T
	passed := parent.Run(name, func(t *testing.T) {
		l.T = t
		run(l)
	})
	if l.T = parent; !passed {
		parent.FailNow()
	}
}

func (l lab) node(suffix string) string { return l.name + "-" + suffix }

func (l lab) address(node string) string { return l.Node(node).Addresses["ctlplane"] }

func (l lab) names() []string {
	var names []string
	for _, n := range l.Nodes() {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return names
}

// tryProgram runs a program on this machine, in the cluster's directory and environment.
func (l lab) tryProgram(input, program string, args ...string) harness.Result {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.Stdin = l.Dir, l.Command(ctx).Env, strings.NewReader(input)
	return harness.Capture(command)
}

func (l lab) program(program string, args ...string) string {
	l.T.Helper()
	return l.output(program+" "+strings.Join(args, " "), l.tryProgram("", program, args...))
}

func (l lab) output(what string, result harness.Result) string {
	l.T.Helper()
	if err := result.Err(); err != nil {
		l.T.Fatalf("%s: exit status %d\n%v", what, result.Code, err)
	}
	return strings.TrimSpace(result.Stdout)
}

// trySh runs a script as root in a node.
func (l lab) trySh(node, script string) harness.Result {
	return l.tryProgram("", "docker", "exec", node, "sh", "-ec", script)
}

func (l lab) sh(node, script string) string {
	l.T.Helper()
	return l.output(node+": "+script, l.trySh(node, script))
}

func (l lab) put(node, path, contents string) {
	l.T.Helper()
	l.output("writing "+path, l.tryProgram(contents, "docker", "exec", "--interactive", node, "dd", "of="+path))
}

// active asks about each unit in turn, because is-active is content with any one of a list.
func (l lab) active(node string, units ...string) error {
	return l.trySh(node, "for unit in "+strings.Join(units, " ")+`; do printf '%s: ' "$unit"; systemctl is-active "$unit"; done`).Err()
}

func (l lab) checkActive(node string, units ...string) {
	l.T.Helper()
	if err := l.active(node, units...); err != nil {
		l.T.Errorf("%s: %v", node, err)
	}
}

// runs tells one run of these units from another.
func (l lab) runs(node string, units ...string) string {
	l.T.Helper()
	l.checkActive(node, units...)
	return l.sh(node, "systemctl show --property=Id,MainPID,InvocationID "+strings.Join(units, " "))
}

func (l lab) equal(what string, got, want any) {
	l.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		l.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// owned lists the cluster's containers and networks, as Docker has them.
func (l lab) owned() (containers, networks []string) {
	l.T.Helper()
	filter := "--filter=label=muster.cluster=" + l.name
	return sortedWords(l.program("docker", "ps", "--all", "--format={{.Names}}", filter)),
		sortedWords(l.program("docker", "network", "ls", "--format={{.Name}}", filter))
}

func sortedWords(text string) []string { return slices.Sorted(slices.Values(strings.Fields(text))) }

// checkRemoves checks that remove takes these nodes' containers and volumes away.
func (l lab) checkRemoves(nodes []string, remove func()) {
	l.T.Helper()
	volumes := strings.Fields(l.program("docker", append([]string{"inspect", "--format={{range .Mounts}}{{.Name}} {{end}}"}, nodes...)...))
	if len(volumes) < len(nodes) {
		l.T.Fatalf("the nodes %v have only the volumes %v", nodes, volumes)
	}
	remove()
	left := strings.Fields(l.program("docker", "ps", "--all", "--format={{.Names}}") + " " + l.program("docker", "volume", "ls", "--quiet"))
	for _, name := range slices.Concat(nodes, volumes) {
		if slices.Contains(left, name) {
			l.T.Errorf("%s is left", name)
		}
	}
}

func destroyLeavesNothing(l lab) {
	containers, networks := l.owned()
	if l.equal("containers", containers, l.names()); len(networks) == 0 {
		l.T.Fatal("no network has the cluster's label")
	}
	l.checkRemoves(containers, func() { l.Run("destroy", "--yes") })
	if containers, networks = l.owned(); len(containers)+len(networks)+len(l.Nodes()) > 0 {
		l.T.Errorf("left: containers %v, networks %v, nodes %v", containers, networks, l.names())
	}
}
