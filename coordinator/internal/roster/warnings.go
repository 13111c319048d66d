package roster

import (
	"slices"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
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
	warnings := slices.Clone(n.Report.Warnings)
	if n.Behind() && n.NeedsUpgrade() != "" {
		warnings = append(warnings, wire.Warning{
			ID:      "agent",
			Message: "it keeps its earlier settings, with any key or secret that has left the file, as " + n.NeedsUpgrade(),
			Advice:  "run muster upgrade; the node then takes its new settings",
		})
	}
	if n.Kind == setting.Master && n.Role.Ignition.Drift == setting.RestoreDrift && n.RunsEarlierLevel() {
		warnings = append(warnings, wire.Warning{
			ID:      "agent",
			Message: "its agent is too old to wait for a quorum before it restarts units to restore drift",
			Advice:  "run muster upgrade",
		})
	}
	if n.VolumeGrown && n.Role.Storage.Path != "" && n.Report.VolumeSize == 0 {
		warnings = append(warnings, wire.Warning{
			ID:      "volume",
			Message: "its volume has grown, and its agent is too old to grow the file system",
			Advice:  "run muster upgrade; the new agent then grows it",
		})
	}
	return warnings
}

// WithWarnings adds a ready node's warnings to its reason. Any other node's reason is left to what holds it up.
func WithWarnings(s client.Node) client.Node {
	if s.Phase != client.Ready {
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
