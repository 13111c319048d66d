package doctor

import (
	"strings"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/text"
)

// Nodes fails if a node has failed, as it has when a unit is stopped, and warns of any other that is not ready.
func Nodes(nodes []roster.Status) Finding {
	const check, fix = "nodes", "muster why NODE gives the cause; muster retry NODE starts a stopped unit, or runs a failed step again"
	var failed, unready []string
	for _, n := range nodes {
		described := strings.TrimSuffix(n.Name+" is "+string(n.Phase)+": "+n.Reason, ": ")
		if n.Phase == roster.Failed {
			failed = append(failed, described)
		} else if n.Phase != roster.Ready {
			unready = append(unready, described)
		}
	}
	message := strings.Join(text.Abridge(append(failed, unready...), 8), "; ")
	switch {
	case len(failed) > 0:
		return Finding{check, Fail, message, fix}
	case len(unready) > 0:
		return Finding{check, Warn, message, "muster wait returns once they are ready; muster why NODE says what holds one back"}
	}
	return Outcome(check, nil, text.Count(len(nodes), "node")+" ready", "")
}
