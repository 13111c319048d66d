package why

import (
	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// addDrift lists a node's drift, which is the finding only when nothing worse is.
func addDrift(s *api.Story, drift *wire.Drift) {
	if drift == nil {
		return
	}
	for _, d := range drift.Restored {
		s.Timeline = append(s.Timeline, api.Milestone{Time: drift.RestoredAt, Stage: "drift", What: "restored " + d.String()})
	}
	for _, d := range drift.Found {
		s.Timeline = append(s.Timeline, api.Milestone{Stage: "drift", What: d.String()})
	}
	if more := drift.Count - len(drift.Found); more > 0 {
		s.Timeline = append(s.Timeline, api.Milestone{Stage: "drift", What: "and " + text.Count(more, "other")})
	}
	if drift.Message != "" {
		s.Timeline = append(s.Timeline, api.Milestone{Stage: "drift", What: drift.Message})
	}
	if s.Finding != nil || drift.Count == 0 {
		return
	}
	advice := "put that in the config, or run muster retry " + s.Node.Name + " to undo it, as ignition.drift: restore would"
	if drift.AwaitsTurn {
		advice = "muster plan names what holds its turn up, if anything does"
	} else if drift.Message != "" {
		advice = "mend the cause above; muster retry " + s.Node.Name + " then ends the wait for the next restore"
	}
	s.Finding = found("drifted", "it differs from its Ignition config: "+roster.ListDrift(drift.Found, drift.Count), advice)
}
