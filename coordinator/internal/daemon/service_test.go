package daemon

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/setup"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

var (
	founded = wire.Setup{Part: wire.SetupFirst, Outcome: wire.Succeeded}
	joined  = wire.Setup{Part: wire.SetupOthers, Outcome: wire.Succeeded}
)

// tells has a node report how far its setup has come, and any step that it is in.
func (r *rig) tells(name string, how wire.Setup, steps ...wire.StepReport) {
	r.reports(name, wire.Report{Levels: wire.Levels{Agent: wire.Level, Assignment: wire.Level}, Setup: how, Steps: steps})
}

func (r *rig) offers(name, value string) {
	must(r.t, r.cloud.servers[name].link.Receive(wire.Up{Offers: map[string][]byte{"ca": []byte(value)}}))
}

func (r *rig) setupOf(role string) setup.Record {
	return state.Read(r.State, func(v *state.View) setup.Record { return v.Setups[role] })
}

func (r *rig) published() string { return string(r.State.Desired().Inputs.Published["db"]["ca"].Value) }

func TestARenamedRoleKeepsItsDoubt(t *testing.T) {
	r := newRig(t, role("db", 1, "setup: {first: x}"))
	r.tells("d0", wire.Setup{Asks: true})
	r.run()
	r.tells("d0", wire.Setup{Asks: true, Part: wire.SetupFirst, Permit: r.setupOf("db").Open.ID, Outcome: wire.CutShort})
	r.run()
	r.do(r.file(role("data", 1, "setup: {first: x}")))
	r.step()
	if got := r.setupOf("data"); got.Doubt == "" || got.Open.ID != 0 {
		t.Errorf("under the new name: %+v", got)
	}
}

func TestAQuorumThatIsAskedForLaterWaitsForTurns(t *testing.T) {
	r := newRig(t, role("db", 3, ""))
	must(t, r.pause(true))
	r.do(r.file(quorum("db", 3, "")))
	r.expect("", client.RolloutPaused)
}

func TestTheFounderGoesFirstWhileItsRoleHasAValueToPublish(t *testing.T) {
	r := newRig(t, role("db", 2, "setup: {first: x}"))
	r.tells("d0", joined)
	r.tells("d1", founded)
	r.run()
	r.do(r.file(role("db", 2, "setup: {first: x}, publish: {ca: /ca}")))
	r.expect("assign d1, assign d0", client.RolloutIdle)
}

func TestAPublishedValueComesFromOneServer(t *testing.T) {
	r := emptyRig(t, nil)
	db := func(count int) client.PlanRequest {
		return r.file(role("db", count, "setup: {first: x}, publish: {ca: /ca}"))
	}
	r.do(db(2))
	r.run()
	expect := func(want string) {
		t.Helper()
		r.run()
		if got := r.published(); got != want {
			t.Fatalf("the value is %q, want %q", got, want)
		}
	}
	r.tells("d1", founded)
	r.offers("d0", "another's")
	expect("")
	r.offers("d1", "the founder's")
	expect("the founder's")
	r.restart()
	r.hearAgents()
	r.offers("d0", "another's")
	expect("the founder's")
	r.do(db(1))
	expect("another's")

	// A service that is founded afresh starts with none.
	r.do(db(0))
	expect("another's")
	_, err := r.Workloads.Declare("db", false)
	must(t, err)
	expect("")
}

func TestATurnThatWaitsForAnotherRoleLetsThatOneChange(t *testing.T) {
	for _, shown := range []wire.StepState{wire.StepWaiting, wire.StepFailed} {
		r := newRig(t, role("db", 2, ""), role("web", 2, "after: [db]"))
		r.do(replace("w0", "w1"))
		for steps := 0; !slices.Contains(r.cloud.log, "create w0"); steps++ {
			if steps == 100 {
				t.Fatal("w0 gets no server")
			}
			r.step()
		}
		r.hearAgents()
		s := r.cloud.servers["w0"]
		s.summary.Sequence++
		s.summary.State = wire.Configuring
		r.tells("w0", wire.Setup{}, wire.StepReport{Name: wire.AfterStep, State: shown})
		r.hearAgents()
		r.do(r.file(role("db", 2, "packages: [p]"), role("web", 2, "after: [db]")))
		if got := r.run(); !strings.HasSuffix(got, "create w0, assign d0, assign d1") {
			t.Errorf("while the step is %s: %s", shown, got)
		}
	}
}
