package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func TestDriftIsCleanedAtTheDoor(t *testing.T) {
	bad := "\x1b[2J\n" + strings.Repeat("x", 5000)
	many := slices.Repeat([]wire.Difference{{Name: bad, What: bad}}, 1000)
	var n roster.Node
	n.Report = roster.CleanReport(wire.Report{Drift: &wire.Drift{Count: -1, Found: many, Restored: many, Message: bad}})
	reason := withWarnings(client.Node{Phase: client.Ready, Drift: n.Report.Drift}).Reason
	if all := fmt.Sprint(*n.Report.Drift, reason); strings.ContainsAny(all, "\x1b\n") || len(all) > 40_000 || !strings.HasSuffix(reason, ", 998 others") {
		t.Errorf("kept %d bytes, and the reason is %q", len(all), reason)
	}
}
