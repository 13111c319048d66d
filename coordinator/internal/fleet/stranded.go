package fleet

import "github.com/muster/muster/internal/cluster"

// Stranded has, by server id, why each server that could not enrol under a spec has to be replaced.
func (f *Fleet) Stranded(next *cluster.Spec) map[string]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.desired.Live() {
		return nil
	}
	address, stored := next.CoordinatorAddress(), f.desired.Spec().CoordinatorAddress()
	stranded := map[string]string{}
	for _, n := range f.roster.Nodes() {
		if reason := n.Stranded(address, stored); reason != "" {
			stranded[n.Server.ServerID] = reason
		}
	}
	return stranded
}
