package step

import (
	"testing"

	"github.com/muster/muster/internal/wire"
)

func TestANodeIsReadyOnlyWhileItsUnitsRun(t *testing.T) {
	running := wire.UnitReport{Name: "a.service"}
	pending := wire.UnitReport{Name: "b.service", State: "activating (start)", Pending: true}
	stopped := wire.UnitReport{Name: "c.service", Failed: true, Inactive: wire.UnitStopped}
	for _, c := range []struct {
		units []wire.UnitReport
		want  wire.NodeState
		says  string
	}{
		{[]wire.UnitReport{running}, wire.Ready, ""},
		{[]wire.UnitReport{running, pending}, wire.Configuring, "waiting for b.service, which is activating (start)"},
		{[]wire.UnitReport{pending, stopped}, wire.Failed, ""},
	} {
		done := &entry{hash: "1", record: record{Hash: "1"}, units: c.units}
		s := (&Runner{input: Input{Assignment: &wire.Assignment{}}, entries: []*entry{done}}).Status()
		if s.State != c.want || s.Steps[len(s.Steps)-1].Message != c.says {
			t.Errorf("with %+v: got %+v, want %s and %q", c.units, s, c.want, c.says)
		}
	}
}
