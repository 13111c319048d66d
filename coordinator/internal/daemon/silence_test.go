package daemon

import (
	"strings"
	"testing"
	"time"
)

// silentFrom is long after a simulated cluster has come up, and silentFor outlasts every wait before a repair.
const silentFrom, silentFor = time.Minute, 3 * time.Minute

// duringFaults simulates a cluster that meets these faults alone, and returns its story until they stop, with each change of a node's phase.
// meddle is called at each agent's turn.
func duringFaults(t *testing.T, file clusterFile, meddle func(*agentModel), faults ...event) string {
	hush(t)
	phases := map[string]string{}
	p := plant{agent: func(a *agentModel) {
		meddle(a)
		for _, n := range a.w.process.status().Nodes {
			if n.Phase != phases[n.Name] {
				phases[n.Name] = n.Phase
				a.w.note("%s is %s", n.Name, n.Phase)
			}
		}
	}}
	w := simulate(t, script{seed: 1, file: file, life: faults}, p)
	for promise, how := range w.broken {
		t.Errorf("it breaks %q: %s", promise, how)
	}
	story, _, _ := strings.Cut(w.story(), "the faults stop")
	return story
}

func expectNoRepair(t *testing.T, story, reason string) {
	t.Helper()
	acted := strings.Contains(story, "repair reboots") || strings.Contains(story, "repair will") || strings.Contains(story, "#2 boots")
	if acted || !strings.Contains(story, "repair holds back: "+reason) {
		t.Errorf("want repair to hold back because %s:\n%s", reason, story)
	}
}

func TestRepairLeavesHalfAClusterAlone(t *testing.T) {
	story := duringFaults(t, clusterFile{masters: 1, workers: 3, repair: true}, func(*agentModel) {},
		event{silentFrom, isolate, silentFor, 2}, event{silentFrom, isolate, silentFor, 3})
	expectNoRepair(t, story, "only 2 of 4 nodes reach the coordinator")
}

func TestRepairDoesNothingWhenTheCoordinatorIsCutOff(t *testing.T) {
	// The cloud confirms that one node is down, for as long as the cut lasts.
	stopsOne := func(a *agentModel) {
		if a.id.Node != "w2" || a.gone || a.cut.IsZero() {
			return
		}
		status := "ACTIVE"
		if time.Now().Before(a.cut) {
			a.off, status = a.cut, "SHUTOFF"
		}
		a.w.cloud.Set(a.serverID, "status", status)
	}
	story := duringFaults(t, clusterFile{masters: 1, workers: 3, repair: true}, stopsOne, event{silentFrom, cutUplinks, silentFor, 0})
	expectNoRepair(t, story, "only 0 of 4 nodes reach the coordinator")
	for _, node := range []string{"m0", "w0", "w1", "w2"} {
		expectUnreachable(t, story, node)
	}
}

func TestTheOnlyNodeIsFoundUnreachableWithoutAWitness(t *testing.T) {
	expectUnreachable(t, duringFaults(t, clusterFile{masters: 1}, func(*agentModel) {}, event{silentFrom, reboot, silentFor, 0}), "m0")
}

func expectUnreachable(t *testing.T, story, node string) {
	t.Helper()
	if !strings.Contains(story, node+" is unreachable") {
		t.Errorf("%s was never called unreachable:\n%s", node, story)
	}
}
