package roster

import (
	"slices"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// maxWarnings is how many of a report's are kept.
const maxWarnings = 8

func cleanWarnings(warnings []wire.Warning) (clean []wire.Warning) {
	for _, w := range warnings[:min(len(warnings), maxWarnings)] {
		clean = append(clean, wire.Warning{
			ID:      text.Line(w.ID, maxName),
			Message: text.Line(w.Message, maxMessage),
			Advice:  text.Line(w.Advice, maxMessage),
		})
	}
	return clean
}

// warnings returns the node's own, and those that its agent is too old to give.
func (n *Node) warnings() []wire.Warning {
	if !n.Wanted() || !n.Reported() {
		return nil
	}
	if n.VolumeGrown && n.Role.Storage.Path != "" && n.Report.VolumeSize == 0 {
		return append(slices.Clone(n.Report.Warnings), wire.Warning{
			ID:      "volume",
			Message: "its volume has grown, and its agent is too old to grow the file system",
			Advice:  "run muster upgrade; the new agent then grows it",
		})
	}
	return n.Report.Warnings
}

// WithWarnings adds a ready node's warnings to its reason. Any other node's reason is left to what holds it up.
func (s Status) WithWarnings() Status {
	if s.Phase != Ready {
		return s
	}
	for _, w := range s.Warnings {
		if s.Reason != "" {
			s.Reason += "; "
		}
		s.Reason += "warning: " + w.Message
	}
	return s
}
