package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/roster"
)

func statusOf(phases ...roster.Phase) (status fleet.Status) {
	for i, phase := range phases {
		status.Nodes = append(status.Nodes, roster.Status{Name: fmt.Sprint("node-", i), Phase: phase, Reason: strings.Repeat("é", 100)})
	}
	return status
}

func TestFrameFitsAndShowsWhatIsNotReady(t *testing.T) {
	status := statusOf(append(slices.Repeat([]roster.Phase{roster.Ready}, 50), slices.Repeat([]roster.Phase{roster.Failed}, 20)...)...)
	rows := frame(status, 0, 60, 10)
	text := strings.Join(rows, "\n")
	if len(rows) != 9 || !strings.Contains(text, "70 nodes (50 ready, 20 failed)") || !strings.Contains(rows[1], "node-50") || !strings.Contains(text, "and 63 more") {
		t.Errorf("got:\n%s", text)
	}
	for _, row := range rows {
		if len(row) >= 60 {
			t.Errorf("%q would wrap", row)
		}
	}
}

func TestWhenWaitingCanStillHelp(t *testing.T) {
	working := statusOf(roster.Ready)
	working.Work.Running = true
	for _, test := range []struct {
		status fleet.Status
		noWait bool
		want   outlook
	}{
		{statusOf(), false, finished},
		{working, true, underWay},
		{fleet.Status{InDoubt: 1}, false, underWay},
		{statusOf(roster.Booting), true, finished},
		{statusOf(roster.Failed, roster.Configuring), false, underWay},
		{statusOf(roster.Ready, roster.Unreachable), false, stuck},
	} {
		if got := assess(test.status, test.noWait); got != test.want {
			t.Errorf("%+v: got %d, want %d", test, got, test.want)
		}
	}
}
