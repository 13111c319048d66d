package daemon

import (
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// The turn that gave m2 its server, and with it a place in etcd, is not in the backup.
func TestTheOthersWaitForAMasterThatHasYetToEnrolAfterARestore(t *testing.T) {
	r := newRig(t, masters(3))
	file := r.backUp()
	r.trouble["mute m2"] = true
	r.do(client.PlanRequest{Replace: []string{"m2"}})
	r.run()
	r.restoreFrom(file)
	r.hearAgents()
	boot := r.cloud.servers["m2"].boot
	enrolment := wire.Enrolment{Identity: wire.Identity{Node: "m2", Generation: boot.Generation}, Token: boot.Token,
		PublicKey: agentKey.Public().(ed25519.PublicKey)}
	if _, err := r.Uplinks.Enrol(enrolment, netip.Addr{}); err == nil {
		t.Fatal("a token from before the restore is accepted")
	}
	must(t, r.approve(r.planAtOnce(r.file(masters(3, "packages: [a]")))))
	r.expect("", client.RolloutWaiting)
}

func TestMastersThatWereCutOffBeforeTheyWereReadyMayBeInService(t *testing.T) {
	r := newRig(t, bareMasters)
	r.forgetReadiness()
	for name, s := range r.cloud.servers {
		s.summary.State = wire.Configuring
		r.agent(name, s)
	}
	r.trouble["dead m2"] = true
	r.run()
	request := client.PlanRequest{Replace: []string{"m1", "m2"}}
	request.SkipMembership = true
	if notes := fmt.Sprint(r.plan(request).Notes); !strings.Contains(notes, "In batches, with their hooks: m2.") {
		t.Errorf("m2 is to wait for a turn, and m1 is not: %s", notes)
	}
}

func TestAnUplinkThatSaysNothingConfirmsNothing(t *testing.T) {
	r := newRig(t, workers(1))
	s := r.cloud.servers["w0"]
	var err error
	s.link, err = r.Uplinks.Attach(uplinks.Pass{Identity: wire.Identity{Node: "w0", Generation: s.boot.Generation}}, func() {})
	must(t, err)
	if n, _, _ := r.node("w0"); !n.InDoubt() {
		t.Error("its summary from before the new uplink is not in doubt")
	}
	r.hearAgents()
	if n, _, _ := r.node("w0"); n.InDoubt() {
		t.Error("it is still in doubt after it has spoken")
	}
}

func TestATurnThatCannotBeStoredStaysAtItsHook(t *testing.T) {
	r := newRig(t, masters(3))
	r.trouble["hang drain m0"] = true
	r.do(client.PlanRequest{Replace: []string{"m0"}})
	r.run()
	decision, err := r.Rollouts.Advance()
	must(t, err)
	must(t, os.Remove(filepath.Join(r.dir, store.FileName)))
	if err := r.Rollouts.CallEnded(decision.Calls[0], nil, nil); err == nil {
		t.Fatal("a store that is gone takes a write")
	}
	if n, _, _ := r.node("m0"); n.Turn.Stage != rollout.Drain {
		t.Errorf("m0 is at the stage %s, from which it cannot step back", n.Turn.Stage)
	}
}
