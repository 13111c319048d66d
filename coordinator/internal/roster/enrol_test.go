package roster_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/roster/rostertest"
	"github.com/muster/muster/internal/wire"
)

func TestATokenIsForOneServer(t *testing.T) {
	address := netip.MustParseAddr
	for name, test := range map[string]struct {
		from    string
		servers []string
		machine provider.Server
		alarm   string
	}{
		"its own address and id":      {"127.1.0.2", []string{"id"}, rostertest.Active, ""},
		"NAT, and the firmware's id":  {"127.9.0.1", []string{"i-01", "ID"}, rostertest.Active, ""},
		"another node's address":      {"127.1.0.3", []string{"id"}, rostertest.Active, "at the address of c-m-1"},
		"another node's floating IP":  {"127.8.0.3", []string{"id"}, rostertest.Active, "at the address of c-m-1"},
		"another server":              {"127.9.0.1", []string{"other"}, rostertest.Active, "without its server's id"},
		"no id":                       {"127.9.0.1", nil, rostertest.Active, "without its server's id"},
		"after its server is deleted": {"127.9.0.1", []string{"id"}, provider.Server{}, "after its server had gone"},
	} {
		r, n := rostertest.Booted(t)
		rostertest.Want(t, r, "count: 2")
		r.Holder(address("127.9.0.9"), n) // so that the index has to follow what comes next
		other := r.Node("c-m-1")
		other.SetServer(provider.Server{Addresses: map[string]netip.Addr{"n": address("127.1.0.3")}, FloatingIP: address("127.8.0.3")}, rostertest.Start)
		r.NoteAddresses(other)
		n.SetServer(test.machine, rostertest.Start)
		from := address(test.from)
		refusal := n.Enrol(roster.Claim{Key: rostertest.Key, From: from, FromNode: r.Holder(from, n), Servers: test.servers, NeedsServer: true}, rostertest.Start)
		if refused := test.alarm != ""; (refusal != nil) != refused || (n.PublicKey == nil) != refused ||
			refused && (!strings.Contains(refusal.Alarm, test.alarm) || refusal.Cause != wire.CauseTokenMisplaced) {
			t.Errorf("%s: %+v", name, refusal)
		}
	}
}

func TestOnlyADepartureCallsForANewKey(t *testing.T) {
	r, n := rostertest.Booted(t)
	last := r.Departed()
	for _, step := range []struct {
		what    string
		do      func()
		changes bool
	}{
		{"growth", func() { rostertest.Want(t, r, "count: 2"); r.Node("c-m-1").Boot(rostertest.Start, time.Hour) }, false},
		{"a replacement", func() { n.Boot(rostertest.Start, time.Hour) }, true},
		{"a node that is no longer wanted", func() { rostertest.Want(t, r, "count: 1") }, true},
		{"its server's end", func() { r.Node("c-m-1").Remove() }, false},
		{"a new node of that name", func() { rostertest.Want(t, r, "count: 2"); r.Node("c-m-1").Boot(rostertest.Start, time.Hour) }, false},
	} {
		if step.do(); (r.Departed() != last) != step.changes {
			t.Errorf("after %s it is %d, and was %d", step.what, r.Departed(), last)
		}
		last = r.Departed()
	}
}

// Nova found no host for the first server, and the second one calls before the daemon has seen it.
func TestAServerThatFollowsAFailedBuildRaisesNoAlarm(t *testing.T) {
	for _, recorded := range []provider.Server{{ServerID: "failed"}, {}} {
		_, n := rostertest.Booted(t)
		n.Active = time.Time{}
		n.SetServer(recorded, rostertest.Start)
		claim := roster.Claim{Key: rostertest.Key, Servers: []string{"id"}, NeedsServer: true}
		if refusal := n.Enrol(claim, rostertest.Start); refusal == nil || refusal.Alarm != "" {
			t.Errorf("with %+v on record: %+v", recorded, refusal)
		}
		n.SetServer(rostertest.Active, rostertest.Start)
		if refusal := n.Enrol(claim, rostertest.Start); refusal != nil {
			t.Errorf("once it is on record: %+v", refusal)
		}
	}
}
