package doctor

import (
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// Nodes fails if a node has failed, as it has when a unit is stopped, and warns of any other that is not ready or has a warning.
func Nodes(nodes []client.Node) api.Check {
	const check, fix = "nodes", "muster why NODE gives the cause; muster retry NODE starts a stopped unit, or runs a failed step again"
	var failed, unready, warned []string
	for _, n := range nodes {
		described := strings.TrimSuffix(n.Name+" is "+n.Phase+": "+n.Reason, ": ")
		if n.Phase == client.Failed {
			failed = append(failed, described)
		} else if n.Phase != client.Ready {
			unready = append(unready, described)
		} else if len(n.Warnings) > 0 {
			warned = append(warned, n.Name+": "+n.Warnings[0].Message)
		}
	}
	message := strings.Join(text.Abridge(slices.Concat(failed, unready, warned), 8), "; ")
	switch {
	case len(failed) > 0:
		return found(check, Fail, message, fix)
	case len(unready) > 0:
		return found(check, Warn, message, "muster wait returns once they are ready; muster why NODE says what holds one back")
	case len(warned) > 0:
		return found(check, Warn, message, "muster why NODE says what to do about each warning")
	}
	return Outcome(check, nil, text.Count(len(nodes), "node")+" ready", "")
}
