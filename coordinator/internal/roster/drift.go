package roster

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func cleanDrift(d *wire.Drift) *wire.Drift {
	if d == nil {
		return nil
	}
	clean := func(list []wire.Difference) (kept []wire.Difference) {
		for _, one := range list[:min(len(list), wire.MaxDifferences)] {
			kept = append(kept, wire.Difference{Name: text.Line(one.Name, maxName), What: text.Line(one.What, maxName)})
		}
		return kept
	}
	return &wire.Drift{Count: max(d.Count, len(d.Found)), Found: clean(d.Found), Message: text.Line(d.Message, maxMessage),
		AwaitsTurn: d.AwaitsTurn,
		Restored:   clean(d.Restored), RestoredCount: max(d.RestoredCount, len(d.Restored)), RestoredAt: d.RestoredAt.UTC()}
}

// AwaitsRestore reports whether a master waits for a turn to put back its drift. It restores nothing while a step is left to do.
func (n *Node) AwaitsRestore() bool {
	unfinished := slices.ContainsFunc(n.Report.Steps, func(step wire.StepReport) bool { return step.State != wire.StepDone })
	return n.Kind == setting.Master && n.Report.Drift != nil && n.Report.Drift.AwaitsTurn && !unfinished
}

// RetryOnDrift says what a retry does about the node's drift, or nothing if it has none.
func (n *Node) RetryOnDrift() string {
	drift := n.Report.Drift
	switch {
	case drift == nil || drift.Count == 0:
		return ""
	case n.RunsEarlierLevel():
		return "Its agent is too old to put back its drift: run muster upgrade, and then retry again."
	case n.Kind == setting.Master:
		return "It will put back " + ListDrift(drift.Found, drift.Count) + ". To restart a unit, it waits until the quorum can spare it."
	}
	return "It will put back " + ListDrift(drift.Found, drift.Count) + "."
}

// ListDrift names the first few of count differences on one line.
func ListDrift(list []wire.Difference, count int) string {
	var names []string
	for _, d := range list[:min(len(list), 2)] {
		names = append(names, d.String())
	}
	if count > len(names) {
		names = append(names, text.Count(count-len(names), "other"))
	}
	return strings.Join(names, ", ")
}

// WithDrift adds a ready node's drift to its reason.
func WithDrift(s client.Node) client.Node {
	if s.Phase == client.Ready && s.Drifted() {
		s.Reason = strings.TrimPrefix(s.Reason+"; drifted: "+ListDrift(s.Drift.Found, s.Drift.Count), "; ")
	}
	return s
}
