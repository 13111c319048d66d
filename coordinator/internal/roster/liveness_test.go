package roster

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func TestStoredSummaryIsInDoubtUntilEnoughStandByIt(t *testing.T) {
	_, stored := ready(t)
	r, err := Restore([]Record{stored.Record}, start)
	if err != nil {
		t.Fatal(err)
	}
	want(t, r, "count: 4")
	n, later := r.Node(stored.Name), start.Add(time.Hour)
	dieAndReturn := func() {
		r.Dismiss("a")
		later = later.Add(time.Hour)
		if r.Judge(n, later); n.InDoubt() || !n.Unreachable {
			t.Errorf("an unreachable node: %+v", n)
		}
		r.Witnessed("a", n.Identity(), true)
		r.Judge(n, later)
	}
	for _, step := range []struct {
		what  string
		do    func()
		doubt bool
	}{
		{"a restart", func() {}, true},
		{"one witness, twice", func() { r.StandBy(n, "a", start); r.StandBy(n, "a", start) }, true},
		{"a newer summary, and another witness", func() { n.Hear(signed(t, n, key, 6, wire.Ready), true, "id", start); r.StandBy(n, "b", start) }, true},
		{"a second witness of that one", func() { r.StandBy(n, "a", start) }, false},
		{"a dead member's last words", func() { n.Hear(signed(t, n, key, 7, wire.Ready), false, "id", start) }, true},
		{"the node's own word", func() { r.StandBy(n, n.Name, start) }, false},
		{"a newer summary of the living", func() { n.Hear(signed(t, n, key, 8, wire.Ready), true, "id", start) }, false},
		{"a return, with nothing said yet", dieAndReturn, true},
		{"the only witness, for a while", func() { r.StandBy(n, "a", later); r.Judge(n, later.Add(Grace)) }, true},
		{"the only witness, for long", func() { r.Judge(n, later.Add(Grace+time.Second)) }, false},
	} {
		if step.do(); n.InDoubt() != step.doubt || (step.doubt && n.Status(false, later).New) {
			t.Errorf("after %s, in doubt: %t, and %+v", step.what, n.InDoubt(), n.Status(false, later))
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
		"no word yet, as after a restart":    {after: Grace, pings: []bool{no, no}},
		"no word for long":                   {after: Grace + time.Second, want: true},
		"a restart does not bring back dead": {was: true, want: true},
	} {
		r, n := ready(t)
		want(t, r, "count: 4")
		r.StandBy(n, n.Name, start)
		n.Connected, n.Unreachable = test.connected, test.was
		for i, alive := range test.hear {
			r.Witnessed(fmt.Sprint(i), n.Identity(), alive)
		}
		r.Witnessed("of another life", wire.Identity{Node: n.Name, Generation: 9}, true)
		for i, answered := range test.pings {
			n.Pinged(fmt.Sprint(i), answered, start.Add(test.after))
		}
		r.Judge(n, start.Add(test.after))
		if status := n.Status(false, start); (status.Phase == client.Unreachable) != test.want || status.New == test.want {
			t.Errorf("%s: %+v", name, status)
		}
	}
}

func TestGraceRunsFromTheWitnessesLastWord(t *testing.T) {
	r, n := ready(t)
	want(t, r, "count: 2")
	witness, spoke := r.Node("c-m-1"), start.Add(time.Minute)
	witness.Spoke(spoke)
	r.Witnessed(witness.Name, n.Identity(), true)
	r.Judge(n, spoke.Add(Grace-time.Second))
	r.Dismiss(witness.Name)
	if r.Judge(n, spoke.Add(Grace)); n.Unreachable {
		t.Error("it is unreachable within its grace")
	}
	if r.Judge(n, spoke.Add(Grace+time.Second)); !n.Unreachable {
		t.Error("a silent witness has stretched its grace")
	}
}
