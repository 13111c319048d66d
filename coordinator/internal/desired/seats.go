package desired

import (
	"slices"

	"github.com/muster/muster/internal/cluster"
)

// mostSeats is the most nodes that a cluster file allows.
const mostSeats = 10_000

// Seats returns, by name, every node that the roles would have if they were scaled up and skipped no index.
func (s State) Seats() map[string]cluster.Node {
	seats := map[string]cluster.Node{}
	if s.Bundle == nil {
		return seats
	}
	spec := *s.Spec()
	spec.Roles = slices.Clone(spec.Roles)
	for i := range spec.Roles {
		spec.Roles[i].Count, spec.Roles[i].SkipIndexes = mostSeats, nil
	}
	for _, node := range spec.Nodes() {
		seats[node.Name] = node
	}
	return seats
}
