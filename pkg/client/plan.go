package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/cluster"
)

// PlanRequest has one of the fields from Bundle to TakeOver set.
type PlanRequest struct {
	// Bundle is a cluster file, from cluster.Load.
	Bundle  *cluster.Bundle `json:"bundle,omitempty"`
	Destroy bool            `json:"destroy,omitempty"`
	Scale   *Scale          `json:"scale,omitempty"`
	// Remove and Replace name nodes.
	Remove  []string `json:"remove,omitempty"`
	Replace []string `json:"replace,omitempty"`
	Adopt   *Adopt   `json:"adopt,omitempty"`
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// RotateSecret names a generated secret that is to get a new value.
	RotateSecret string `json:"rotateSecret,omitempty"`
	// Undo goes back to the spec from before the last change.
	Undo     bool       `json:"undo,omitempty"`
	TakeOver []TakeOver `json:"takeOver,omitempty"`

	SkipDrain      bool `json:"skipDrain,omitempty"`
	SkipMembership bool `json:"skipMembership,omitempty"`
	// Digest asks for the plan's.
	Digest bool `json:"digest,omitempty"`
	// AllowNamesake lets Bundle found a cluster although another state directory has made one of that name.
	AllowNamesake bool `json:"allowNamesake,omitempty"`
	// Orphans turns Destroy on a cluster whose state is lost.
	Orphans *Orphans `json:"orphans,omitempty"`
}

// Scale is a role's new count.
type Scale struct {
	Role  string `json:"role"`
	Count int    `json:"count"`
}

// UnmarshalJSON refuses a Scale with no count, which would otherwise ask for every node of the role to be deleted.
func (s *Scale) UnmarshalJSON(data []byte) error {
	var given struct {
		Role  string `json:"role"`
		Count *int   `json:"count"`
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&given); err != nil {
		return err
	}
	if given.Count == nil {
		return errors.New("scale needs a count")
	}
	*s = Scale{given.Role, *given.Count}
	return nil
}

// Adopt names an existing server, and the role that it joins.
type Adopt struct {
	Role string `json:"role"`
	Node string `json:"node"`
}

// TakeOver names an adopted node whose server is to be muster's. ServerID is needed where the server has another name than the node.
type TakeOver struct {
	Node     string `json:"node"`
	ServerID string `json:"serverID,omitempty"`
}

// Upgrade asks for every node to run one agent.
type Upgrade struct {
	// To is a version or an id. Empty means the agent that came with the daemon.
	To string `json:"to,omitempty"`
}

// Orphans are the resources of a cluster that the store does not hold.
type Orphans struct {
	// Bundle says where to look.
	Bundle *cluster.Bundle `json:"bundle"`
	// Mark is that cluster's id. Without one, the refusal names those that are found.
	Mark string `json:"mark,omitempty"`
}

// Plan is what a request would change.
type Plan struct {
	// ID is for Approve. The daemon keeps its last eight plans, until it stops. It is empty when there is no cluster to destroy.
	ID string `json:"id,omitempty"`
	// Digest is the same for two plans only if the request, the stored spec and the cloud were. It is made with a key of the cluster's.
	Digest  string `json:"digest,omitempty"`
	Cluster string `json:"cluster"`
	// Revision is that of the stored spec. The plan runs against no other.
	Revision int      `json:"revision"`
	Changes  []Change `json:"changes"`
	Notes    []string `json:"notes,omitempty"`
	// Named has the ids of the losses that the request stands for by itself: the servers that it names, and those agreed before.
	Named []string `json:"named,omitempty"`
	// Undoes says what a file would undo of commands that have edited the stored spec.
	Undoes []string `json:"undoes,omitempty"`
	// Impacts say what new settings do to the nodes, and Problems what is wrong with the fleet now.
	Impacts  []Impact  `json:"impacts,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
}

// Destructive returns the changes that lose something.
func (p Plan) Destructive() []Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return !c.Destructive })
}

// Summary names the first ten changes on one line, with the destructive ones ahead.
func (p Plan) Summary() string {
	var destructive, others []string
	for _, c := range p.Changes {
		if line := c.Action + " " + c.String(); c.Destructive {
			destructive = append(destructive, line)
		} else {
			others = append(others, line)
		}
	}
	return cmp.Or(text.List(append(destructive, others...), 10), "no changes")
}

// Impact is what a plan does to the nodes of one role that run on the same settings now.
type Impact struct {
	Role string `json:"role"`
	// Nodes are those that keep their servers. With none, the rest is what differs for the role's new servers.
	Nodes []string `json:"nodes,omitempty"`
	// Rollout means that the nodes take the change in batches, and not at once.
	Rollout bool   `json:"rollout,omitempty"`
	Paths   []Item `json:"paths,omitempty"`
	Units   []Item `json:"units,omitempty"`
	// Note says what the plan cannot tell.
	Note string `json:"note,omitempty"`
}

// Item is a path, an account or a unit, and what becomes of it. A unit starts, restarts, reloads or stops.
type Item struct {
	Name string `json:"name"`
	What string `json:"what"`
}

// Problem is something that is wrong with the fleet now, whatever the plan changes.
type Problem struct {
	// ID names its kind, such as rollout-stopped, server-off or drifted.
	ID      string `json:"id"`
	Node    string `json:"node,omitempty"`
	Message string `json:"message"`
}

// Change is one line of a plan.
type Change struct {
	// Action is create, update, replace or delete. For a server whose role asks for it, it may be resize or rebuild.
	Action string `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Node   string `json:"node,omitempty"`
	// ID is the existing resource's.
	ID     string        `json:"id,omitempty"`
	Reason string        `json:"reason"`
	Fields []FieldChange `json:"fields,omitempty"`
	// Destructive marks the loss of a server or its root disk, a volume, a floating IP, a subnet with nodes on it or the load balancer.
	Destructive bool `json:"destructive,omitempty"`
	// Optional marks a destructive change that an approval may leave out, with all that follows from it.
	Optional bool `json:"optional,omitempty"`
}

// String returns the kind and the name of what changes.
func (c Change) String() string { return c.Kind + " " + c.Name }

// FieldChange is a field that differs, or a field of a new resource.
type FieldChange struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to"`
	// Replaces marks a field that cannot change in place.
	Replaces bool `json:"replaces,omitempty"`
}

// Approval allows what a plan is otherwise refused for.
type Approval struct {
	// AllowDelete allows its destructive changes, AllowNamed only those in its Named, and UndoEdits what it undoes.
	AllowDelete bool `json:"allowDelete"`
	AllowNamed  bool `json:"allowNamed,omitempty"`
	UndoEdits   bool `json:"undoEdits,omitempty"`
}
