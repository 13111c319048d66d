//go:build real

package docker

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

//go:embed testdata/etcd_rolling.sh
var etcdRolling string

const etcdUnit = "etcd-member.service"

// rollingFile has the membership hooks of docs/change-a-running-cluster.md.
func rollingFile(l lab, masterImage string) string {
	return l.file(`
networks: [{name: ctlplane, cidr: 10.213.100.0/24}]
roles:
  - name: master
    kind: master
    count: 3
    image: %s
    ignition: {file: master.ign, drift: restore}
    rollout: {minReady: 2s}
    hooks:
      drain: echo "draining $(hostname)"
      leave: |
        set -e
        members=$(etcdctl member list)
        id=$(echo "$members" | awk -F', ' -v peer="//etcd-$MUSTER_ETCD_INDEX." 'index($4, peer) {print $1}')
        [ -z "$id" ] || until etcdctl member remove "$id"; do sleep 1; done
      join: |
        peer=http://etcd-$MUSTER_ETCD_INDEX.roll.example.test:2380
        until etcdctl member list | grep -F "$peer"; do etcdctl member add "etcd-$MUSTER_ETCD_INDEX" --peer-urls "$peer" || sleep 1; done
      ready: until etcdctl endpoint health --cluster; do sleep 1; done
  - {name: worker, kind: worker, count: 3, image: %s, ignition: {file: worker.ign}, rollout: {minReady: 2s}, hooks: {drain: "! cat /run/busy"}}
`, masterImage, image)
}

// writeMasterConfig writes a config whose etcd restarts when the edition changes.
func writeMasterConfig(l lab, edition string) {
	unit := ignitiontest.Service("Type=notify", "User=etcd", "TimeoutStartSec=5min", "Environment=EDITION="+edition,
		"ExecStart=/bin/sh /opt/etcd.sh")
	l.Write("master.ign", ignitiontest.Config{
		Files: map[string]string{"/opt/etcd.sh": etcdRolling},
		Units: map[string]string{etcdUnit: unit},
	}.JSON("3.2.0"))
}

func TestRealRollouts(t *testing.T) {
	queue.JoinFirst(t)
	l := start(t, "roll")
	writeMasterConfig(l, "first")
	l.Write("worker.ign", ignitiontest.Config{Units: map[string]string{"kubelet.service": idleService}}.JSON("3.2.0"))
	l.Apply(rollingFile(l, image))
	l.stage("a config whose unit fails stops after one batch", failingUnitStopsTheRollout)
	l.stage("no other master restarts while one has its etcd stopped", stoppedMemberHoldsTheRollout)
	l.stage("the same drift on every master restarts one etcd at a time", driftIsRestoredInTurns)
	l.stage("a failing drain hook keeps its node", failingDrainKeepsTheNode)
	l.stage("etcd loses no write while its masters are replaced", etcdOutlivesItsMasters)
}

func failingUnitStopsTheRollout(l lab) {
	others := func() string {
		return l.runs(l.node("worker-1"), "kubelet.service") + l.runs(l.node("worker-2"), "kubelet.service")
	}
	before := others()
	broken := ignitiontest.Service("ExecStart=/bin/sh -c 'echo no such flag; exit 2'")
	l.Write("worker.ign", ignitiontest.Config{Units: map[string]string{"kubelet.service": broken}}.JSON("3.2.0"))
	l.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"},
		"the rollout stopped at roll-worker-0, with 2 more nodes to go: unit kubelet.service is failed", "no such flag")
	harness.Contains(l.T, l.Run("logs", l.node("worker-0"), "kubelet"), "no such flag")
	harness.Contains(l.T, l.Run("logs", l.node("worker-0")), "uplink open")

	l.Write("worker.ign", ignitiontest.Config{Units: map[string]string{"kubelet.service": idleService}}.JSON("3.2.0"))
	harness.Contains(l.T, l.Apply(rollingFile(l, image)), "6 nodes ready")
	l.checkActive(l.node("worker-0"), "kubelet.service")
	l.Equal("the other workers' runs", others(), before)
}

