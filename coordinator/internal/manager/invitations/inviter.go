package invitations

import (
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// maxAtOnce bounds the invitations that one node makes at a time, so that a large role does not swamp it.
const maxAtOnce = 4

// ableInviters returns, by role, the nodes that may be asked. Those are the ready ones or, while a role has none, all that are set up:
// a service may only become healthy once others have joined it. A node that may be on its way out of the service is never asked.
func ableInviters(v *state.View) map[string][]string {
	able, ready := map[string][]string{}, map[string][]string{}
	for _, n := range v.Roster.Nodes() {
		setUp := n.Report.Setup.Outcome == wire.Succeeded || n.TakenOver
		if !n.Wanted() || n.Adopted || !v.Links[n.Name].Greeted() || !setUp || n.Turn.Committed() {
			continue
		}
		able[n.RoleName] = append(able[n.RoleName], n.Name)
		if n.Summary.State == wire.Ready {
			ready[n.RoleName] = append(ready[n.RoleName], n.Name)
		}
	}
	maps.Copy(able, ready)
	return able
}

// leastBusy returns the candidate that makes the fewest invitations, or "" if none can make another.
func leastBusy(candidates []string, inviters map[string]string) string {
	if len(candidates) == 0 {
		return ""
	}
	load := map[string]int{}
	for _, inviter := range inviters {
		load[inviter]++
	}
	best := slices.MinFunc(candidates, func(a, b string) int { return load[a] - load[b] })
	if load[best] >= maxAtOnce {
		return ""
	}
	return best
}
