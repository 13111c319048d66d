package node

import (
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
	}
	return all
}
