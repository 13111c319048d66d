package roster

import (
	"testing"

	"github.com/muster/muster/internal/wire"
)

func TestOnlyAServerKnownNeverToHaveEnrolledIsStranded(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Node)
		want   bool
	}{
		"it calls the old address":          {func(*Node) {}, true},
		"the first release made it":         {func(n *Node) { n.Calls = "" }, true},
		"it calls the new address":          {func(n *Node) { n.Calls = "new:1" }, false},
		"it has enrolled":                   {func(n *Node) { n.PublicKey = []byte{1} }, false},
		"it may have enrolled since backup": {func(n *Node) { n.Floor = 5 }, false},
		"it gets through, and is refused":   {func(n *Node) { n.Refusal = &wire.Refusal{} }, false},
		"it has no server":                  {func(n *Node) { n.Server.ServerID = "" }, false},
	} {
		var n Node
		n.Generation, n.Calls, n.Server.ServerID = 1, "old:1", "s"
		test.change(&n)
		if reason := n.Stranded("new:1", "old:1"); (reason != "") != test.want {
			t.Errorf("%s: got %q", name, reason)
		}
	}
}
