package plan

import (
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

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

// Describe returns changes as the API shows them.
func Describe(changes ...Change) (shown []client.Change) {
	for _, c := range changes {
		shown = append(shown, client.Change{Action: string(c.Action), Kind: c.Kind, Name: c.Name, Node: c.Node, ID: c.ID,
			Reason: c.Reason, Fields: c.Fields, Destructive: c.Destructive, Optional: c.Optional})
	}
	return shown
}
