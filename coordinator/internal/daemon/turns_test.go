package daemon

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/profile/openshift/live"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/pkg/client"
)

func replace(nodes ...string) client.PlanRequest { return client.PlanRequest{Replace: nodes} }
func remove(nodes ...string) client.PlanRequest  { return client.PlanRequest{Remove: nodes} }

// turns returns the log of masters that are replaced.
func turns(nodes ...string) string {
	var all []string
	for _, node := range nodes {
		all = append(all, strings.ReplaceAll("drain N, leave N, join N, delete N, create N, ready N", "N", node))
	}
	return strings.Join(all, ", ")
}

func TestAKillAtAnyStepRepeatsAndSkipsNothing(t *testing.T) {
	r := newRig(t, masters(3), workers(2))
	r.cloud.image = "second"
	r.do(r.file(masters(3), workers(1)))
	for range 40 {
		r.restart()
		r.runCloud()
		r.hearAgents()
		r.step()
		r.step()
	}
	r.expect(turns("m0", "m1", "m2")+", drain w0, delete w0, create w0, drain w1, delete w1", client.RolloutIdle)
}

func TestApplyMendsAReplacementThatTheCloudRefused(t *testing.T) {
	r := newRig(t, masters(3))
	r.cloud.refuses["create m0"] = true
	r.do(replace("m0"))
	r.expect("drain m0, leave m0, join m0, delete m0", client.RolloutStopped)
	clear(r.cloud.refuses)
	r.do(r.file(masters(3)))
	r.expect("create m0, ready m0", client.RolloutIdle)
}

func TestAMasterThatFailedAtFirstJoinsLater(t *testing.T) {
	r := newRig(t, workers(1))
	r.cloud.refuses["create m2"] = true
	r.do(r.file(masters(3), workers(1)))
	r.run()
	clear(r.cloud.refuses)
	r.do(r.file(masters(3), workers(1)))
	r.expect("join m2, create m2, ready m2", client.RolloutIdle)
}

func TestAMasterLeavesHoweverItGoes(t *testing.T) {
	t.Run("its server was deleted by hand", func(t *testing.T) {
		r := newRig(t, masters(3))
		r.lose("m1")
		r.do(remove("m1"))
		r.expect("leave m1", client.RolloutIdle)
		if nodes := r.status().Nodes; len(nodes) != 2 || len(r.cloud.volumes) != 2 {
			t.Errorf("left are %+v and %v", nodes, r.cloud.volumes)
		}
	})
	t.Run("it joined and got no server", func(t *testing.T) {
		r := newRig(t, masters(3))
		r.cloud.refuses["create m3"] = true
		r.do(r.file(masters(4)))
		r.expect("join m3", client.RolloutStopped)
		r.do(r.file(masters(3)))
		r.expect("leave m3", client.RolloutIdle)
	})
	t.Run("its replacement never called", func(t *testing.T) {
		r := newRig(t, masters(3))
		r.trouble["mute m1"] = true
		r.do(replace("m1"))
		r.expect("drain m1, leave m1, join m1, delete m1, create m1", client.RolloutRunning)
		r.do(remove("m1"))
		r.expect("leave m1, delete m1", client.RolloutIdle)
	})
	t.Run("it was to be replaced, and had joined again", func(t *testing.T) {
		r := newRig(t, masters(3))
		r.cloud.refuses["delete m1"] = true
		r.do(replace("m1"))
		r.expect("drain m1, leave m1, join m1", client.RolloutStopped)
		clear(r.cloud.refuses)
		r.do(remove("m1"))
		r.expect("leave m1, delete m1", client.RolloutIdle)
	})
	t.Run("without hooks, the operator has to say so", func(t *testing.T) {
		r := newRig(t, role("master", 3, "kind: master"))
		r.lose("m1")
		r.refuses(remove("m1"), "--skip-membership")
	})
}

func TestAMasterThatLeftAndIsWantedAgainJoins(t *testing.T) {
	r := newRig(t, masters(3))
	r.cloud.refuses["delete m2"] = true
	r.do(r.file(masters(2)))
	r.expect("drain m2, leave m2", client.RolloutStopped)
	clear(r.cloud.refuses)
	r.do(r.file(masters(3)))
	r.expect("leave m2, join m2, delete m2, create m2, ready m2", client.RolloutIdle)
}

func TestAMasterReplacedTwiceLeavesTwice(t *testing.T) {
	r := newRig(t, masters(3))
	r.do(replace("m1"))
	for r.status().Nodes[1].Generation == 1 {
		r.step()
	}
	r.do(replace("m1"))
	r.expect("drain m1, leave m1, join m1, delete m1, create m1, "+turns("m1"), client.RolloutIdle)
}

