package roster

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/wire"
)

// Obstacle returns the first cause of what holds the node back: a step that is not done, or a failed unit. Either or both are nil.
// A unit comes before a later step that has failed or waits, as that step may need it. One that is at work may yet mend it.
func (n *Node) Obstacle() (*wire.StepReport, *wire.UnitReport) {
	step := n.UnfinishedStep()
	if step != nil && step.State != wire.StepFailed && step.State != wire.StepWaiting {
		return step, nil
	}
	for i, unit := range n.Report.Units {
		if unit.Failed && (step == nil || n.stepIndex(cmp.Or(unit.Step, "units")) < n.stepIndex(step.Name)) {
			return nil, &n.Report.Units[i]
		}
	}
	return step, nil
}

// UnfinishedStep returns the first step that is not done, or nil.
func (n *Node) UnfinishedStep() *wire.StepReport {
	at := slices.IndexFunc(n.Report.Steps, func(step wire.StepReport) bool { return step.State != wire.StepDone })
	if at < 0 {
		return nil
	}
	return &n.Report.Steps[at]
}

// stepIndex returns a step's place in the bring-up. One that the node does not have comes last.
func (n *Node) stepIndex(name string) int {
	at := slices.IndexFunc(n.Report.Steps, func(step wire.StepReport) bool { return step.Name == name })
	if at < 0 {
		return len(n.Report.Steps)
	}
	return at
}
