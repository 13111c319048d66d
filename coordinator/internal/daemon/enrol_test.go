package daemon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// enrol shows the token of one of w0's generations, with a key that ends in this byte.
func (r *rig) enrol(generation uint64, key byte) error {
	id := wire.Identity{Node: "w0", Generation: generation}
	_, err := r.Uplinks.Enrol(wire.Enrolment{Identity: id, Token: r.State.CA.Token(id), PublicKey: append(make([]byte, 31), key)}, netip.Addr{})
	return err
}

// admit shows a certificate that has long expired.
func (r *rig) admit(ca *pki.Authority, generation uint64, key byte) error {
	period := pki.Period{Now: time.Now().Add(-time.Hour), Lifetime: time.Minute}
	chain, err := ca.NodeChain(wire.Identity{Node: "w0", Generation: generation}, append(make([]byte, 31), key), false, period)
	must(r.t, err)
	certificates, err := x509.ParseCertificates(slices.Concat(chain...))
	must(r.t, err)
	_, err = r.Uplinks.Admit(certificates)
	return err
}

func (r *rig) w0() (*roster.Node, client.Node) {
	n, shown, err := r.node("w0")
	must(r.t, err)
	return &n, shown
}

// examine returns one of the doctor's checks.
func (r *rig) examine(ctx context.Context, name string) api.Check {
	checks := r.Doctor.Examine(ctx)
	return checks[slices.IndexFunc(checks, func(c api.Check) bool { return c.Check == name })]
}

// restoredWhileBooting returns a rig on a backup in which w0's first token was unspent. It has yet to read the cloud.
func restoredWhileBooting(t *testing.T) *rig {
	r := emptyRig(t, nil)
	r.do(r.file(workers(1)))
	r.restoreUnread(r.backUp())
	return r
}

func TestCreateRetriedAfterAKillCarriesTheSameToken(t *testing.T) {
	r := emptyRig(t, nil)
	r.cloud.refuses["create w0"] = true
	r.do(r.file(workers(1)))
	r.restart()
	clear(r.cloud.refuses)
	r.do(r.file(workers(1)))
	if boots := r.cloud.boots; len(boots) != 2 || boots[0].Token != boots[1].Token || r.enrol(boots[0].Generation, 0) != nil {
		t.Errorf("the first server's token is no longer good: %+v", boots)
	}
	r.restart()
	if r.enrol(1, 1) == nil {
		t.Error("a restart let the token enrol a second key")
	}
	if n, _ := r.w0(); !strings.Contains(n.Alarm, "a second time") {
		t.Errorf("the alarm is %q", n.Alarm)
	}
}

func TestCloudErrorEndsWhenARunTriesAgain(t *testing.T) {
	r := emptyRig(t, nil)
	r.cloud.refuses["create w0"] = true
	r.do(r.file(workers(1)))
	if work := r.status().Work; work.Failed != 1 {
		t.Errorf("got %+v", work)
	}
	must(t, r.store.Write(store.Contents{Work: &store.Work{Pending: true}})) // as if it was killed before the run's end
	r.restart()
	r.shows(client.Failed, "over quota")
	clear(r.cloud.refuses)
	r.runCloud()
	r.shows(client.Booting, "")
}

func TestOnlyANewerSummaryOfTheNodesOwnIsKept(t *testing.T) {
	r := newRig(t, workers(1))
	s, id := r.cloud.servers["w0"], wire.Identity{Node: "w0", Generation: 1}
	otherKey := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	for _, test := range []struct {
		ahead     uint64
		key       ed25519.PrivateKey
		container string
		kept      bool
	}{
		{0, agentKey, "stale", false},
		{1, otherKey, "forged", false},
		{1, agentKey, "{{ lookup('pipe', 'id') }}", false},
		{1, agentKey, "a\nb", false},
		{1, agentKey, "a\n", false},
		{1, agentKey, `a"`, false},
		{2, agentKey, "origin-node", true},
		{1, agentKey, "older", false},
	} {
		summary := wire.Summary{Sequence: s.summary.Sequence + test.ahead, Container: wire.NodeContainer{Name: test.container, State: wire.Running}}
		signed, err := summary.Sign(r.State.CA.ClusterID, id, test.key)
		must(t, errors.Join(err, s.link.Receive(wire.Up{Summary: signed})))
		if _, shown := r.w0(); (shown.Container.Name == test.container) != test.kept {
			t.Errorf("after %q the container is %q", test.container, shown.Container.Name)
		}
	}
}

