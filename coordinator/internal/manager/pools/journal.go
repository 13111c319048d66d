package pools

import (
	"errors"
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/state"
)

// journal records the ids of a round's members, and nothing else. It implements apply.Journal.
type journal struct{ round }

func (j journal) Known() map[plan.Key]string {
	return state.Read(j.state, func(v *state.View) map[plan.Key]string { return maps.Clone(v.Known) })
}

func (j journal) Surveyed(view apply.View) error {
	_, existing := view.Resources()
	found := map[plan.Key]string{}
	for _, resource := range slices.Backward(existing) {
		found[resource.Key] = resource.ID
	}
	j.state.Observe(func(live *state.Live) {
		for name, pooling := range j.nodes {
			j.surveyed[name] = true
			for _, key := range pooling.Members {
				j.know(live, key, found[key])
			}
		}
	})
	return j.run.Context.Err()
}

func (j journal) Boot(string) (provider.Boot, error) {
	return provider.Boot{}, errors.New("a change of members makes no server")
}

func (j journal) Started(plan.Task) {}

func (j journal) Finished(_ provider.Survey, task plan.Task, id string, failure error) error {
	j.state.Observe(func(live *state.Live) {
		j.spoilt[task.Node] = j.spoilt[task.Node] || failure != nil
		if task.Action != plan.Delete && id != "" {
			j.know(live, task.Key, id)
		} else if task.Action == plan.Delete && failure == nil && live.Known[task.Key] == task.ID {
			j.know(live, task.Key, "")
		}
	})
	return nil
}

// know leaves the record to a plan that has begun meanwhile.
func (j journal) know(live *state.Live, key plan.Key, id string) {
	if live.Run == j.run {
		live.Know(key, id)
	}
}
