package node

import (
	"context"
	"slices"

	"github.com/muster/muster/agent/internal/step"
)

// permitted returns the steps that this node may run. An adopted server has only those that its assignment names.
// Its own config says that it is adopted, so an assignment that is silent on the matter starts nothing.
func (n *node) permitted(all []step.Step) []step.Step {
	if !n.config.Adopted {
		return all
	}
	for i, s := range all {
		all[i].Needs = func(in step.Input) any {
			if !slices.Contains(in.Assignment.AdoptedSteps, s.Name) {
				return nil
			}
			return s.Needs(in)
		}
		if s.Undo == nil {
			continue
		}
		all[i].Undo = func(ctx context.Context, in step.Input, job step.Job) error {
			if !slices.Contains(in.Assignment.AdoptedSteps, s.Name) {
				return nil // what the step left is the operator's from now on
			}
			return s.Undo(ctx, in, job)
		}
	}
	return all
}
