package node

import (
	"context"
	"slices"

	"github.com/muster/muster/agent/internal/steps"
)

// permitted returns the steps that this node may run. An adopted server has only those that its assignment names.
// Its own config says that it is adopted, so an assignment that is silent on the matter starts nothing.
func (n *node) permitted(all []steps.Step) []steps.Step {
	if !n.config.Adopted {
		return all
	}
	for i, step := range all {
		all[i].Needs = func(in steps.Input) any {
			if !slices.Contains(in.Assignment.AdoptedSteps, step.Name) {
				return nil
			}
			return step.Needs(in)
		}
		if step.Undo == nil {
			continue
		}
		all[i].Undo = func(ctx context.Context, in steps.Input, job steps.Job) error {
			if !slices.Contains(in.Assignment.AdoptedSteps, step.Name) {
				return nil // what the step left is the operator's from now on
			}
			return step.Undo(ctx, in, job)
		}
	}
	return all
}
