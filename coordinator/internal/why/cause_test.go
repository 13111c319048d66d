package why

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func TestTheServerComesBeforeItsConsole(t *testing.T) {
	for says, machine := range map[string]provider.Server{
		"is stopped":          {ServerID: "s", State: provider.Stopped},
		"in error: no host":   {ServerID: "s", State: provider.Faulty, Fault: "no host"},
		"gone from the cloud": {},
		"has not started":     {ServerID: "s", State: provider.Active},
	} {
		n := roster.Node{Wants: roster.Wants{Role: &cluster.Role{}}}
		n.Server, n.HadServer = machine, true
		finding := Tell(&n, client.Node{Phase: client.Failed}, &Console{Log: "Booting"}).Finding
		if finding == nil || !strings.Contains(finding.Message, says) {
			t.Errorf("want %q, got %+v", says, finding)
		}
	}
	n := reported(wire.Report{})
	n.Connected, n.Unreachable, n.Server = false, true, provider.Server{ServerID: "s", State: provider.Stopped}
	finding := Tell(&n, client.Node{Phase: client.Unreachable}, nil).Finding
	if !strings.Contains(finding.Advice, "muster start n") {
		t.Errorf("for a node that was ready, got %+v", finding)
	}
}

func TestTheFirstCauseIsBlamed(t *testing.T) {
	order := []string{"storage", "ignition", "units", "config-command"}
	for name, test := range map[string]struct {
		step     string
		state    wire.StepState
		unitStep string
		want     string
	}{
		"a hook behind a unit":             {"config-command", wire.StepFailed, "units", "unit-failed"},
		"the same, from an earlier agent":  {"config-command", wire.StepFailed, "", "unit-failed"},
		"a hook that may yet mend it":      {"config-command", wire.StepRunning, "units", ""},
		"a config that would mend it":      {"ignition", wire.StepFailed, "units", "step-failed"},
		"a config behind the volume":       {"ignition", wire.StepFailed, "storage", "unit-failed"},
		"units that wait behind the mount": {"units", wire.StepWaiting, "storage", "unit-failed"},
	} {
		report := wire.Report{Units: []wire.UnitReport{{Name: "u", Step: test.unitStep, Failed: true}}}
		for _, step := range order {
			state := wire.StepDone
			if step == test.step {
				state = test.state
			}
			report.Steps = append(report.Steps, wire.StepReport{Name: step, State: state, Log: []string{"output of " + step}})
		}
		n := reported(report)
		story, got := Tell(&n, client.Node{}, nil), ""
		if story.Finding != nil {
			got = story.Finding.ID
		}
		if got != test.want || (got != "" && !strings.Contains(strings.Join(story.Evidence, "\n"), "output of "+test.step)) {
			t.Errorf("%s: got %q with %q, want %q", name, got, story.Evidence, test.want)
		}
	}
}

func TestARebootIsNoFault(t *testing.T) {
	n := reported(wire.Report{})
	n.Connected, n.Unreachable, n.RebootBegan = false, true, time.Now()
	if finding := Tell(&n, client.Node{Phase: client.Configuring}, nil).Finding; finding != nil {
		t.Errorf("got %+v", finding)
	}
	if finding := Tell(&n, client.Node{Phase: client.Unreachable}, nil).Finding; finding == nil {
		t.Error("a reboot that has run out of time has no finding")
	}
}
