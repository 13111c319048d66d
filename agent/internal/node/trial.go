package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

// watchOnly returns steps that watch as usual and do no work: an agent on trial leaves the node as it found it.
func watchOnly(all []step.Step) []step.Step {
	wait := func(ctx context.Context, _ step.Input, _ step.Job) error {
		<-ctx.Done()
		return ctx.Err()
	}
	for i, s := range all {
		all[i] = step.Step{Name: s.Name, Needs: s.Needs, Timeout: s.Timeout, Watch: s.Watch, Run: wait}
	}
	return all
}

// reportTrialHealth keeps the watcher informed, and stops the node if that has gone.
func (n *node) reportTrialHealth(ctx context.Context) {
	defer n.stop()
	var before *session
	n.upgrader.self.ReportHealth(ctx, func() (problem string) {
		n.checkAlive(ctx)
		n.locked(func() {
			switch s := n.session; {
			case n.uplinkTrouble != "":
				problem = "its uplink is not open: " + n.uplinkTrouble
			case s == nil || s != before || !s.answered:
				problem = "its uplink does not stay open"
			case s.sentReport.AgentVersion == "":
				problem = "it has not reported"
			default:
				problem = n.upgrader.attempt.shortfall(n.summary.State, n.report)
			}
			before = n.session
		})
		return problem
	})
}

// shortfall says how a node under the new agent is worse off than before. A step that only the new agent has is no fault.
func (a attempt) shortfall(state wire.NodeState, report wire.Report) string {
	for _, s := range report.Steps {
		if s.State != wire.StepDone && slices.Contains(a.Done, s.Name) {
			return fmt.Sprintf("it would run the step %s again", s.Name)
		} else if s.State == wire.StepFailed && a.Ready {
			return fmt.Sprintf("%s fails: %s", s.Name, s.Message)
		}
	}
	switch {
	case !a.Ready || state == wire.Ready:
		return ""
	case state == wire.Failed && report.OnlyInactiveUnits():
		return "" // an agent on trial stops no unit, and may be the first to notice one that is not running
	case state == wire.Configuring && slices.ContainsFunc(report.Steps, func(s wire.StepReport) bool { return s.State != wire.StepDone }):
		return ""
	}
	failed := ""
	if at := slices.IndexFunc(report.Units, func(u wire.UnitReport) bool { return u.Failed }); at >= 0 {
		failed = "it finds the unit " + report.Units[at].Name + " failed"
	}
	return cmp.Or(failed, "the node does not become ready")
}
