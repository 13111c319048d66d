package why

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func reported(report wire.Report) roster.Node {
	now := time.Now()
	var n roster.Node
	n.Name, n.Role, n.Connected, n.Signed, n.Report = "n", &cluster.Role{}, true, []byte{1}, report
	n.Planned, n.Requested, n.Active, n.Enrolled = now, now, now, now
	return n
}

func TestTimelineIsInOrder(t *testing.T) {
	n := reported(wire.Report{UserData: time.Now(), Steps: []wire.StepReport{{Name: "hosts", State: wire.StepDone}}, Units: []wire.UnitReport{{Name: "u"}}})
	story := Tell(&n, client.Node{}, nil)
	var stages []string
	for _, event := range story.Timeline {
		stages = append(stages, event.Stage)
	}
	if !slices.Equal(stages, []string{"plan", "cloud", "cloud", "cloud-init", "enrolment", "step hosts", "unit u"}) || story.Finding != nil {
		t.Errorf("got %v and %+v", stages, story.Finding)
	}
}

func TestAServerRanBeforeItsAgentCalled(t *testing.T) {
	n := reported(wire.Report{})
	n.Active = n.Enrolled.Add(time.Second)
	timeline := Tell(&n, client.Node{}, nil).Timeline
	if len(timeline) != 4 || !slices.IsSortedFunc(timeline, func(a, b api.Milestone) int { return a.Time.Compare(b.Time) }) {
		t.Errorf("the timeline is %+v", timeline)
	}
}

func TestFindingAndEvidence(t *testing.T) {
	silent := roster.Node{Wants: roster.Wants{Role: &cluster.Role{}}}
	refused := silent
	refused.Refusal = &wire.Refusal{Cause: wire.CauseTokenSpent, Message: "spent at noon"}
	for _, test := range []struct {
		node         roster.Node
		console      *Console
		id, evidence string
	}{
		{reported(wire.Report{Steps: []wire.StepReport{{State: wire.StepFailed, Log: []string{"E: no package"}}}}), nil, "step-failed", "E: no package"},
		{reported(wire.Report{Units: []wire.UnitReport{{}, {Failed: true, Journal: []string{"segfault"}}}}), nil, "unit-failed", "segfault"},
		{silent, &Console{Log: "muster-boot: clock: it reads 1970\nlogin:"}, "clock", "it reads 1970"},
		{silent, &Console{Err: errors.New("Nova is down")}, "no-server", "Nova is down"},
		{refused, &Console{Log: "muster-boot: installed: ok"}, "token-spent", "spent at noon"},
	} {
		story := Tell(&test.node, client.Node{Phase: client.Failed}, test.console)
		if story.Finding == nil || story.Finding.ID != test.id || !strings.Contains(strings.Join(story.Evidence, "\n"), test.evidence) {
			t.Errorf("want %s with %q, got %+v and %q", test.id, test.evidence, story.Finding, story.Evidence)
		}
	}
}
