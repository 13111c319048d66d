package setup

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/wire"
)

// asking returns a role of three nodes that all ask.
func asking(quorum bool) Role {
	role := Role{Name: "db", HasFirst: true, Quorum: quorum}
	for _, name := range []string{"a", "b", "c"} {
		role.Nodes = append(role.Nodes, Node{
			Identity: wire.Identity{Node: name, Generation: 1}, Setup: wire.Setup{Asks: true}, Eligible: true, Enrolled: true, Connected: true,
		})
	}
	return role
}

// expect compares the parts that the nodes may run, with "-" for one that waits.
func expect(t *testing.T, r Record, role Role, want string) {
	t.Helper()
	var got []string
	for _, n := range role.Nodes {
		part := "-"
		if permit := r.PermitFor(role, n.Identity, n.Setup); n.Asks && permit.Part != "" {
			part = string(permit.Part)
		}
		got = append(got, part)
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("got %v, want %s, from %+v", got, want, r)
	}
}

func ended(r Record, outcome wire.Outcome) wire.Setup {
	return wire.Setup{Part: r.Open.Part, Permit: r.Open.ID, Outcome: outcome}
}

func TestTheFirstGoesAloneAndAQuorumOneAtATime(t *testing.T) {
	for quorum, want := range map[bool]string{false: "- others others", true: "- others -"} {
		role := asking(quorum)
		r := Record{}.Next(role, 1)
		expect(t, r, role, "first - -")
		role.Nodes[0].Setup = ended(r, wire.Underway)
		r = r.Next(role, 2)
		expect(t, r, role, "- - -")
		role.Nodes[0].Outcome = wire.Succeeded
		r = r.Next(role, 3)
		expect(t, r, role, want)

		// A replacement of every server founds nothing.
		role = asking(quorum)
		role.Nodes[1].Generation++
		expect(t, r.Next(role, 4), role, map[bool]string{false: "others others others", true: "others - -"}[quorum])
	}
}

func TestTheLowestIndexIsWaitedForUnlessItIsDown(t *testing.T) {
	role := asking(false)
	role.Nodes[0] = Node{Identity: role.Nodes[0].Identity, Eligible: true}
	expect(t, Record{}.Next(role, 1), role, "- - -")
	role.Nodes[0].Down = true
	expect(t, Record{}.Next(role, 1), role, "- first -")
}

func TestAFailureIsTriedAgainOnTheSameServerOnly(t *testing.T) {
	role := asking(false)
	r := Record{}.Next(role, 1)
	role.Nodes[0].Setup, role.Nodes[0].Down = ended(r, wire.Faulted), true
	r = r.Next(role, 2)
	expect(t, r, role, "- - -")
	role.Nodes[0].Asks = true
	if again := r.Next(role, 3); again.Open.ID != 3 || again.Holder.Node != "a" {
		t.Errorf("after a retry: %+v", again)
	}
	// The failure is known, so the server's loss raises no doubt.
	role.Nodes = role.Nodes[1:]
	expect(t, r.Next(role, 3), role, "first -")
}

func TestWhatCannotBeKnownIsAsked(t *testing.T) {
	for name, mishap := range map[string]func(Record, *Node) Record{
		"cut short": func(r Record, n *Node) Record {
			n.Setup = ended(r, wire.CutShort)
			n.Asks = true
			return r
		},
		"its server has gone": func(r Record, n *Node) Record {
			n.Generation++
			return r
		},
		"restored from a backup": func(r Record, _ *Node) Record { return r.AfterRestore() },
	} {
		role := asking(false)
		r := mishap(Record{}.Next(role, 1), &role.Nodes[0]).Next(role, 2).Next(role, 3)
		expect(t, r, role, "- - -")
		if !strings.Contains(r.Question("db"), name) {
			t.Errorf("%s: %s", name, r.Question("db"))
		}
		again, err := r.Declared(role, false)
		expect(t, again.Next(role, 4), role, "first - -")
		done, doneErr := r.Declared(role, true)
		expect(t, done.Next(role, 4), role, map[bool]string{true: "none others others", false: "others others others"}[name == "cut short"])
		if err != nil || doneErr != nil {
			t.Error(err, doneErr)
		}
		role.Nodes[2].Setup = wire.Setup{Part: wire.SetupOthers, Outcome: wire.Succeeded}
		if proved := r.Next(role, 4); proved != (Record{Done: true}) {
			t.Errorf("%s: a server that is set up leaves %+v", name, proved)
		}
	}
}

func TestTheOperatorCannotHaveItRunTwice(t *testing.T) {
	for want, spoil := range map[string]func(*Record, *Node){
		"has been told to run it": func(r *Record, n *Node) { r.Open, r.Holder = wire.Permit{Part: wire.SetupFirst, ID: 1}, n.Identity },
		"is running it":           func(_ *Record, n *Node) { n.Setup = wire.Setup{Part: wire.SetupFirst, Outcome: wire.Underway} },
		"is set up":               func(_ *Record, n *Node) { n.Outcome = wire.Succeeded },
		"is not connected":        func(_ *Record, n *Node) { n.Connected = false },
	} {
		role, r := asking(false), Record{}.AfterRestore()
		spoil(&r, &role.Nodes[1])
		if got, err := r.Declared(role, false); got != r || err == nil || !strings.Contains(err.Error(), "b "+want) {
			t.Errorf("got %+v, %v; want a refusal with %q", got, err, want)
		}
	}
}

func TestAFounderThatWaitsForItsRemovalDoesNotKeepThePermit(t *testing.T) {
	role := asking(true)
	r := Record{}.Next(role, 1)
	role.Nodes[0].Eligible = false
	r = r.Next(role, 2)
	expect(t, r, role, "- - -")
	r, err := r.Declared(role, false)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, r.Next(role, 3), role, "- first -")
}
