package liveness

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/roster/rostertest"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func TestStoredSummaryIsInDoubtUntilEnoughConfirmIt(t *testing.T) {
	_, stored := rostertest.Ready(t)
	r, err := roster.Load([]roster.Record{stored.Record}, rostertest.Start)
	if err != nil {
		t.Fatal(err)
	}
	rostertest.Want(t, r, "count: 4")
	g := gossip{}
	n, later := r.Node(stored.Name), rostertest.Start.Add(time.Hour)
	dieAndReturn := func() {
		delete(g, "a")
		later = later.Add(time.Hour)
		if g.judge(r, n, later); n.InDoubt() || !n.Unreachable {
			t.Errorf("an unreachable node: %+v", n)
		}
		g.record("a", n.Identity(), true)
		g.judge(r, n, later)
	}
	for _, step := range []struct {
		what  string
		do    func()
		doubt bool
	}{
		{"a restart", func() {}, true},
		{"one witness, twice", func() { r.ConfirmSummary(n, "a", rostertest.Start); r.ConfirmSummary(n, "a", rostertest.Start) }, true},
		{"a newer summary, and another witness", func() { rostertest.Say(n, 6, true); r.ConfirmSummary(n, "b", rostertest.Start) }, true},
		{"a second witness of that one", func() { r.ConfirmSummary(n, "a", rostertest.Start) }, false},
		{"a dead member's last words", func() { rostertest.Say(n, 7, false) }, true},
		{"the node's own word", func() { r.ConfirmSummary(n, n.Name, rostertest.Start) }, false},
		{"a newer summary of the living", func() { rostertest.Say(n, 8, true) }, false},
		{"a return, with nothing said yet", dieAndReturn, true},
		{"the only witness, for a while", func() { r.ConfirmSummary(n, "a", later); g.judge(r, n, later.Add(roster.Grace)) }, true},
		{"the only witness, for long", func() { g.judge(r, n, later.Add(roster.Grace+time.Second)) }, false},
	} {
		if step.do(); n.InDoubt() != step.doubt || (step.doubt && shown(r, n).New) {
			t.Errorf("after %s, in doubt: %t, and %+v", step.what, n.InDoubt(), shown(r, n))
		}
	}
}

func TestUnreachable(t *testing.T) {
	const yes, no = true, false
	for name, test := range map[string]struct {
		connected, was bool
		// hear is what each witness's gossip says, and pings whether each got an answer.
		hear, pings []bool
		after       time.Duration
		want        bool
	}{
		"an uplink outweighs the witnesses":  {connected: true, hear: []bool{no, no}, pings: []bool{no, no}, after: time.Hour},
		"gossip outweighs a silent uplink":   {hear: []bool{yes}, after: time.Hour},
		"one witness that hears it will do":  {hear: []bool{no, yes, no}, pings: []bool{no, no}, was: true},
		"silent, dead and pinged in vain":    {hear: []bool{no}, pings: []bool{no, no}, want: true},
		"a death notice alone":               {hear: []bool{no, no, no}},
		"the word of one witness":            {hear: []bool{no}, pings: []bool{no}},
		"called dead, and it answers":        {hear: []bool{no, no, no}, pings: []bool{yes, no, no}, after: time.Hour, was: true},
		"no word yet, as after a restart":    {after: roster.Grace, pings: []bool{no, no}},
		"no word for long":                   {after: roster.Grace + time.Second, want: true},
		"a restart does not bring back dead": {was: true, want: true},
	} {
		r, n := rostertest.Ready(t)
		rostertest.Want(t, r, "count: 4")
		g := gossip{}
		r.ConfirmSummary(n, n.Name, rostertest.Start)
		n.Connected, n.Unreachable = test.connected, test.was
		for i, alive := range test.hear {
			g.record(fmt.Sprint(i), n.Identity(), alive)
		}
		g.record("of another generation", wire.Identity{Node: n.Name, Generation: 9}, true)
		for i, answered := range test.pings {
			recordPing(n, fmt.Sprint(i), answered, rostertest.Start.Add(test.after))
		}
		g.judge(r, n, rostertest.Start.Add(test.after))
		if s := shown(r, n); (s.Phase == client.Unreachable) != test.want || s.New == test.want {
			t.Errorf("%s: %+v", name, s)
		}
	}
}

func TestGraceRunsFromTheWitnessesLastWord(t *testing.T) {
	r, n := rostertest.Ready(t)
	rostertest.Want(t, r, "count: 2")
	g := gossip{}
	witness, spoke := r.Node("c-m-1"), rostertest.Start.Add(time.Minute)
	witness.Spoke(spoke)
	g.record(witness.Name, n.Identity(), true)
	g.judge(r, n, spoke.Add(roster.Grace-time.Second))
	delete(g, witness.Name)
	if g.judge(r, n, spoke.Add(roster.Grace)); n.Unreachable {
		t.Error("it is unreachable within its grace")
	}
	if g.judge(r, n, spoke.Add(roster.Grace+time.Second)); !n.Unreachable {
		t.Error("a silent witness has stretched its grace")
	}
}

func shown(r *roster.Roster, n *roster.Node) client.Node {
	return status.OfNode(&state.View{Roster: r}, n)
}
