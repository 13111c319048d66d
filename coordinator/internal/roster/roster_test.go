package roster_test

import (
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/roster/rostertest"
	"github.com/muster/muster/internal/wire"
)

func TestGeneration(t *testing.T) {
	r, _ := roster.Load(nil, rostertest.Start)
	rostertest.Want(t, r, "count: 1")
	n := r.Node("c-m-0")
	for _, step := range []struct {
		what       string
		before     func()
		generation uint64
	}{
		{"the first server", func() {}, 1},
		{"a retried create", func() {}, 1},
		{"a server that the cloud has not listed, and whose agent has called", func() { n.Connected = n.Enrol(roster.Claim{Key: rostertest.Key}, rostertest.Start) == nil }, 1},
		{"a server that came and went unseen", func() { n.Connected = false }, 2},
		{"a replacement", func() {
			n.SetServer(rostertest.Active, rostertest.Start)
			n.SetServer(provider.Server{}, rostertest.Start)
		}, 3},
		{"a new node of the same name", func() {
			n.Remove()
			rostertest.Want(t, r, "count: 1")
			if r.Current(n.Identity()) != nil {
				t.Error("the removed node's token is good again")
			}
		}, 4},
	} {
		step.before()
		if n.Boot(rostertest.Start, time.Hour); n.Generation != step.generation {
			t.Errorf("%s: generation %d, want %d", step.what, n.Generation, step.generation)
		}
	}
}

func TestTokenEnrolsOneKeyInTime(t *testing.T) {
	_, n := rostertest.Booted(t)
	late := rostertest.Start.Add(2 * time.Hour)
	if refusal := n.Enrol(roster.Claim{Key: rostertest.Key}, late); refusal == nil || refusal.Cause != wire.CauseTokenExpired {
		t.Errorf("a late enrolment: %v", refusal)
	}
	if n.Enrol(roster.Claim{Key: rostertest.Key}, rostertest.Start) != nil || n.Enrol(roster.Claim{Key: rostertest.Key}, late) != nil {
		t.Error("refused the first enrolment, or its repeat")
	}
	if refusal := n.Enrol(roster.Claim{Key: make([]byte, ed25519.PublicKeySize)}, rostertest.Start); refusal == nil || refusal.Cause != wire.CauseTokenSpent || !n.PublicKey.Equal(rostertest.Key) {
		t.Errorf("a second key: %v", refusal)
	}
}

func TestMemberIndexIsKeptAndPassedOn(t *testing.T) {
	r, _ := roster.Load(nil, rostertest.Start)
	rostertest.Want(t, r, "count: 3")
	rostertest.Want(t, r, "count: 3, skipIndexes: [1]")
	for name, index := range map[string]int{"c-m-0": 0, "c-m-2": 2, "c-m-3": 1} {
		if got := r.Node(name).MemberIndex; got != index {
			t.Errorf("%s has %d, want %d", name, got, index)
		}
	}
}

func TestNoStoredTimeIsLeftInTheFuture(t *testing.T) {
	ahead := rostertest.Start.Add(time.Hour)
	record := roster.Record{Name: "n"}
	record.Turn = rollout.Turn{Stage: rollout.Settle, Began: ahead, ReadySince: ahead, UnhealthySince: ahead}
	record.Active, record.Ready, record.Rebooted = ahead, ahead, ahead
	r, err := roster.Load([]roster.Record{record}, rostertest.Start)
	if err != nil {
		t.Fatal(err)
	}
	n := r.Node("n")
	if n.Turn != (rollout.Turn{Stage: rollout.Settle, Began: rostertest.Start}) || !n.Active.Equal(rostertest.Start) || !n.Ready.Equal(rostertest.Start) || !n.Rebooted.Equal(rostertest.Start) {
		t.Errorf("%+v", n.Record)
	}
}

func TestAPlaybookInTheBackupLeavesNoNodeNew(t *testing.T) {
	var record roster.Record
	record.Pending = roster.Newness{Node: true, Etcd: true}
	if pending := roster.Restored(record, rostertest.Start).Pending; pending != (roster.Newness{}) {
		t.Errorf("it is pending as %+v", pending)
	}
}
