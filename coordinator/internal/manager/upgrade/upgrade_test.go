package upgrade

import (
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state/statetest"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
)

func TestWhichReleasesANodeNeeds(t *testing.T) {
	agent := &wire.Agent{Binaries: map[string]string{"amd64": "a", "arm64": "b"}}
	id, key := agent.ID(), []byte("key")
	for name, c := range map[string]struct {
		change func(*roster.Node)
		want   bool
	}{
		"its unspent token names it": {func(n *roster.Node) { n.Offered = []string{id, "later"} }, true},
		"its token names another":    {func(n *roster.Node) { n.Offered = []string{"later"} }, false},
		"its token may name any":     {func(*roster.Node) {}, true},
		"its token is spent":         {func(n *roster.Node) { n.Offered, n.PublicKey = []string{id}, key }, false},
		"it has no server or token":  {func(n *roster.Node) { n.Spent = true }, false},
		"it runs it":                 {func(n *roster.Node) { n.PublicKey, n.Report.AgentSHA256 = key, "b" }, true},
		"it has been told to run it": {func(n *roster.Node) { n.PublicKey, n.Agent = key, agent }, true},
	} {
		var n roster.Node
		if c.change(&n); needs(&n, agent, id) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestANodeThatIsNotHeardSinceARestoreNeedsAnyAgentAndProvesNone(t *testing.T) {
	record := roster.Record{Name: "n", Generation: 1}
	record.Offered = []string{"earlier"}
	s := statetest.Open(t, store.Contents{Restore: &store.Restore{Floor: 9}, Nodes: []roster.Record{roster.Restored(record, time.Now())}})
	s.Start()
	if got := (&Manager{State: s}).usageOf(&wire.Agent{Version: "later"}); !got.needed || got.proven {
		t.Errorf("got %+v, want a release that stays on offer and is not proven", got)
	}
}