func failingDrainKeepsTheNode(l lab) {
	node := l.node("worker-1")
	l.sh(node, "echo a pod will not move >/run/busy")
	l.Refuses([]string{"remove", node, "--yes"}, "its drain hook failed on "+node+": exit status 1", "a pod will not move")
	l.sh(node, "rm /run/busy")
	l.checkRemoves([]string{node}, func() {
		l.Run("rollout", "resume")
		l.Run("wait", "--for", "gone", node)
	})
}

// etcdCall uses etcd's JSON gateway, in which keys are base64.
func etcdCall(address, path string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).
		Post("http://"+address+":2379/v3/kv/"+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s (%w)", response.Status, body, err)
	}
	return json.Unmarshal(body, reply)
}

// keepWriting writes keys with a prefix to each address in turn. The function that it returns ends that, and gives the
// keys whose writes were acknowledged and the errors of the others.
func keepWriting(ctx context.Context, prefix string, addresses []string, pause time.Duration) func() ([]string, []error) {
	ctx, stop := context.WithCancel(ctx)
	var acknowledged []string
	var refusals []error
	var writing sync.WaitGroup
	writing.Go(func() {
		for i, tick := 0, time.Tick(pause); ctx.Err() == nil; i++ {
			key := fmt.Sprintf("%s%07d", prefix, i)
			if err := etcdCall(addresses[i%len(addresses)], "put", map[string][]byte{"key": []byte(key)}, &struct{}{}); err != nil {
				refusals = append(refusals, err)
			} else {
				acknowledged = append(acknowledged, key)
			}
			<-tick
		}
	})
	return func() ([]string, []error) {
		stop()
		writing.Wait()
		return acknowledged, refusals
	}
}

func stoppedMemberHoldsTheRollout(l lab) {
	first, stopped, last := l.node("master-0"), l.node("master-1"), l.node("master-2")
	others := func() []string { return []string{l.runs(first, etcdUnit), l.runs(last, etcdUnit)} }
	before, addresses := others(), []string{l.address(first), l.address(last)}
	l.sh(stopped, "systemctl stop "+etcdUnit)
	const cause = "unit " + etcdUnit + " is inactive (dead): it was stopped"
	l.Equal("the reason", l.AwaitPhase(stopped, "failed").Reason, cause)
	l.Eventually("the others have a leader", func() error {
		return etcdCall(addresses[0], "put", map[string][]byte{"key": []byte("led")}, &struct{}{})
	})
	stopWriting := keepWriting(l.T.Context(), "s", addresses, 20*time.Millisecond)

	writeMasterConfig(l, "second")
	says := []string{"too few of the other masters are ready to keep a quorum", stopped + ": " + cause, "muster retry " + stopped}
	l.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"}, says...)
	harness.Contains(l.T, l.Try("rollout", "status").Stdout, says...)
	harness.Contains(l.T, l.Run("why", stopped), cause, "muster retry "+stopped)
	harness.Contains(l.T, l.Refuses([]string{"doctor"}, "1 check failed").Stdout, stopped+" is failed: "+cause)
	l.Refuses([]string{"wait", "--timeout", "1s"}, cause)
	l.Equal("the other members' runs", others(), before)
	l.Equal("the stopped member", l.sh(stopped, "systemctl show --value -p ActiveState "+etcdUnit), "inactive")
	if acknowledged, refusals := stopWriting(); len(acknowledged) == 0 || len(refusals) > 0 {
		l.T.Errorf("%d writes were acknowledged, and these failed: %v", len(acknowledged), refusals)
	}

	l.Run("retry", stopped)
	const edition = "grep -qa EDITION=second /proc/$(systemctl show --value -p MainPID " + etcdUnit + ")/environ"
	for _, node := range []string{stopped, first, last} {
		l.Eventually(node+" runs the new config", func() error { return l.trySh(node, edition).Err() })
		l.Run("wait", node)
	}
}

