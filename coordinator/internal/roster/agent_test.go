package roster

import (
	"testing"

	"github.com/muster/muster/internal/wire"
)

func TestWhichReleasesANodeNeeds(t *testing.T) {
	release := &wire.Agent{Binaries: map[string]string{"amd64": "a", "arm64": "b"}}
	id, key := release.ID(), []byte("key")
	for name, c := range map[string]struct {
		life Life
		want bool
	}{
		"its unspent token names it": {Life{Offered: []string{id, "later"}}, true},
		"its token names another":    {Life{Offered: []string{"later"}}, false},
		"its token may name any":     {Life{}, true},
		"its token is spent":         {Life{Offered: []string{id}, PublicKey: key}, false},
		"it has no server or token":  {Life{Spent: true}, false},
		"it runs it":                 {Life{PublicKey: key, Report: wire.Report{AgentSHA256: "b"}}, true},
		"it has been told to run it": {Life{PublicKey: key, Agent: release}, true},
	} {
		if n := (Node{Record: Record{Life: c.life}}); n.Needs(release, id) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
