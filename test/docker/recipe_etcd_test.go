//go:build real

package docker

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Every member pays for each write, so a busier client would cost more than the nodes' boots do.
const writePause = 150 * time.Millisecond

func TestRealEtcdRecipe(t *testing.T) {
	queue.Join(t)
	l := start(t, "kv")
	l.Apply(l.recipe("etcd", "10.213.53.0/24"))
	founders := l.names()
	founded, _ := checkEtcdMembers(l, 3)
	var addresses []string
	for _, node := range founders {
		addresses = append(addresses, l.address(node))
	}

	// whileWriting makes a change, and checks that each member then has every write that has been acknowledged so far.
	var acknowledged []string
	whileWriting := func(l lab, members int, change func()) (ids []string) {
		l.T.Helper()
		stopWriting := keepWriting(l.T.Context(), fmt.Sprintf("w%d-", len(acknowledged)), addresses, writePause)
		defer stopWriting()
		change()
		written, refusals := stopWriting()
		l.T.Logf("%d writes were acknowledged, and %d failed", len(written), len(refusals))
		if len(written) == 0 {
			l.T.Fatalf("no write was acknowledged: %v", refusals)
		}
		acknowledged = append(acknowledged, written...)
		cluster, ids := checkEtcdMembers(l, members)
		l.Equal("the cluster's id", cluster, founded)
		checkEtcdHolds(l, acknowledged)
		return ids
	}
	command := func(args ...string) func() {
		return func() { l.Run(append(args, "--yes", "--timeout", "15m")...) }
	}
	runs := func(l lab) (all []string) {
		for _, node := range founders {
			all = append(all, l.runs(node, "etcd.service"))
		}
		return all
	}

	var five []string
	l.stage("it grows, and restarts no member", func(l lab) {
		before := runs(l)
		five = whileWriting(l, 5, command("scale", "etcd", "5"))
		l.Equal("the members' runs", runs(l), before)
	})
	l.stage("every node is replaced", func(l lab) {
		ids := whileWriting(l, 5, command("replace", "--role", "etcd"))
		if slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(five, id) }) {
			l.T.Errorf("the members were %v, and are %v", five, ids)
		}
		five = ids
	})
	l.stage("it shrinks, and restarts no member", func(l lab) {
		before := runs(l)
		whileWriting(l, 3, command("scale", "etcd", "3"))
		l.Equal("the members' runs", runs(l), before)
	})
	l.stage("it is patched and rebooted, and the daemon is killed half way", func(l lab) {
		members := whileWriting(l, 3, func() { patchThroughAKill(l) })
		if slices.ContainsFunc(members, func(id string) bool { return !slices.Contains(five, id) }) {
			l.T.Errorf("the members were %v, and are %v", five, members)
		}
	})
	l.Equal("the runs of setup.first", strings.Count(l.Run("events"), "runs setup.first"), 1)
}

// patchThroughAKill kills the daemon while the second of three members runs the command, which waits there for the test's word.
func patchThroughAKill(l lab) {
	before := l.Nodes()
	second := before[1].Name
	l.sh(second, "touch /var/hold")
	reboot := l.Begin("reboot", "--yes", "--if-needed", "--timeout", "15m", "--run",
		"echo begun >>/var/patched; while [ -e /var/hold ]; do sleep 0.1; done; echo ended >>/var/patched; touch /run/reboot-required")
	l.Eventually("the second member is being patched", func() error { return l.trySh(second, "test -e /var/patched").Err() })
	l.Stop(syscall.SIGKILL)
	l.Serve()
	l.sh(second, "rm /var/hold")
	l.Output("muster reboot", reboot.Wait())
	for _, was := range before {
		l.Equal("the runs on "+was.Name, l.sh(was.Name, "cat /var/patched; ls /run/reboot-required 2>/dev/null || true"), "begun\nended")
		if now := l.Node(was.Name); now.BootID == was.BootID || now.ServerID != was.ServerID {
			l.T.Errorf("the node was %+v, and is %+v", was, now)
		}
	}
	l.Equal("the reboots", strings.Count(l.Run("events"), "has rebooted"), len(before))
}

// checkEtcdMembers checks that the nodes are etcd's members, each with a vote, and that the output names them. It returns the ids of
// the cluster and the members. Each founding draws a token of its own, so a second one would give another cluster id.
func checkEtcdMembers(l lab, count int) (cluster string, ids []string) {
	l.T.Helper()
	nodes := l.Nodes()
	l.Equal("the number of nodes", len(nodes), count)
	var want, got, endpoints, clusters []string
	for _, n := range nodes {
		address := n.Addresses["ctlplane"]
		want = append(want, fmt.Sprintf("started, %s, http://%s:2380, http://%[2]s:2379, false", n.Name, address))
		endpoints = append(endpoints, "http://"+address+":2379")
		clusters = append(clusters, readEtcd(l, address).Header.ClusterID)
	}
	for line := range strings.SplitSeq(l.sh(nodes[0].Name, "etcdctl member list"), "\n") {
		id, member, _ := strings.Cut(line, ", ")
		ids = append(ids, id)
		got = append(got, member)
	}
	slices.Sort(got)
	l.Equal("etcd's members", got, want)
	l.Equal("the output", strings.TrimSpace(l.Run("output", "endpoints")), strings.Join(endpoints, ","))
	if clusters[0] == "" || len(slices.Compact(slices.Clone(clusters))) != 1 {
		l.T.Errorf("the members are of the clusters %q", clusters)
	}
	return clusters[0], ids
}

// etcdContents is a member's answer to a read of the test's keys.
type etcdContents struct {
	Header struct {
		ClusterID string `json:"cluster_id"`
	}
	KVs []struct{ Key []byte }
}

// readEtcd tries again, as a read fails while a leader is elected.
func readEtcd(l lab, address string) (contents etcdContents) {
	l.T.Helper()
	l.Eventually(address+" answers", func() error {
		return etcdCall(address, "range", map[string][]byte{"key": []byte("w"), "range_end": []byte("x")}, &contents)
	})
	return contents
}

func checkEtcdHolds(l lab, keys []string) {
	l.T.Helper()
	for _, n := range l.Nodes() {
		held := map[string]bool{}
		for _, kv := range readEtcd(l, n.Addresses["ctlplane"]).KVs {
			held[string(kv.Key)] = true
		}
		lost := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return held[key] })
		if len(lost) > 0 {
			l.T.Errorf("%s lacks %d of %d acknowledged writes, such as %s", n.Name, len(lost), len(keys), lost[0])
		}
	}
}
