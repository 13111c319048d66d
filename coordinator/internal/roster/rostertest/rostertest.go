// Package rostertest makes rosters for tests.
package rostertest

import (
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// The time, the server and the key that a test's node has.
var (
	Start  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	Active = provider.Server{ServerID: "id", State: provider.Active}
	Key    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
)

// Want has a roster follow a cluster c with one role m, of masters with these further keys.
func Want(t *testing.T, r *roster.Roster, keys string) {
	t.Helper()
	spec, err := cluster.Parse("test", fmt.Appendf(nil, "{apiVersion: muster/v1, name: c, provider: {process: {}}, "+
		"networks: [{name: n, cidr: 127.1.0.0/24}, {name: storage, cidr: 127.2.0.0/24}], roles: [{name: m, kind: master, %s}]}", keys))
	if err != nil {
		t.Fatal(err)
	}
	wanted := desired.State{}.With(&cluster.Bundle{Spec: *spec})
	templates, err := desired.Compile(wanted, nil)
	if err != nil {
		t.Fatal(err)
	}
	r.Want(wanted.Nodes(), templates.Latest, Start)
}

// Booted returns a roster whose one node has a running server.
func Booted(t *testing.T) (*roster.Roster, *roster.Node) {
	r, _ := roster.Load(nil, Start)
	Want(t, r, "count: 1")
	n := r.Node("c-m-0")
	n.Boot(Start, time.Hour)
	n.SetServer(Active, Start)
	return r, n
}

// Ready returns a roster whose one node has said that it is ready, in its fifth summary.
func Ready(t *testing.T) (*roster.Roster, *roster.Node) {
	r, n := Booted(t)
	if n.Enrol(roster.Claim{Key: Key}, Start) != nil || !Say(n, 5, true) {
		t.Fatal("the node was not let in")
	}
	return r, n
}

// Say has a node say that it is ready, and reports whether that was news.
func Say(n *roster.Node, sequence uint64, alive bool) bool {
	summary := wire.Summary{Sequence: sequence, State: wire.Ready, New: true, Assignment: n.Template.ID(n.Particulars()),
		Container: wire.NodeContainer{State: wire.Absent}, Addresses: []netip.Addr{netip.MustParseAddr("127.1.0.2")}}
	signed, _ := summary.Sign("id", n.Identity(), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	return n.TakeSummary(signed, summary, alive, Start)
}