func TestAMasterThatFailedItsReadyHookGoesFirst(t *testing.T) {
	r := newRig(t, masters(3))
	r.trouble["ready m1"] = true
	r.do(replace("m1"))
	r.expect(turns("m1"), client.RolloutStopped)
	clear(r.trouble)
	r.cloud.image = "mended"
	r.do(r.file(masters(3)))
	r.expect(turns("m1", "m0", "m2"), client.RolloutIdle)
}

func TestAQuorumLostDuringTheDrainKeepsTheMaster(t *testing.T) {
	r := newRig(t, masters(3))
	r.trouble["hang drain m0"] = true
	r.do(replace("m0"))
	r.expect("", client.RolloutRunning)
	r.trouble = map[string]bool{"dead m1": true}
	r.expect("", client.RolloutWaiting)
	clear(r.trouble)
	r.expect(turns("m0"), client.RolloutIdle)
}

func TestMastersAreRemovedSinglyEvenWithoutHooks(t *testing.T) {
	r := newRig(t, role("master", 3, "kind: master"))
	r.trouble["dead m0"] = true
	r.run()
	r.do(client.PlanRequest{Remove: []string{"m2"}, SkipMembership: true})
	r.expect("", client.RolloutWaiting)
}

func TestNewMastersTakeOverOneByOne(t *testing.T) {
	r := newRig(t, masters(3))
	r.refuses(r.file(masters(0), workers(1)), "another master")
	etcd0 := func(node string) {
		t.Helper()
		table := state.Read(r.State, live.Names)
		if hosts := fmt.Sprintln(table.Hosts); strings.Count(hosts, "etcd-0.c") != 1 || table.Hosts[0].Address != r.cloud.ports[node] {
			t.Errorf("etcd-0 should be %s, at %s: %s", node, r.cloud.ports[node], hosts)
		}
	}
	r.do(r.file(masters(3, "skipIndexes: [0, 1, 2]")))
	etcd0("m0")
	r.expect("drain m0, leave m0, delete m0, join m3, create m3, ready m3, drain m1, leave m1, delete m1, join m4, create m4, ready m4, "+
		"drain m2, leave m2, delete m2, join m5, create m5, ready m5", client.RolloutIdle)
	etcd0("m3")
}

func TestAMasterKeepsItsNameUntilItHasGone(t *testing.T) {
	r := newRig(t, masters(3))
	named := func() bool {
		table := state.Read(r.State, live.Names)
		return strings.Contains(fmt.Sprint(table.Hosts), "etcd-2")
	}
	if r.do(r.file(masters(1))); !named() {
		t.Error("a member that waits its turn has lost its name")
	}
	if r.expect("drain m1, leave m1, delete m1, drain m2, leave m2, delete m2", client.RolloutIdle); named() {
		t.Error("a member that has gone keeps its name")
	}
}

func TestMastersDoNotLoseTheirVolumesAtOnce(t *testing.T) {
	r := newRig(t, masters(3))
	r.cloud.storage = "smaller"
	r.refuses(r.file(masters(3)), "volume m0")
	r.cloud.image = "second"
	r.do(r.file(masters(3)))
	r.expect(turns("m0", "m1", "m2"), client.RolloutIdle)
}

func TestAWaiverCoversOnlyWhatTheCommandNames(t *testing.T) {
	r := newRig(t, masters(3), workers(2))
	r.do(replace("m0", "w0"))
	r.do(client.PlanRequest{Replace: []string{"w1"}, SkipDrain: true, SkipMembership: true})
	r.expect(turns("m0")+", drain w0, delete w0, create w0, delete w1, create w1", client.RolloutIdle)
}

func TestARemovalWhoseDrainFailsCanSkipIt(t *testing.T) {
	r := newRig(t, workers(3))
	r.trouble["drain w0"] = true
	r.do(remove("w0", "w1"))
	r.expect("drain w0", client.RolloutStopped)
	r.do(client.PlanRequest{Remove: []string{"w0"}, SkipDrain: true})
	r.expect("delete w0, drain w1, delete w1", client.RolloutIdle)
}

func TestARoleStaysUntilItsNodesHaveDrained(t *testing.T) {
	r := newRig(t, masters(1), workers(2))
	r.do(r.file(masters(1), workers(0)))
	r.refuses(r.file(masters(1)), "until its nodes have gone")
	r.expect("drain w0, delete w0, drain w1, delete w1", client.RolloutIdle)
	r.do(r.file(masters(1)))
}

func TestANodeThatNeverWasReadyIsReplacedAfterASlowAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, workers(1))
		r.trouble["mute w1"] = true
		r.do(r.file(workers(2)))
		r.run()
		p := r.plan(replace("w1"))
		time.Sleep(time.Minute)
		must(t, r.approve(p))
		r.expect("delete w1, create w1", client.RolloutIdle)
	})
}

