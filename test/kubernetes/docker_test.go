//go:build real

package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

// failOnce has kubeadm fail on two control planes' first servers once it has done all its work, which leaves the most to undo.
const failOnce = `
    preNetwork: |
      case $(cat /var/lib/cloud/data/instance-id) in *-control-[01]-1) ;; *) exit 0 ;; esac
      cat >/usr/local/bin/kubeadm <<'END'
      #!/bin/sh
      /usr/bin/kubeadm "$@" || exit
      case $1 in init | join) [ -e /failed ] || { touch /failed; echo "error: a planted fault in $1"; exit 1; } ;; esac
      END
      chmod +x /usr/local/bin/kubeadm
`

// startOnDocker returns a lab with its daemon, and the recipe in a range that starts as given. more has further pairs of old and new text.
func startOnDocker(t *testing.T, name, network string, more ...string) (*lab, string) {
	l := newLab(t, name)
	l.login = func(node string) []string { return []string{"docker", "exec", "--interactive", node, "bash", "-eu"} }
	l.Serve()
	return l, l.recipe("docker", append(more, "  docker:\n", "  docker:\n    labels: {muster.test: \"1\"}\n", "10.213.1.", network)...)
}

// TestKubernetesOnDocker is one story because founding the cluster is much of the cost.
func TestKubernetesOnDocker(t *testing.T) {
	l, file := startOnDocker(t, "kube", "10.213.205.", "    quorum: true ", failOnce[1:]+"    quorum: true ")
	first, second := l.node("control-0"), l.node("control-1")

	l.stage("a failed init shows its last lines", func() {
		l.Apply(file, "--no-wait")
		l.awaitFailedSetup(first)
		harness.Contains(l.T, l.Run("why", first), "setup.first", "error: a planted fault in init")
	})
	l.stage("the daemon is killed during init, and again during a join", func() {
		l.Run("retry", first)
		l.killDaemonDuring(first, "kubeadm init")
		l.killDaemonDuring(second, "kubeadm join")
	})
	var founded string
	l.stage("a failed join is tried again, and one cluster comes of it all", func() {
		l.awaitFailedSetup(second)
		harness.Contains(l.T, l.Run("why", second), "setup.others", "error: a planted fault in join")
		l.Run("retry", second)
		l.AwaitPhase(second, "ready")
		l.Run("wait", "--timeout", "10m")
		l.signIn()
		l.checkMembers(3, 2, version)
		l.checkOneHolder("10.213.205.250")
		l.Equal("the runs of setup.first", strings.Count(l.Run("events"), "runs setup.first"), 2)
		if why := l.Run("why", first); strings.Contains(why, "Using token") {
			l.T.Errorf("a token is shown in:\n%s", why)
		}
		founded = l.identity()
	})
	l.stage("pods reach one another and a Service", func() {
		l.deployWeb()
		l.checkPodNetwork()
	})
	l.stage("a new version reaches the control planes first", func() {
		file = harness.ReplaceEach(l.T, file, "version="+version, "version="+nextVersion)
		l.Write("cluster.yaml", file)
		before := l.Run("events")
		l.underLoad(l.Node(first).Addresses["ctlplane"]+":30080", func() { l.change("apply", "-f", "cluster.yaml") })
		l.checkMembers(3, 2, nextVersion)
		l.checkImages(nextVersion)
		events := strings.TrimPrefix(l.Run("events"), before)
		if worker := strings.Index(events, "changing "+l.node("worker")); worker < strings.LastIndex(events, "changing "+l.node("control")) {
			l.T.Errorf("a worker did not wait for the control planes:\n%s", events)
		}
	})
	l.stage("with no token, a worker and a control plane join", func() {
		l.deleteTokens()
		l.change("scale", "worker", "3")
		l.change("replace", first)
		l.signIn()
		l.checkMembers(3, 3, nextVersion)
	})
	l.stage("it shrinks", func() {
		l.change("scale", "worker", "2")
		l.change("scale", "control", "1")
		l.checkMembers(1, 2, nextVersion)
	})
	l.Equal("the cluster", l.identity(), founded)
}

