package workloads

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// Outputs returns the names of the spec's outputs, sorted.
func (m *Manager) Outputs() ([]string, error) {
	spec := m.state.Desired()
	if !spec.Live() {
		return nil, state.ErrNoCluster
	}
	return append([]string{}, slices.Sorted(maps.Keys(spec.Spec().Outputs))...), nil
}

// Output works one out from the cluster as it is now.
func (m *Manager) Output(name string) (api.Output, error) {
	spec, err := state.Try(m.state, func(v *state.View) (desired.State, error) {
		spec := v.Desired
		if !spec.Live() {
			return spec, state.ErrNoCluster
		}
		roles := censusOf(v)
		spec.Inputs.Shared = workload.SharedFrom(spec.Spec(), v.Shared, nil)
		spec.Inputs.Members = map[string][]workload.Member{}
		for _, role := range spec.Spec().Roles {
			if members, whole := roles.members(role.Name); whole {
				spec.Inputs.Members[role.Name] = members
			}
		}
		return spec, v.CheckWhole()
	})
	if err != nil {
		return api.Output{}, err
	}
	if _, known := spec.Spec().Outputs[name]; !known {
		names := cmp.Or(text.List(slices.Sorted(maps.Keys(spec.Spec().Outputs)), 20), "none")
		return api.Output{}, api.WithKind(client.ErrNotFound, fmt.Errorf("there is no output %q: the cluster file has %s", name, names))
	}
	value, private, err := workload.Output(spec.Bundle, name, spec.Values())
	if err != nil {
		return api.Output{}, api.WithKind(client.ErrUnavailable, fmt.Errorf("cannot work out the output %s: %w", name, err))
	}
	return api.Output{Value: value, Private: private}, nil
}