func TestAnOlderPlanCallsNothingOff(t *testing.T) {
	r := newRig(t, workers(2))
	older := r.plan(replace("w0"))
	r.do(replace("w1"))
	if err := r.approve(older); err == nil || !strings.Contains(err.Error(), "run the command again") {
		t.Errorf("got %v", err)
	}
	r.expect("drain w1, delete w1, create w1", client.RolloutIdle)
}

func TestAPlanThatTheRolloutOvertookSkipsNoHook(t *testing.T) {
	r := newRig(t, masters(3))
	r.trouble["hang ready m0"] = true
	r.cloud.image = "second"
	r.do(r.file(masters(3)))
	again := r.plan(r.file(masters(3)))
	r.expect("drain m0, leave m0, join m0, delete m0, create m0", client.RolloutRunning)
	must(t, r.approve(again))
	clear(r.trouble)
	r.expect("ready m0, "+turns("m1", "m2"), client.RolloutIdle)
}

func TestAnApprovalIsWholeAfterAKill(t *testing.T) {
	r := newRig(t, workers(1))
	r.trouble["drain w0"] = true
	r.do(replace("w0"))
	r.expect("drain w0", client.RolloutStopped)
	_, err := r.Planner.Approve(r.plan(r.file(workers(1))).ID, client.Approval{}, "test")
	must(t, err)
	r.restart()
	r.expect("", client.RolloutIdle)
}

func TestTheTimeThatTheDaemonWasDownDoesNotCount(t *testing.T) {
	brief := func(rest string) string { return strings.Replace(workers(2, rest), "1ns", "1ns, timeout: 1s", 1) }
	r := newRig(t, brief(""))
	r.do(r.file(brief("extraConfig: {a: 1}")))
	r.step()
	time.Sleep(1100 * time.Millisecond)
	r.restart()
	r.step()
	r.expect("assign w0, assign w1", client.RolloutIdle)
}

func TestWorkersWaitForMastersThatHaveYetToBeHeard(t *testing.T) {
	const changed = "extraConfig: {a: 1}"
	r := newRig(t, masters(1), workers(1))
	r.do(r.file(masters(1, changed), workers(1, changed)))
	r.restart()
	r.agent("w0", r.cloud.servers["w0"])
	r.step()
	r.expect("assign m0, assign w0", client.RolloutIdle)
}

func TestANodeKeepsItsSettingsUntilItsTurn(t *testing.T) {
	const changed = "extraConfig: {a: 1}"
	check := func(r *rig, log string) {
		r.t.Helper()
		r.expect("", client.RolloutPaused)
		r.restart()
		r.expect("", client.RolloutPaused)
		must(r.t, r.pause(false))
		r.expect(log, client.RolloutIdle)
	}
	t.Run("when its removal is called off", func(t *testing.T) {
		r := newRig(t, workers(2))
		must(t, r.pause(true))
		r.do(r.file(workers(0, changed)))
		r.do(r.file(workers(2, changed)))
		check(r, "assign w0, assign w1")
	})
	t.Run("when its role is renamed", func(t *testing.T) {
		r := newRig(t, role("master", 3, "kind: master"))
		must(t, r.pause(true))
		r.do(r.file(role("main", 3, "kind: master, "+changed)))
		check(r, "assign m0, assign m1, assign m2")
	})
}

func TestADrainThatIsCalledOffIsUndoneAfterARestart(t *testing.T) {
	pool := func(count int) string { return role("worker", count, "kind: worker, hooks: {drain: x, undrain: x}, ") }
	for name, resize := range map[string]func(*rig, int) client.PlanRequest{
		"by a file": func(r *rig, count int) client.PlanRequest { return r.file(pool(count)) },
		"by scale": func(_ *rig, count int) client.PlanRequest {
			return client.PlanRequest{Scale: &client.Scale{Role: "worker", Count: count}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, pool(3))
			r.trouble["hang drain w1"] = true
			r.do(resize(r, 1))
			r.expect("", client.RolloutRunning)
			r.do(resize(r, 3))
			r.restart()
			r.expect("undrain w1", client.RolloutIdle)
		})
	}
}

func TestDestroyEndsATurn(t *testing.T) {
	r := newRig(t, masters(3))
	r.trouble["hang join m0"] = true
	r.do(replace("m0", "m1"))
	r.expect("drain m0, leave m0", client.RolloutRunning)
	r.do(client.PlanRequest{Destroy: true})
	r.run()
	if status := r.status(); len(status.Nodes)+len(r.cloud.servers)+len(r.cloud.volumes) > 0 || status.Rollout.State != client.RolloutIdle {
		t.Errorf("left are %+v", status)
	}
}
