// Package plan works out the difference between what is wanted and what exists. It does no I/O.
package plan

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// Key names a resource within one cluster.
type Key struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (k Key) String() string { return k.Kind + " " + k.Name }

// Server is the kind of a node's server in every provider. Its name is the node's.
const Server = "server"

// Port is the kind of what holds a node's address, in a provider that has such a thing.
const Port = "port"

// Volume is the kind of a node's volume, in a provider that has them.
const Volume = "volume"

// Resource is something in a cloud that muster wants, or has made. What muster only looks up is no Resource.
type Resource struct {
	Key
	// Node is the node that the resource belongs to, if any.
	Node string
	// Fields are compared by name; one that only the wanted or only the existing resource has is not compared.
	// Providers write values in one canonical form, so that equal meanings are equal text.
	Fields []Field
	// Needs are made before this resource and deleted after it, as are those that Fields refer to.
	// On an existing resource they order its deletion.
	Needs []Key
	// Unbound, on a wanted resource, means that it cannot be made while a server that needs it exists.
	Unbound bool
	// Rebuildable, on a wanted server, means that a rebuild can stand in for a replacement that only a new root disk calls for.
	Rebuildable bool

	// The rest describes an existing resource.

	ID string
	// Generation is what a server was marked with when it was made. It tells a restored coordinator whose certificate to take.
	Generation uint64
	// Precious marks what may hold data, or an address that others rely on. Deleting or replacing it needs the operator's word.
	Precious bool
	// Unfinished says why a resource with the right fields is not usable yet. It gets an update, to wait for it or finish it.
	Unfinished string
	// Broken says why a resource has to be replaced.
	Broken string
	// Stale says why a server needs a new root disk and a new generation, by a rebuild or a replacement.
	Stale string
	// Unconfirmed marks a server that has been resized, and may still go back. Judged means that its node's turn will see to that.
	Unconfirmed, Judged bool
	// TakenOver marks a server that still runs what another tool put on it.
	TakenOver bool
	// Tolerable marks a broken resource that may still serve, so that the operator can do without its replacement.
	Tolerable bool
}

// Field is one property of a resource.
type Field struct {
	Name  string
	Value string
	// Refs, on a wanted resource, add the ids of other resources to Value. The existing resource's Value is then
	// JoinIDs of the ids that it holds, and the wanted one's is JoinIDs of any that were looked up.
	Refs []Key
	// Fixed, on a wanted resource, means that only a replacement can change the field.
	Fixed bool
	// Means, on a wanted server, is how the cloud can change the field and keep the server. With Rebuild, the field is Fixed too.
	Means Means
}

// Means is a way to change a server that keeps its id, and restarts it.
type Means string

const (
	// Resize is an Update.
	Resize Means = "resize"
	// Rebuild is a Replace in all but its calls: the root disk is lost, and the node starts a new generation.
	Rebuild Means = "rebuild"
)

// Loss returns what stands for a destructive change among those that the operator has agreed to. Agreeing to a rebuild does not
// let the server be deleted.
func Loss(id string, means Means) string {
	if means == Rebuild {
		return "root-disk/" + id
	}
	return id
}

// Action is what a change does.
type Action string

// The actions. A replacement is a deletion and then a creation.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
)

// Change is one line of a plan.
type Change struct {
	Action Action `json:"action"`
	// Means is set where a server's Update or Replace is made by one.
	Means Means `json:"means,omitempty"`
	Key
	Node string `json:"node,omitempty"`
	// ID is the id of the existing resource, if there is one.
	ID     string               `json:"id,omitempty"`
	Reason string               `json:"reason"`
	Fields []client.FieldChange `json:"fields,omitempty"`
	// Destructive marks the deletion or replacement of a precious resource.
	Destructive bool `json:"destructive,omitempty"`
	// Optional marks a destructive change that an approval may leave out, with all that follows from it.
	Optional bool `json:"optional,omitempty"`
	// Duplicate marks the deletion of a second resource under one key.
	Duplicate bool `json:"-"`

	// needs come from the wanted resource, and holds from the existing one.
	needs, holds []Key
	unbound      bool
}

// Verb says what is done.
func (c Change) Verb() string { return cmp.Or(string(c.Means), string(c.Action)) }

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
		shown = append(shown, client.Change{Action: c.Verb(), Kind: c.Kind, Name: c.Name, Node: c.Node, ID: c.ID,
			Reason: c.Reason, Fields: c.Fields, Destructive: c.Destructive, Optional: c.Optional})
	}
	return shown
}
