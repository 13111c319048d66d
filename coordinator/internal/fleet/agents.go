package fleet

import (
	"slices"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// AgentUse is what the fleet has to do with one release.
type AgentUse struct {
	// Nodes are those that run it.
	Nodes []string
	// Unheard are those that may run any, as they have not been heard since a restore.
	Unheard []string
	// Proven means that no node is in a turn for an agent, and that one runs this, if any may be running.
	Proven bool
	// Needed means that it must stay on offer.
	Needed bool
}

// AgentUse looks at every node.
func (f *Fleet) AgentUse(release *wire.Agent) (use AgentUse) {
	f.mu.Lock()
	defer f.mu.Unlock()
	id, nodes := release.ID(), f.roster.Nodes()
	use.Needed = id == f.desired.Agent.ID() || id == f.desired.FormerAgent.ID()
	for _, n := range nodes {
		if n.UnheardSinceRestore() {
			use.Unheard = append(use.Unheard, n.Name)
		} else if n.Runs(release) {
			use.Nodes = append(use.Nodes, n.Name)
		}
		use.Needed = use.Needed || n.Needs(release, id)
	}
	use.Proven = !slices.ContainsFunc(nodes, func(n *roster.Node) bool {
		return n.Turn.Operation == rollout.OpUpgrade || (len(use.Nodes) == 0 && (n.Reported() || n.UnheardSinceRestore()))
	})
	return use
}

// Refused records why an admitted node was not given an uplink.
func (f *Fleet) Refused(id wire.Identity, refusal *wire.Refusal) {
	f.locked(func() {
		if n := f.roster.Living(id); n != nil && (n.Refusal == nil || *n.Refusal != *refusal) {
			n.Refusal = refusal
			f.announce()
		}
	})
}
