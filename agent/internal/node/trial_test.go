package node

import (
	"context"
	"errors"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

func TestANewAgentMustLeaveTheNodeNoWorseOff(t *testing.T) {
	s := func(name string, state wire.StepState) wire.Report {
		return wire.Report{Steps: []wire.StepReport{{Name: name, State: state, Message: "port in use"}}}
	}
	for _, c := range []struct {
		wasReady bool
		state    wire.NodeState
		report   wire.Report
		want     string
	}{
		{true, wire.Ready, s("config-command", wire.StepDone), ""},
		{true, wire.Configuring, s("config-command", wire.StepRunning), "it would run the step config-command again"},
		{false, wire.Configuring, s("config-command", wire.StepPending), "it would run the step config-command again"},
		{true, wire.Configuring, s("brand-new", wire.StepRunning), ""},
		{true, wire.Configuring, s("config-command", wire.StepDone), "the node does not become ready"},
		{true, wire.Failed, s("gossip", wire.StepFailed), "gossip fails: port in use"},
		{true, wire.Failed, wire.Report{Units: []wire.UnitReport{{Name: "a.service", Failed: true}}}, "it finds the unit a.service failed"},
		{true, wire.Failed, wire.Report{Units: []wire.UnitReport{{Name: "a.service", Failed: true, Inactive: wire.UnitStopped}}}, ""},
		{false, wire.Failed, s("gossip", wire.StepFailed), ""},
	} {
		if got := (attempt{Done: []string{"config-command"}, Ready: c.wasReady}).shortfall(c.state, c.report); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestAnAgentOnTrialRunsNoStepAndRestoresNoDrift(t *testing.T) {
	over, cancel := context.WithCancel(t.Context())
	cancel()
	for _, s := range watchOnly(bringUp(host.NewProcess(t.TempDir(), nil))) {
		if err := s.Run(over, step.Input{}, nil); !errors.Is(err, context.Canceled) || s.Keep != nil {
			t.Errorf("step %s gave %v, or has a Keep", s.Name, err)
		}
	}
}
