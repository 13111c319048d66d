package plan

import (
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/configdiff"
)

// Impact is what a plan does to the nodes of one role that run on the same settings now.
type Impact struct {
	Role string `json:"role"`
	// Nodes are those that keep their servers. With none, the rest is what differs for the role's new servers.
	Nodes []string `json:"nodes,omitempty"`
	// Rollout means that the nodes take the change in batches, and not at once.
	Rollout bool              `json:"rollout,omitempty"`
	Paths   []configdiff.Item `json:"paths,omitempty"`
	Units   []configdiff.Item `json:"units,omitempty"`
	// Note says what the plan cannot tell.
	Note string `json:"note,omitempty"`
}

// Problem is something that is wrong with the fleet now, whatever the plan changes.
type Problem struct {
	// ID names its kind, such as "rollout-stopped" or "drifted".
	ID      string `json:"id"`
	Node    string `json:"node,omitempty"`
	Message string `json:"message"`
}

// WithoutSecrets returns a provider's changes as they may be shown.
func WithoutSecrets(changes []Change) []Change {
	changes = slices.Clone(changes)
	for i := range changes {
		fields := slices.Clone(changes[i].Fields)
		for j, field := range fields {
			level := cluster.SecrecyOfField(field.Name)
			fields[j].From, fields[j].To = level.Show(field.From), level.Show(field.To)
		}
		changes[i].Fields = fields
	}
	return changes
}