func TestKubernetesRepairsAWorkerAndLeavesTheHostAlone(t *testing.T) {
	l, file := startOnDocker(t, "mend", "10.213.201.", "repair: {enabled: true}", "repair: {enabled: true, after: 15s}")
	settings, dead := l.hostSettings(), l.node("worker-0")
	l.stage("it comes up", func() {
		l.Apply(file, "--set", "roles.control.count=1")
		l.signIn()
	})
	l.stage("a removal that is called off during its drain gives the node its work back", func() {
		last := l.node("worker-1")
		l.kubectl("run", "stays", "--image", "localhost/busybox:lab", "--overrides", `{"spec": {"nodeName": "`+last+`"}}`, "--", "-c", "sleep 9999")
		l.kubectl("create", "poddisruptionbudget", "stays", "--selector", "run=stays", "--min-available", "1")
		l.kubectl("wait", "pod/stays", "--for", "condition=Ready", "--timeout", "5m")
		l.Try("scale", "worker", "1", "--yes", "--timeout", "5s") // the budget holds up the drain
		l.kubectl("wait", "node/"+last, "--for", "jsonpath={.spec.unschedulable}=true", "--timeout", "5m")
		l.change("scale", "worker", "2")
		l.checkMembers(1, 2, version)
		l.Equal("its generation", l.Node(last).Generation, 1)
		l.kubectl("delete", "poddisruptionbudget/stays", "pod/stays", "--now")
	})
	l.stage("a worker that no reboot brings back gets a new server, and a new Node", func() {
		uid := func() string { return l.kubectl("get", "node", dead, "-o", "jsonpath={.metadata.uid}") }
		was := uid()
		l.sh(dead, "systemctl disable muster-agent kubelet")
		l.Output("docker kill", l.TryProgram("", "docker", "kill", dead))
		l.Await(dead, "has a new server", func(n harness.Node) bool { return n.Generation == 2 && n.Phase == "ready" })
		l.checkMembers(1, 2, version)
		if uid() == was {
			l.T.Error("the dead server's Node is still there")
		}
	})
	l.Equal("the host's settings", l.hostSettings(), settings)
	l.Equal("whether a node is privileged", l.Output("docker inspect", l.TryProgram("", "docker", "inspect", "--format={{.HostConfig.Privileged}}", dead)), "false")
}

// awaitFailedSetup waits for the node's own report, which gossip can overtake.
func (l *lab) awaitFailedSetup(node string) {
	l.T.Helper()
	l.Await(node, "has failed", func(n harness.Node) bool { return n.Phase == "failed" && strings.HasPrefix(n.Reason, "step setup") })
}

// killDaemonDuring keeps the daemon down until a command on a node has ended.
func (l *lab) killDaemonDuring(node, command string) {
	l.T.Helper()
	runs := func() bool { return l.trySh(node, "pgrep --full '^/usr/bin/"+command+"'").Code == 0 }
	await := func(what string, want bool) {
		l.Eventually(command+" "+what, func() error {
			if runs() != want {
				return fmt.Errorf("not on %s", node)
			}
			return nil
		})
	}
	await("runs", true)
	l.Stop(syscall.SIGKILL)
	if !runs() {
		l.T.Fatalf("%s had ended before the daemon was killed", command)
	}
	await("has ended", false)
	l.Serve()
}

// checkImages checks the version of all that kubeadm runs of Kubernetes itself.
func (l *lab) checkImages(want string) {
	l.T.Helper()
	l.Eventually("every pod has the version", func() error {
		images := strings.Fields(l.kubectl("get", "pods", "--namespace", "kube-system", "-o", "jsonpath={.items[*].spec.containers[*].image}"))
		images = slices.DeleteFunc(images, func(image string) bool { return !strings.Contains(image, "/kube-") })
		if len(images) == 0 || slices.ContainsFunc(images, func(image string) bool { return !strings.HasSuffix(image, ":v"+want) }) {
			return fmt.Errorf("they have %v", images)
		}
		return nil
	})
}

// hostSettings returns those of this machine's kernel that a kubelet or kube-proxy sets on a server.
func (l *lab) hostSettings() string {
	l.T.Helper()
	return l.Output("reading the settings", l.TryProgram("", "sh", "-ec", `cd /proc/sys
		grep . vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max* net/ipv4/conf/all/* \
			net/netfilter/nf_conntrack_max net/netfilter/nf_conntrack_tcp_timeout_* /sys/module/nf_conntrack/parameters/hashsize`))
}
