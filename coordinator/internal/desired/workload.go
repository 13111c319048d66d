package desired

import (
	"bytes"
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Inputs are what templates read of the running cluster. They change with no new revision, and go out in batches all the same.
// Their maps are replaced, never changed.
type Inputs struct {
	// Members has each role that a template reads, as of when all its nodes last had their addresses.
	Members map[string][]workload.Member `json:"members,omitempty"`
	// Shared has each load balancer and virtual IP, as of when it last had its addresses.
	Shared cluster.SharedIPs `json:"shared,omitempty"`
	// Published is by role, and then by name.
	Published map[string]map[string]Published `json:"published,omitempty"`
}

// Published is a value that a node has published, and the server that it came from.
type Published struct {
	Value []byte        `json:"value"`
	From  wire.Identity `json:"from"`
}

// Values returns all that the State's templates can read.
func (s State) Values() workload.Values {
	values := workload.Values{Secrets: s.SecretValues(), Members: s.Inputs.Members, SharedIPs: s.Inputs.Shared,
		Published: map[string]map[string][]byte{}}
	for role, published := range s.Inputs.Published {
		values.Published[role] = map[string][]byte{}
		for name, p := range published {
			values.Published[role][name] = p.Value
		}
	}
	return values
}

// Unpublished names the values that a role has yet to publish, sorted.
func (s State) Unpublished(role *cluster.Role) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(role.Publish)), func(name string) bool {
		return s.Inputs.Published[role.Name][name].Value != nil
	})
}

// emptyConfig stands in for the Ignition config of a role that has only files and units.
var emptyConfig = []byte(`{"ignition":{"version":"3.4.0"}}`)

// withSecrets fills in the secrets that an assignment's hieradata refers to. Only a node that writes hieradata gets them.
func withSecrets(a wire.Assignment, secrets map[string][]byte) wire.Assignment {
	if len(secrets) == 0 || (a.Adopted && !slices.Contains(a.AdoptedSteps, "hiera")) {
		return a
	}
	// Hiera would take %{ in a secret for the start of a lookup.
	literal := map[string][]byte{}
	for name, value := range secrets {
		literal[name] = bytes.ReplaceAll(value, []byte("%{"), []byte("%{literal('%')}{"))
	}
	asItIs := func(text string) string { return text }
	a.ExtraConfig = cluster.WithSecrets(a.ExtraConfig, literal, asItIs)
	a.Steps.ExtraConfig = cluster.WithSecrets(a.Steps.ExtraConfig, literal, asItIs)
	return a
}

// adoptedWorkload returns the part of a role's workload that its adopted servers get, or nil. They run no setup, and publish nothing.
func (s State) adoptedWorkload(role *cluster.Role, values workload.Values) *wire.Workload {
	own := *role
	own.Workload = cluster.Workload{}
	if slices.Contains(role.AdoptedSteps, "ignition") {
		own.After, own.ManagedBy, own.Files, own.Units = role.After, role.ManagedBy, role.Files, role.Units
	}
	if slices.Contains(role.AdoptedSteps, wire.HealthStep) {
		own.Health = role.Health
	}
	return workload.Compile(s.Bundle, &own, values)
}
