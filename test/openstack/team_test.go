//go:build real

package openstack

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/etcdtest"
	"github.com/muster/muster/test/harness"
)

func TestRealAStandbyMakesNothingTwice(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.ForTest(t, 3)
	// The taps outlast the daemons, which destroy the cluster through them.
	firstTap, secondTap := newTap(t), newTap(t)
	l := newLab(t, cloudsFile(t))
	first, second := l.Cluster, l.Beside()
	firstTap.carry(first)
	secondTap.carry(second)
	first.Flags, second.Flags = etcd.Flags(l.name), etcd.Flags(l.name)
	first.Serve()
	second.StandBy()
	standby := strings.Replace(l.coordinator, hostAddress, publicHostAddress, 1)
	apply := func(through *harness.Cluster, count int) func() {
		file := l.file(fmt.Sprintf(`
provider: {openstack: {cloud: lab}}
parallelism: 1
networks: [{name: lab, cidr: 10.213.0.0/24}]
roles: [{name: web, count: %d, image: blank, flavor: m1.tiny}]`, count))
		for _, daemon := range []*harness.Cluster{first, second} {
			daemon.Write("cluster.yaml", harness.ReplaceEach(t, file, l.coordinator+"}", l.coordinator+", standbys: ['"+standby+"']}"))
		}
		return func() { through.Begin("apply", "-f", "cluster.yaml", "--yes", "--no-wait") }
	}
	finishes := func(daemon *harness.Cluster, count int) {
		daemon.Eventually("the standby has finished the plan", func() error { return daemon.Try("plan", "-f", "cluster.yaml", "--detailed-exitcode").Err() })
		counts := l.cloud.counts()
		l.Equal("the servers and their ports", []int{counts["servers"], counts["ports"]}, []int{count, count})
	}

	t.Log("the leader is frozen in the middle of an apply, and woken after the standby has finished it")
	firstTap.stopAtCreate(first, apply(first, 2))
	finishes(second, 2)
	firstTap.take()
	if err := syscall.Kill(first.DaemonPID(), syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	first.AwaitStandingBy()
	l.Equal("what the woken daemon has asked of the cloud", firstTap.take(), []string(nil))

	t.Log("the leader is killed in the middle of an apply")
	secondTap.stopAtCreate(second, apply(second, 4))
	second.Stop(syscall.SIGKILL)
	finishes(first, 4)
	l.destroyLeavesNothing()
}

func TestRealTheNewestBackupInSwiftBringsTheClusterBack(t *testing.T) {
	t.Parallel()
	cloud := newTap(t)
	l := newLab(t, cloudsFile(t))
	cloud.carry(l.Cluster)
	l.Output("age-keygen", l.TryProgram("", "age-keygen", "-o", "key.txt"))
	recipient := l.Output("age-keygen", l.TryProgram("", "age-keygen", "-y", "key.txt"))
	place := "swift://" + l.name + "/of a/test"
	l.Flags = []string{"--backup-to", place, "--backup-cloud", "lab", "--backup-recipient", recipient, "--backup-keep", "1"}
	l.Serve()
	file := func(greeting string) string {
		return l.file(`
provider: {openstack: {cloud: lab}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
roles:
  - name: web
    count: 1
    image: node
    flavor: m1.tiny
    availabilityZone: containers
    kernel: {disableSwap: false, ipForward: false, overlay: false}
    rollout: {minReady: 1s}
    files: [{path: /etc/greeting, content: ` + greeting + `}]`)
	}
	l.Apply(file("first"))
	l.Apply(file("second"))
	l.Eventually("the backup of the second file has taken the others' place", func() error {
		kept := strings.Join(l.cloud.objects(l.name), " ")
		if events := l.Run("events"); !strings.Contains(events, "backed up revision 2 to swift://"+l.name+"/"+kept+"\n") {
			return fmt.Errorf("the container has %q", kept)
		}
		return nil
	})
	traces := func() []string {
		const script = "systemctl show --property InvocationID muster-agent; stat -c '%i %z' /etc/greeting /var/lib/muster-agent/assignment.json"
		l.Eventually("the node answers", func() error { return l.Try("exec", l.node("web-0"), "--", "true").Err() })
		return []string{l.Node(l.node("web-0")).ServerID, l.Run("exec", l.node("web-0"), "--", "sh", "-c", script)}
	}
	before := traces()

	l.Stop(syscall.SIGKILL)
	if err := os.RemoveAll(l.StateDir); err != nil {
		t.Fatal(err)
	}
	cloud.take()
	harness.Contains(t, l.Run("restore", place, "--backup-cloud", "lab", "--identity", "key.txt"), "at revision 2")
	l.Serve()
	l.Run("wait")
	l.PlanIsEmpty()
	l.Run("apply", "-f", "cluster.yaml")
	l.Equal("the node", traces(), before)
	l.Equal("the changes in the cloud", slices.DeleteFunc(cloud.take(), func(call string) bool {
		return strings.HasPrefix(call, "GET ") || call == "POST /v3/auth/tokens" || strings.Contains(call, " /v1/AUTH_")
	}), []string{})

	t.Log("the program age opens a backup too")
	l.Run("backup", "by-hand.age", "--recipient", recipient)
	l.Output("age", l.TryProgram("", "age", "--decrypt", "--identity", "key.txt", "--output", "plain.tgz", "by-hand.age"))
	l.Run("restore", "plain.tgz", "--state-dir", filepath.Join(l.Dir, "elsewhere"))
	l.destroyLeavesNothing()
}
