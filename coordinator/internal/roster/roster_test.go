package roster

import (
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

var (
	start    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	key      = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	otherKey = ed25519.NewKeyFromSeed([]byte(strings.Repeat("x", ed25519.SeedSize)))
	active   = provider.Server{ServerID: "id", State: provider.Active}
)

func public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

func want(t *testing.T, r *Roster, masters string) {
	t.Helper()
	spec, err := cluster.Parse("test", fmt.Appendf(nil, "{apiVersion: muster/v1, name: c, provider: {process: {}}, "+
		"networks: [{name: n, cidr: 127.1.0.0/24}, {name: storage, cidr: 127.2.0.0/24}], roles: [{name: m, kind: master, %s}]}", masters))
	if err != nil {
		t.Fatal(err)
	}
	state := desired.State{}.With(&cluster.Bundle{Spec: *spec})
	template, err := state.Template(&state.Spec().Roles[0])
	if err != nil {
		t.Fatal(err)
	}
	r.Want(state.Nodes(), map[string]*desired.Template{"m": template}, start)
}

// booted returns a roster whose one node has a running server.
func booted(t *testing.T) (*Roster, *Node) {
	r, _ := Restore(nil, start)
	want(t, r, "count: 1")
	n := r.Node("c-m-0")
	n.Boot(start, time.Hour)
	n.SetMachine(active, start)
	return r, n
}

func signed(t *testing.T, n *Node, key ed25519.PrivateKey, sequence uint64, state wire.NodeState) []byte {
	summary := wire.Summary{Sequence: sequence, State: state, New: true, Assignment: n.Template.ID(n.Particulars()),
		Container: wire.NodeContainer{State: wire.Absent}, Addresses: []netip.Addr{netip.MustParseAddr("127.1.0.2")}}
	data, err := summary.Sign("id", n.Identity(), key)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func ready(t *testing.T) (*Roster, *Node) {
	r, n := booted(t)
	if n.Enrol(Claim{Key: public(key)}, start) != nil || !n.Hear(signed(t, n, key, 5, wire.Ready), true, "id", start) {
		t.Fatal("the node was not let in")
	}
	return r, n
}

func TestGeneration(t *testing.T) {
	r, _ := Restore(nil, start)
	want(t, r, "count: 1")
	n := r.Node("c-m-0")
	for _, step := range []struct {
		what       string
		before     func()
		generation uint64
	}{
		{"the first server", func() {}, 1},
		{"a retried create", func() {}, 1},
		{"a server that the cloud has not listed, and whose agent has called", func() { n.Connected = n.Enrol(Claim{Key: public(key)}, start) == nil }, 1},
		{"a server that came and went unseen", func() { n.Connected = false }, 2},
		{"a replacement", func() { n.SetMachine(active, start); n.SetMachine(provider.Server{}, start) }, 3},
		{"a new node of the same name", func() {
			n.Remove()
			want(t, r, "count: 1")
			if r.Living(n.Identity()) != nil {
				t.Error("the removed node's token is good again")
			}
		}, 4},
	} {
		step.before()
		if n.Boot(start, time.Hour); n.Generation != step.generation {
			t.Errorf("%s: generation %d, want %d", step.what, n.Generation, step.generation)
		}
	}
}

func TestTokenEnrolsOneKeyInTime(t *testing.T) {
	_, n := booted(t)
	late := start.Add(2 * time.Hour)
	if refusal := n.Enrol(Claim{Key: public(key)}, late); refusal == nil || refusal.Cause != wire.CauseTokenExpired {
		t.Errorf("a late enrolment: %v", refusal)
	}
	if n.Enrol(Claim{Key: public(key)}, start) != nil || n.Enrol(Claim{Key: public(key)}, late) != nil {
		t.Error("refused the first enrolment, or its repeat")
	}
	if refusal := n.Enrol(Claim{Key: public(otherKey)}, start); refusal == nil || refusal.Cause != wire.CauseTokenSpent || !n.PublicKey.Equal(public(key)) {
		t.Errorf("a second key: %v", refusal)
	}
}

func TestOnlyANewerSummaryOfTheNodesOwnIsKept(t *testing.T) {
	_, n := ready(t)
	if n.Hear(signed(t, n, key, 4, wire.Failed), true, "id", start) || n.Hear(signed(t, n, key, 5, wire.Failed), true, "id", start) ||
		n.Hear(signed(t, n, otherKey, 6, wire.Failed), true, "id", start) || n.Summary.State != wire.Ready {
		t.Errorf("kept a stale or forged summary: %+v", n.Summary)
	}
	if !n.Hear(signed(t, n, key, 6, wire.Failed), true, "id", start) {
		t.Error("dropped a newer summary")
	}
}

func TestEtcdIndexIsKeptAndPassedOn(t *testing.T) {
	r, _ := Restore(nil, start)
	want(t, r, "count: 3")
	want(t, r, "count: 3, skipIndexes: [1]")
	for name, index := range map[string]int{"c-m-0": 0, "c-m-2": 2, "c-m-3": 1} {
		if got := r.Node(name).EtcdIndex; got != index {
			t.Errorf("%s has %d, want %d", name, got, index)
		}
	}
}

func TestPhases(t *testing.T) {
	failedStep := wire.Report{Steps: []wire.StepReport{{Name: "hosts", State: wire.StepDone}, {Name: "repos", State: wire.StepFailed, Message: "no\x1b[2J\nkey"}}}
	for _, test := range []struct {
		from   func(*testing.T) (*Roster, *Node)
		change func(*Node)
		after  time.Duration
		want   string
	}{
		{booted, func(*Node) {}, 0, "booting: waiting for its agent to call"},
		{booted, func(n *Node) { n.Silence = "it cannot reach the coordinator" }, 3 * time.Minute, "booting: its server runs, and its agent has not called: it cannot reach"},
		{booted, func(*Node) {}, time.Hour, "failed: its server has run for over"},
		{booted, func(n *Node) { n.Server.State, n.Server.Fault = provider.Faulty, "No valid host" }, 0, "failed: its server is in error: No valid host"},
		{booted, func(n *Node) { n.Role = nil }, 0, "deleting"},
		{ready, func(*Node) {}, 0, "ready: its uplink is silent"},
		{ready, func(n *Node) { n.Connected = true }, 0, "ready: no interface has an address on storage"},
		{ready, func(n *Node) { n.Summary.Addresses = nil }, 0, "configuring: no interface has an address on n, which the inventory needs"},
		{ready, func(n *Node) { n.Summary.Addresses = nil }, time.Hour, "failed: no interface has an address on n"},
		{ready, func(n *Node) { n.Retries++ }, 0, "configuring: cannot get its new assignment"},
		{ready, func(n *Node) { n.Server = provider.Server{} }, 0, "failed: its server is gone"},
		{ready, func(n *Node) { n.Connected, n.Summary.State = true, wire.Failed; n.SetReport(failedStep) }, 0, `failed: step repos: no\x1b[2J key`},
	} {
		_, n := test.from(t)
		test.change(n)
		if phase, reason := n.phase(false, start.Add(test.after)); !strings.HasPrefix(fmt.Sprintf("%s: %s", phase, reason), test.want) {
			t.Errorf("got %s: %s\nwant %s", phase, reason, test.want)
		}
	}
}

func TestNoStoredTimeIsLeftInTheFuture(t *testing.T) {
	ahead := start.Add(time.Hour)
	r, err := Restore([]Record{{Name: "n", Turn: rollout.Turn{Stage: rollout.Settle, Began: ahead, ReadySince: ahead, UnhealthySince: ahead},
		Life: Life{Active: ahead, Ready: ahead, Rebooted: ahead}}}, start)
	if err != nil {
		t.Fatal(err)
	}
	n := r.Node("n")
	if n.Turn != (rollout.Turn{Stage: rollout.Settle, Began: start}) || !n.Active.Equal(start) || !n.Ready.Equal(start) || !n.Rebooted.Equal(start) {
		t.Errorf("%+v", n.Record)
	}
}
