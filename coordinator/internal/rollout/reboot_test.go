package rollout

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/pkg/client"
)

func rebooted(n *Node) { n.Boot, n.Request = "first", &Request{Operation: OpReboot} }

func patched(n *Node) {
	rebooted(n)
	n.Request.Run = hook
}

func resized(n *Node) { n.Order = &Order{Action: ResizeServer} }

func undrains(n *Node) { n.Role.Hooks = cluster.Hooks{Drain: hook, Undrain: hook} }

func TestARebootGoesInBatchesAndOneMemberAtATime(t *testing.T) {
	newWorld(2, 3, "2").all(rebooted).expect(t, Up, "drain m0 on m0, reboot m0, ready m0 on m0, drain m1 on m1, reboot m1, ready m1 on m1, "+
		"drain w0 on w0, drain w1 on w1, reboot w0, reboot w1, drain w2 on w2, reboot w2", client.RolloutIdle)
}

func TestTheCommandRunsBetweenTheDrainAndTheReboot(t *testing.T) {
	newWorld(0, 1, "1").all(undrains).all(patched).expect(t, Up, "drain w0 on w0, run w0 on w0, reboot w0, undrain w0 on w0", client.RolloutIdle)
}

func TestANodeThatFailsAfterItsRebootStopsTheRollout(t *testing.T) {
	newWorld(0, 2, "1").all(rebooted).expect(t, Failed, "drain w0 on w0, reboot w0", client.RolloutStopped)
}

func TestOnlyANewBootProvesAReboot(t *testing.T) {
	w := newWorld(0, 2, "1").all(rebooted)
	w.ignoresReboots = true
	w.node("w0").Role.Rollout.Timeout = setting.Duration(time.Minute)
	w.run(Up)
	if !strings.Contains(w.status.Message, "stopped at w0") || !strings.Contains(w.status.Message, "has not come back from its reboot") {
		t.Errorf("the rollout is %+v", w.status)
	}
}

func TestNewSettingsComeBeforeAReboot(t *testing.T) {
	newWorld(0, 1, "1").all(rebooted).all(behind).expect(t, Up, "release w0, drain w0 on w0, reboot w0", client.RolloutIdle)
}

func TestAMemberRestartsOnlyIfItsQuorumCanSpareIt(t *testing.T) {
	for _, ask := range []func(*Node){rebooted, resized, func(n *Node) { n.Request = &Request{Operation: OpStop} }} {
		w := newWorld(3, 0, "1")
		ask(w.node("m0"))
		w.node("m1").Health = Unreachable
		w.expect(t, Up, "", client.RolloutWaiting)
	}
}

func TestAResizeIsConfirmedOnlyOnAHealthyNode(t *testing.T) {
	newWorld(0, 2, "1").all(undrains).all(resized).expect(t, Up,
		"drain w0 on w0, resize w0, confirm w0, undrain w0 on w0, drain w1 on w1, resize w1, confirm w1, undrain w1 on w1", client.RolloutIdle)

	w := newWorld(0, 2, "1").all(resized)
	w.expect(t, Failed, "drain w0 on w0, resize w0, revert w0", client.RolloutStopped)
	if !strings.Contains(w.status.Message, "its resize was reverted") || !strings.Contains(w.status.Message, "unit x is failed") {
		t.Errorf("the rollout says %q", w.status.Message)
	}
}

func TestAStoppedNodeTakesItsChangesOnceItIsStarted(t *testing.T) {
	w := newWorld(0, 2, "1").all(undrains)
	w.node("w0").Request = &Request{Operation: OpStop}
	w.expect(t, Up, "drain w0 on w0, power-off w0", client.RolloutIdle)
	w.all(behind).expect(t, Up, "release w1", client.RolloutIdle)

	n := w.node("w0")
	n.Off, n.Turn = false, n.Turn.Starting(w.now)
	w.expect(t, Up, "power-on w0, undrain w0 on w0, release w0", client.RolloutIdle)
}

func TestAStopWaitsForAMajorityWhateverTheQuorumsSize(t *testing.T) {
	w := newWorld(2, 0, "1")
	w.node("m0").Request = &Request{Operation: OpStop}
	w.expect(t, Up, "", client.RolloutWaiting)
}

func TestAnAgentThatCannotRebootIsNotAsked(t *testing.T) {
	newWorld(0, 1, "1").all(patched).all(func(n *Node) { n.Boot = "" }).expect(t, Up, "", client.RolloutWaiting)
}