func TestOnlyTheGenerationThatTheCloudHasIsLetIn(t *testing.T) {
	for _, present := range []uint64{1, 3} {
		r := restoredWhileBooting(t)
		r.cloud.servers["w0"].boot.Generation = present
		if err := r.admit(r.State.CA, 1, 0); !errors.Is(err, state.ErrCloudUnread) {
			t.Errorf("before the survey: %v", err)
		}
		r.recognise()
		if r.enrol(present, 1) == nil {
			t.Error("a token that may be spent enrolled a key")
		}
		// The node may be down until after the apply.
		must(t, r.approve(r.planAtOnce(r.file(workers(1)))))
		r.restart()
		if r.admit(emptyRig(t, nil).State.CA, present, 1) == nil {
			t.Error("another CA's certificate was let in")
		}
		for generation := range uint64(5) {
			if err := r.admit(r.State.CA, generation, 0); (err == nil) != (generation == present) {
				t.Errorf("generation %d, with %d in the cloud: %v", generation, present, err)
			}
		}
		if r.admit(r.State.CA, present, 1) == nil {
			t.Error("a second key was let in")
		}
	}
}

func TestAServerThatCameAndWentLeavesNoTokenToUseAgain(t *testing.T) {
	r := restoredWhileBooting(t)
	delete(r.cloud.servers, "w0")
	r.recognise()
	r.restart()
	if nodes := r.status().Nodes; len(nodes) > 0 {
		t.Errorf("it is back after a restart: %+v", nodes)
	}
	floor := state.Read(r.State, func(v *state.View) uint64 { return v.Restore.Floor })
	_, err := r.Planner.Approve(r.planAtOnce(r.file(workers(1))).ID, client.Approval{UndoEdits: true}, "test")
	must(t, err)
	r.restart()
	r.runCloud()
	if got := r.cloud.servers["w0"].boot.Generation; got != floor+1 || floor < 2 {
		t.Errorf("its generation is %d, and the floor %d", got, floor)
	}
}

func TestARotationWaitsForAServerThatIsNewerThanTheBackup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := restoredWhileBooting(t)
		r.cloud.servers["w0"].boot.Generation = 3
		must(t, r.approve(r.planAtOnce(r.file(workers(1)))))
		for range 3 {
			time.Sleep(time.Second)
			r.ensure("rotate the keys")
		}
		if stage := r.State.CA.Secrets().Rotation.Stage; stage != pki.Spread {
			t.Errorf("the rotation is at the stage %q", stage)
		}
	})
}

func TestSilenceCountsFromWhenNodesAreLetIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := restoredWhileBooting(t)
		health := func(after time.Duration) rollout.Health {
			time.Sleep(after)
			r.ensure("judge the nodes")
			return state.Read(r.State, func(v *state.View) rollout.Health { return status.ForRollout(v, v.Roster.Node("w0"), v.Desired).Health })
		}
		health(time.Hour) // the cloud could not be read
		r.recognise()
		if got := health(0); got != rollout.Busy || r.status().Nodes[0].Phase == client.Unreachable {
			t.Errorf("right after the survey its health is %v", got)
		}
		if got := health(2 * roster.Grace); got != rollout.Unreachable {
			t.Errorf("after the grace its health is %v", got)
		}
	})
}

func TestAServerThatAsksToEnrolIsNotInService(t *testing.T) {
	r := restoredWhileBooting(t)
	if err := r.enrol(1, 0); !errors.Is(err, state.ErrCloudUnread) {
		t.Errorf("before the cloud is read: %v", err)
	}
	r.recognise()
	if n, _ := r.w0(); !n.MayHaveServed() {
		t.Error("a server that has not been heard is not in service")
	}
	_ = r.enrol(1, 0)
	if n, _ := r.w0(); n.Alarm != "" || n.MayHaveServed() || n.MayBeEnrolled() {
		t.Errorf("it is held to be enrolled, with the refusal %v", n.Refusal)
	}
}

func TestNoListIsWholeBeforeTheCloudIsRead(t *testing.T) {
	r := restoredWhileBooting(t)
	if _, err := r.Uplinks.Hosts(false); !errors.Is(err, client.ErrRestored) {
		t.Errorf("the backup's nodes pass for the cluster's: %v", err)
	}
	r.recognise()
	_, err := r.Uplinks.Hosts(false)
	must(t, err)
}

func TestAWrongClockOnANodeIsFound(t *testing.T) {
	r := newRig(t, workers(1))
	uplink := r.cloud.servers["w0"].link
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go func() {
		for retry.Sleep(ctx, time.Minute, uplink.Wake()) == nil {
			for _, request := range cmp.Or(uplink.Next(), &wire.Down{}).Requests {
				_ = uplink.Receive(wire.Up{Replies: []wire.Reply{{ID: request.ID, Output: []string{"2001-02-03T04:05:06Z"}}}})
			}
		}
	}()
	if check := r.examine(ctx, "node-clocks"); check.Result != doctor.Fail || !strings.HasSuffix(check.Message, "behind") {
		t.Errorf("got %+v", check)
	}
}
