//go:build real

package docker

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

const (
	faultsNet = "10.213.180"
	// amnesia outlasts the 30 s for which memberlist still talks to a dead member.
	amnesia = 45 * time.Second
)

var faulty = []string{"faults-worker-0", "faults-worker-1", "faults-worker-2"}

// smallDisk returns a directory on a tmpfs, in a mount namespace that lasts as long as the test.
func smallDisk(t *testing.T, size string) string {
	dir := t.TempDir()
	holder := exec.Command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs -o size="$1" tmpfs "$2"; echo; exec sleep infinity`, "sh", size, dir)
	holder.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	mounted, err := holder.StdoutPipe()
	if err == nil {
		err = holder.Start()
	}
	if err == nil {
		t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
		_, err = mounted.Read(make([]byte, 1))
	}
	if err != nil {
		t.Fatalf("cannot mount a tmpfs: %v", err)
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
}

func TestRealFaults(t *testing.T) {
	queue.JoinFirst(t)
	disk := smallDisk(t, "256m") // a restore holds two agents of 15 MB, and two stores that can each grow to 40
	l := lab{harness.New(t), "faults"}
	l.StateDir = disk
	l.Serve()
	l.Apply(settings(l, "first", 0))
	l.sh(faulty[0], "tar -C / -c bin/busybox | docker import - busybox; "+createContainer)
	healthy(l, "first")
	unit := l.runs(faulty[1], "kubelet.service")

	l.stage("a long partition heals", longPartition)
	l.stage("a fifth of all packets is lost", packetLoss)
	l.stage("the MTU is small", smallMTU)
	l.stage("a node's address changes", addressChanges)
	l.stage("Docker and D-Bus restart", servicesRestart)
	l.stage("a node's disk is full", nodeDiskFull)
	l.stage("the coordinator's disk is full", coordinatorDiskFull)
	l.stage("a damaged store is refused", damagedStore)
	l.Equal("a unit that no change concerned", l.runs(faulty[1], "kubelet.service"), unit)
	l.stage("everything restarts at once", func(l lab) {
		l.Stop(syscall.SIGKILL)
		l.program("docker", append([]string{"restart", "--time=0"}, faulty...)...)
		l.Serve()
		healthy(l, "room")
	})
	for _, n := range l.Nodes() {
		l.Equal("the generation of "+n.Name, n.Generation, 1)
	}
	l.PlanIsEmpty()
}

// settings returns a cluster file whose nodes have the word in /etc/word, and some bytes that do not compress.
func settings(l lab, word string, padding int) string {
	noise := make([]byte, padding)
	_, _ = rand.Read(noise) // it never fails
	l.Write("worker.ign", ignitiontest.Config{Files: map[string]string{"/etc/word": word, "/etc/noise": base64.RawURLEncoding.EncodeToString(noise) + "."},
		Units: map[string]string{"kubelet.service": idleService}}.JSON("3.4.0"))
	return l.file(`
networks: [{name: ctlplane, cidr: %s.0/24}]
roles: [{name: worker, kind: worker, count: 3, image: %s, runtime: docker, ignition: {file: worker.ign}, rollout: {minReady: 1ms, maxUnavailable: 3}}]
`, faultsNet, image)
}

func awaitAlive(l lab, node string, count int) {
	l.T.Helper()
	l.Eventually(fmt.Sprint(node, " hears ", count), func() error {
		if said := l.trySh(node, "muster-agent members -o json"); strings.Count(said.Stdout, `"alive": true`) != count {
			return fmt.Errorf("%+v", said)
		}
		return nil
	})
}

// healthy waits until every node is ready, with these settings, and hears all. Only the first is installed.
func healthy(l lab, word string) {
	l.T.Helper()
	for _, node := range faulty {
		awaitAlive(l, node, len(faulty))
		l.Eventually(node+" answers", func() error { return l.Try("logs", node).Err() })
		l.Await(node, "is ready", func(n harness.Node) bool { return n.Phase == "ready" && n.Reason == "" && n.New == (node != faulty[0]) })
		l.Equal("/etc/word on "+node, l.sh(node, "cat /etc/word"), word)
	}
	l.Equal("new_nodes", l.Group("new_nodes"), faulty[1:])
}

// drop has nodes drop the incoming packets that match, until the returned function is called.
func drop(l lab, match string, nodes ...string) (mend func()) {
	for _, node := range nodes {
		l.sh(node, fmt.Sprintf(`nft 'add table inet fault; add chain inet fault input { type filter hook input priority -10; }; add rule inet fault input iifname != lo %s counter drop'`, match))
	}
	return func() {
		for _, node := range nodes {
			if rules := l.sh(node, "nft list table inet fault; nft delete table inet fault"); strings.Contains(rules, "packets 0 ") {
				l.T.Errorf("%s dropped nothing", node)
			}
		}
	}
}

// staysReady lets a fault last for a while.
func staysReady(l lab, node string, while time.Duration) {
	began := time.Now()
	l.Await(node, "has stayed ready", func(n harness.Node) bool {
		if n.Phase != "ready" {
			l.T.Fatalf("%s is %s: %s", node, n.Phase, n.Reason)
		}
		return time.Since(began) > while
	})
}

func longPartition(l lab) {
	mend := drop(l, "", faulty[2])
	l.AwaitPhase(faulty[2], "unreachable")
	awaitAlive(l, faulty[0], 2)
	awaitAlive(l, faulty[2], 1)
	staysReady(l, faulty[0], amnesia)
	mend()
	healthy(l, "first")
}

func packetLoss(l lab) {
	deaths := strings.Count(l.DaemonLog(), "unreachable=true")
	mend := drop(l, "numgen random mod 100 < 20", faulty...)
	l.Apply(settings(l, "lossy", 20<<10))
	l.sh(faulty[0], "docker start origin-node")
	awaitContainer(l, faulty[0], "origin-node", "running", false)
	healthy(l, "lossy")
	staysReady(l, faulty[0], silence)
	mend()
	l.Equal("nodes called unreachable", strings.Count(l.DaemonLog(), "unreachable=true"), deaths)
}

func smallMTU(l lab) {
	for _, node := range faulty {
		l.sh(node, "ip link set eth0 mtu 576; systemctl restart muster-agent")
	}
	l.Apply(settings(l, "narrow", 200<<10))
	healthy(l, "narrow")
}

func addressChanges(l lab) {
	node, first := faulty[2], l.address(faulty[2])
	for _, move := range [][2]string{{first, faultsNet + ".200"}, {faultsNet + ".200", first}} {
		l.sh(node, fmt.Sprintf("ip address del %s/24 dev eth0; ip address add %s/24 dev eth0", move[0], move[1]))
		l.Await(node, "has its new address", func(n harness.Node) bool { return n.Addresses["ctlplane"] == move[1] })
		l.Eventually("its peers know", func() error { return l.trySh(faulty[0], "muster-agent members | grep -w "+move[1]).Err() })
		healthy(l, "narrow")
		harness.Contains(l.T, l.Run("inventory", "--host", node), `"`+move[1]+`"`)
	}
}

func servicesRestart(l lab) {
	node := faulty[0]
	agent := l.runs(node, "muster-agent.service")
	l.sh(node, "systemctl restart dbus.service docker.service; systemctl daemon-reexec")
	awaitContainer(l, node, "origin-node", "stopped", false)
	l.sh(node, "docker start origin-node")
	awaitContainer(l, node, "origin-node", "running", false)
	l.sh(node, "systemctl kill --signal=KILL kubelet.service")
	l.Await(node, "has failed for its unit", func(n harness.Node) bool { return n.Phase == "failed" && strings.Contains(n.Reason, "kubelet.service") })
	l.Run("retry", node)
	healthy(l, "narrow")
	l.Equal("the agent", l.runs(node, "muster-agent.service"), agent)
}

func nodeDiskFull(l lab) {
	node := faulty[2]
	l.sh(node, `systemctl stop muster-agent; cd /var/lib; cp -a muster-agent /run/kept
		mount -t tmpfs -o size=4m,mode=700 tmpfs muster-agent; cp -a /run/kept/. muster-agent
		! cat /dev/zero >muster-agent/ballast; systemctl start muster-agent`)
	healthy(l, "narrow")
	l.Apply(settings(l, "cramped", 0), "--no-wait")
	harness.Contains(l.T, l.AwaitPhase(node, "failed").Reason, "no space left on device")
	l.Equal("the finding", l.Why(node).Finding.ID, "state-unwritable")
	l.Equal("/etc/word", l.sh(node, "cat /etc/word; rm /var/lib/muster-agent/ballast"), "narrow")
	l.AwaitPhase(node, "ready")
	l.Apply(settings(l, "cramped", 0))
	healthy(l, "cramped")
	l.sh(node, `systemctl stop muster-agent; cd /var/lib; cp -a muster-agent/. /run/kept; umount muster-agent; cp -a /run/kept/. muster-agent; systemctl start muster-agent`)
}

func coordinatorDiskFull(l lab) {
	ballast := filepath.Join(l.StateDir, "ballast")
	harness.Contains(l.T, l.TryProgram("", "dd", "if=/dev/zero", "of="+ballast, "bs=4k").Stderr, "No space left")
	l.Write("cluster.yaml", settings(l, "room", 2<<20))
	l.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"}, "no space left on device")
	healthy(l, "cramped")
	l.program("rm", ballast)
	l.Run("apply", "-f", "cluster.yaml", "--yes")
	healthy(l, "room")
}

func damagedStore(l lab) {
	l.Run("backup", "backup.tgz")
	l.Stop(syscall.SIGTERM)
	path := filepath.Join(l.StateDir, "muster.db")
	store, err := os.ReadFile(path)
	if store = bytes.ReplaceAll(store, []byte(`"generation":1`), []byte(`"generation":3`)); err == nil {
		err = os.WriteFile(path, store, 0o600)
	}
	if err != nil {
		l.T.Fatal(err)
	}
	l.Refuses([]string{"serve"}, path, "damaged", "muster restore")
	if after, err := os.ReadFile(path); err != nil || !slices.Equal(after, store) {
		l.T.Errorf("the store has changed (%v)", err)
	}
	l.Run("restore", "backup.tgz", "--replace-store")
	l.Serve()
	l.Run("apply", "-f", "cluster.yaml", "--yes")
	healthy(l, "room")
}