func driftIsRestoredInTurns(l lab) {
	masters := []string{l.node("master-0"), l.node("master-1"), l.node("master-2")}
	for _, node := range masters {
		l.sh(node, "echo '# edited' >>/opt/etcd.sh")
	}
	for _, node := range masters {
		l.Eventually(node+" is restored", func() error { return l.trySh(node, "! grep -q edited /opt/etcd.sh").Err() })
	}
	l.Eventually("nothing is wrong", func() error {
		if status := l.Try("rollout", "status").Stdout; !strings.HasPrefix(status, "idle") {
			return fmt.Errorf("the rollout is %s", status)
		}
		return l.Try("plan", "-f", "cluster.yaml", "--detailed-exitcode").Err()
	})
	var outages [][2]uint64 // containers share the monotonic clock
	for _, node := range masters {
		var outage [2]uint64
		times := l.sh(node, "for when in Exit Enter; do systemctl show --value -p Active${when}TimestampMonotonic "+etcdUnit+"; done")
		if _, err := fmt.Sscan(times, &outage[0], &outage[1]); err != nil || outage[0] == 0 || outage[1] < outage[0] {
			l.T.Fatalf("%s has not restarted its etcd: %q, %v", node, times, err)
		}
		for _, other := range outages {
			if outage[0] < other[1] && other[0] < outage[1] {
				l.T.Errorf("the etcd of %s was down for %v, and another for %v", node, outage, other)
			}
		}
		outages = append(outages, outage)
	}
	l.Equal("the turns", strings.Count(l.Run("events"), "drift: restoring restarts or stops a running unit") >= len(masters), true)
}

func etcdOutlivesItsMasters(l lab) {
	first := l.node("master-0")
	memberIDs := func() []string { return sortedWords(l.sh(first, "etcdctl member list | cut -d, -f1")) }
	l.sh(first, "ETCDCTL_API=2 etcdctl set formed yes")
	before, oldIDs := l.Nodes()[:3], memberIDs()
	var addresses []string
	for _, n := range before {
		addresses = append(addresses, n.Addresses["ctlplane"])
	}
	stopWriting := keepWriting(l.T.Context(), "w", addresses, 20*time.Millisecond)

	// The same image under another name is a new image to muster.
	l.Apply(strings.Replace(rollingFile(l, image+":latest"), "name: worker, kind: worker, count: 3", "name: worker, kind: worker, count: 2, skipIndexes: 1", 1), "--allow-delete")
	acknowledged, _ := stopWriting()

	for i, n := range l.Nodes()[:3] {
		if n.ServerID == before[i].ServerID || n.Addresses["ctlplane"] != addresses[i] {
			l.T.Errorf("%s was %+v, and is %+v", n.Name, before[i], n)
		}
		var reply struct{ KVs []struct{ Key []byte } }
		if err := etcdCall(addresses[i], "range", map[string][]byte{"key": []byte("w"), "range_end": []byte("x")}, &reply); err != nil {
			l.T.Fatal(err)
		}
		held := map[string]bool{}
		for _, kv := range reply.KVs {
			held[string(kv.Key)] = true
		}
		if lost := slices.DeleteFunc(slices.Clone(acknowledged), func(key string) bool { return held[key] }); len(lost) > 0 || len(acknowledged) < 30 {
			l.T.Errorf("%s lacks %d of %d acknowledged writes", n.Name, len(lost), len(acknowledged))
		}
	}
	if ids := memberIDs(); len(ids) != 3 || slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(oldIDs, id) }) {
		l.T.Errorf("etcd's members were %v, and are %v", oldIDs, ids)
	}
	harness.Contains(l.T, l.Run("events", "--node", first), "draining "+first, "its leave hook ran on roll-master-1", "its join hook ran", "its ready hook ran")
	l.T.Logf("%d writes were acknowledged", len(acknowledged))
}
