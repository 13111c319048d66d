package fleet

import "github.com/muster/muster/coordinator/internal/roster"

// Snapshot returns a copy of every node.
func (f *Fleet) Snapshot() []roster.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	nodes := f.roster.Nodes()
	copies := make([]roster.Node, len(nodes))
	for i, n := range nodes {
		copies[i] = *n
	}
	return copies
}
