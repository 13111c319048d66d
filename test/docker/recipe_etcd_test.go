//go:build real

package docker

import (
	"fmt"
	"slices"
	"strings"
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
	whileWriting := func(l lab, members int, change ...string) (ids []string) {
		l.T.Helper()
		stopWriting := keepWriting(l.T.Context(), fmt.Sprintf("w%d-", len(acknowledged)), addresses, writePause)
		defer stopWriting()
		l.Run(append(change, "--yes", "--timeout", "15m")...)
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
	runs := func(l lab) (all []string) {
		for _, node := range founders {
			all = append(all, l.runs(node, "etcd.service"))
		}
		return all
	}

	var five []string
	l.stage("it grows, and restarts no member", func(l lab) {
		before := runs(l)
		five = whileWriting(l, 5, "scale", "etcd", "5")
		l.Equal("the members' runs", runs(l), before)
	})
	l.stage("every node is replaced", func(l lab) {
		ids := whileWriting(l, 5, append([]string{"replace"}, l.names()...)...)
		if slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(five, id) }) {
			l.T.Errorf("the members were %v, and are %v", five, ids)
		}
	})
	l.stage("it shrinks, and restarts no member", func(l lab) {
		before := runs(l)
		whileWriting(l, 3, "scale", "etcd", "3")
		l.Equal("the members' runs", runs(l), before)
	})
	l.Equal("the runs of setup.first", strings.Count(l.Run("events"), "runs setup.first"), 1)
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
