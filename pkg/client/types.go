package client

import (
	"net/netip"
	"time"

	"github.com/muster/muster/pkg/cluster"
)

// These types have the fields that programs are promised. The daemon may send more.

// Status is the whole fleet at one instant.
type Status struct {
	// Version rises when anything here may have changed. It starts again when the daemon does.
	Version uint64 `json:"version"`
	// Revision is that of the stored spec, and 0 before the first apply.
	Revision int     `json:"revision"`
	Work     Work    `json:"work"`
	Rollout  Rollout `json:"rollout"`
	Nodes    []Node  `json:"nodes"`
	// InDoubt counts the nodes that are shown as stored, and have not been heard since the daemon started.
	InDoubt int `json:"inDoubt"`
}

// Settled reports whether the cloud's work and every rollout are done, and every node is ready.
func (s Status) Settled() bool {
	for _, n := range s.Nodes {
		if n.Phase != "ready" {
			return false
		}
	}
	return !s.Work.Running && s.Work.Error == "" && s.Rollout.Left+len(s.Rollout.Batch)+s.InDoubt == 0
}

// Work is the cloud's part of the last approved plan.
type Work struct {
	Running bool `json:"running"`
	Done    int  `json:"done"`
	Total   int  `json:"total"`
	// Error is why it failed.
	Error string `json:"error,omitempty"`
}

// Rollout is the standing of the changes that reach nodes in batches.
type Rollout struct {
	// State is idle, running, paused, waiting or stopped.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
	// Batch has the nodes that are taking a change, and Left counts those that have yet to.
	Batch []string `json:"batch,omitempty"`
	Left  int      `json:"left"`
}

// Node is an entry of "muster nodes -o json".
type Node struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Phase is planned, creating, booting, configuring, ready, failed, unreachable or deleting.
	Phase  string `json:"phase"`
	Reason string `json:"reason"`
	// Addresses are by network.
	Addresses  map[string]netip.Addr `json:"addresses"`
	FloatingIP netip.Addr            `json:"floatingIP,omitzero"`
	Container  Container             `json:"container"`
	ServerID   string                `json:"serverID"`
	// Generation rises with each new server.
	Generation uint64 `json:"generation"`
	// New means that OpenShift was never installed on it.
	New bool `json:"new"`
	// Adopted marks a server that muster did not make.
	Adopted bool `json:"adopted,omitempty"`
	// Warnings do not change the phase.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Warning is a lasting fault on a node that only the operator can mend.
type Warning struct {
	// ID names the kind of fault: hostname, firewall, agent or volume.
	ID      string `json:"id"`
	Message string `json:"message"`
	Advice  string `json:"advice"`
}

// Container is the node container.
type Container struct {
	Name string `json:"name"`
	// State is running, stopped, absent or unknown. A paused or restarting container is stopped.
	State string `json:"state"`
}

// PlanRequest has one of its first five fields set.
type PlanRequest struct {
	// Bundle is a cluster file, from cluster.Load.
	Bundle  *cluster.Bundle `json:"bundle,omitempty"`
	Destroy bool            `json:"destroy,omitempty"`
	Scale   *Scale          `json:"scale,omitempty"`
	// Remove and Replace name nodes.
	Remove  []string `json:"remove,omitempty"`
	Replace []string `json:"replace,omitempty"`

	SkipDrain      bool `json:"skipDrain,omitempty"`
	SkipMembership bool `json:"skipMembership,omitempty"`
	// AllowNamesake lets Bundle found a cluster although another state directory has made one of that name.
	AllowNamesake bool `json:"allowNamesake,omitempty"`
}

// Scale is a role's new count.
type Scale struct {
	Role  string `json:"role"`
	Count int    `json:"count"`
}

// Plan is what a request would change.
type Plan struct {
	// ID is for Approve. The daemon keeps its last eight plans, until it stops.
	ID string `json:"id,omitempty"`
	// Revision is that of the stored spec. The plan runs against no other.
	Revision int      `json:"revision"`
	Changes  []Change `json:"changes"`
	Notes    []string `json:"notes,omitempty"`
	// Undoes says what a file would undo of commands that have edited the stored spec.
	Undoes []string `json:"undoes,omitempty"`
	// Impacts say what new settings do to the nodes, and Problems what is wrong with the fleet now.
	Impacts  []Impact  `json:"impacts,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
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

// Item is a path, an account or a unit, and what becomes of it. A unit starts, restarts or stops.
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
	// Action is create, update, replace or delete.
	Action string `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Destructive marks the loss of a server, a volume, a floating IP, a subnet with nodes on it or the load balancer.
	Destructive bool `json:"destructive,omitempty"`
}

// Approval allows what a plan is otherwise refused for.
type Approval struct {
	// AllowDelete allows its destructive changes, and UndoEdits what it undoes.
	AllowDelete bool `json:"allowDelete"`
	UndoEdits   bool `json:"undoEdits,omitempty"`
}

// Event is one line of "muster events".
type Event struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	// Kind is command, daemon, cloud or node.
	Kind    string `json:"kind"`
	User    string `json:"user,omitempty"`
	Node    string `json:"node,omitempty"`
	Message string `json:"message"`
}
