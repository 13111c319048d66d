package roster

import (
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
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
		Restored: clean(d.Restored), RestoredCount: max(d.RestoredCount, len(d.Restored)), RestoredAt: d.RestoredAt.UTC()}
}

// Drifted reports whether the node last said that it differs from its config.
func (s Status) Drifted() bool { return s.Drift != nil && s.Drift.Count > 0 }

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
func (s Status) WithDrift() Status {
	if s.Phase == Ready && s.Drifted() {
		s.Reason = strings.TrimPrefix(s.Reason+"; drifted: "+ListDrift(s.Drift.Found, s.Drift.Count), "; ")
	}
	return s
}
