// Package api is how the CLI talks to the daemon: JSON over HTTP, on a Unix socket in the state directory.
package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// Socket returns the API's path.
func Socket(stateDir string) string { return client.Socket(stateDir) }

// PlanRequest has one field set, besides the waivers and those after them.
type PlanRequest struct {
	Bundle  *cluster.Bundle `json:"bundle,omitempty"`
	Destroy bool            `json:"destroy,omitempty"`
	Scale   *Scale          `json:"scale,omitempty"`
	Upgrade *Upgrade        `json:"upgrade,omitempty"`
	// Remove and Replace name nodes.
	Remove  []string `json:"remove,omitempty"`
	Replace []string `json:"replace,omitempty"`
	Adopt   *Adopt   `json:"adopt,omitempty"`
	rollout.Waivers
	// Orphans goes with Destroy, and AllowNamesake with Bundle.
	Orphans       *Orphans `json:"orphans,omitempty"`
	AllowNamesake bool     `json:"allowNamesake,omitempty"`
}

// Orphans are the resources of a cluster that the store does not hold.
type Orphans struct {
	// Bundle says where to look.
	Bundle *cluster.Bundle `json:"bundle"`
	// Mark is that cluster's id. Without one, the refusal names those that are found.
	Mark string `json:"mark,omitempty"`
}

// Scale is a role's new count.
type Scale struct {
	Role  string `json:"role"`
	Count int    `json:"count"`
}

// Plan is the output of "muster plan -o json".
type Plan struct {
	// ID is for approving the plan. It is empty when there never was a cluster to destroy.
	ID      string `json:"id,omitempty"`
	Cluster string `json:"cluster"`
	// Revision is that of the stored spec. The plan runs against no other.
	Revision int           `json:"revision"`
	Changes  []plan.Change `json:"changes"`
	Notes    []string      `json:"notes,omitempty"`
	// Named has the ids of the losses that the command stands for by itself: the servers that it names, and those agreed before.
	Named []string `json:"named,omitempty"`
	// Undoes says what the file would undo of commands that have edited the stored spec.
	Undoes []string `json:"undoes,omitempty"`
	// Impacts say what new settings do to the nodes, and Problems what is wrong with the fleet now.
	Impacts  []plan.Impact  `json:"impacts,omitempty"`
	Problems []plan.Problem `json:"problems,omitempty"`
}

// Destructive returns the changes that lose a server, a volume or an address.
func (p Plan) Destructive() []plan.Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c plan.Change) bool { return !c.Destructive })
}

// Summary names the first changes, with the destructive ones ahead.
func (p Plan) Summary() string {
	var destructive, others []string
	for _, c := range p.Changes {
		if line := string(c.Action) + " " + c.String(); c.Destructive {
			destructive = append(destructive, line)
		} else {
			others = append(others, line)
		}
	}
	return cmp.Or(strings.Join(text.Abridge(append(destructive, others...), 10), ", "), "no changes")
}

// Approval is the operator's word on a plan.
type Approval struct {
	// AllowDelete allows every loss, and AllowNamed those in the plan's Named.
	AllowDelete bool `json:"allowDelete"`
	AllowNamed  bool `json:"allowNamed,omitempty"`
	UndoEdits   bool `json:"undoEdits,omitempty"`
	// User is who the kernel says has called. It is empty for repair.
	User string `json:"-"`
}

// Approved gives the spec's revision now.
type Approved struct {
	Revision int `json:"revision"`
}

// Message is a sentence for the operator: an outcome, or the cause of a status of 400 or more.
type Message struct {
	Message string `json:"message"`
}
