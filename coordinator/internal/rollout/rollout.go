// Package rollout decides when each running node takes a change: new settings, a new server, or its removal. It does no I/O.
package rollout

import (
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

// Action is what an order does to a node.
type Action string

// The actions.
const (
	Replace Action = "replace"
	Remove  Action = "remove"
	// Add makes a master that has to join the others.
	Add Action = "add"
)

// Order is an approved change to a node's server that waits for its turn. It is carried out once the node's generation has risen, or the node is gone.
type Order struct {
	Action     Action `json:"action"`
	Generation uint64 `json:"generation"`
	// ServerID is the server that goes, if there still is one.
	ServerID string `json:"serverID,omitempty"`
	Waivers
}

// Waivers are what the operator has said to do without.
type Waivers struct {
	SkipDrain      bool `json:"skipDrain,omitempty"`
	SkipMembership bool `json:"skipMembership,omitempty"`
}

// Holds reports whether a change must wait for the order's turn. A new master's ports need not: joining takes its addresses.
func (o Order) Holds(c plan.Change) bool { return c.Kind == plan.Server || o.Action == Remove }

// Stage is how far a turn has come.
type Stage string

// The stages, in order. New settings have only Settle.
const (
	Drain     Stage = "drain"
	Leave     Stage = "leave"
	Join      Stage = "join"
	Cloud     Stage = "cloud"
	Settle    Stage = "settle"
	ReadyHook Stage = "ready"
)

// Turn is stored with a node while it takes a change. The zero value means that it takes none.
type Turn struct {
	Stage Stage `json:"stage,omitempty"`
	// Began is when the stage began, or was last tried again.
	Began time.Time `json:"began,omitzero"`
	// NewServer means that the turn came from an order.
	NewServer bool `json:"newServer,omitempty"`
	// Agent means that the turn is for a new agent, and Ailing that the node had failed before it.
	Agent  bool `json:"agent,omitempty"`
	Ailing bool `json:"ailing,omitempty"`
	// Restore means that the turn is for a master to put back its drift. Ailing applies to it too.
	Restore bool `json:"restore,omitempty"`
	// Inactive is the node's from before its turn, joined by spaces. The turn is not to blame for those units.
	Inactive string `json:"inactive,omitempty"`
	// Asked means that the cloud has been set to work for the stage Cloud.
	Asked bool `json:"asked,omitempty"`
	// Unproven means that an order cut short the node's last turn before it had settled and passed its ready hook.
	// It is first in line, and counts for no quorum. This outlasts the turn, until the node is past its drain hook.
	Unproven bool `json:"unproven,omitempty"`
	// Well is since when the node has been ready, and Ill when it was first seen failed or unreachable, in the stage Settle.
	Well time.Time `json:"well,omitzero"`
	Ill  time.Time `json:"ill,omitzero"`
	// Failure stops the rollout until the operator acts. It is the cause, and then lines of output.
	Failure string `json:"failure,omitempty"`
}

// Open reports whether the node is taking a change.
func (t Turn) Open() bool { return t.Stage != "" }

// Committed reports whether the node may have left etcd, or lost its server, so that the only way is on.
func (t Turn) Committed() bool { return t.Stage == Leave || t.Stage == Join || t.Stage == Cloud }

// Again returns the turn with its stage started afresh.
func (t Turn) Again(now time.Time) Turn {
	if !t.Open() {
		return t
	}
	return Turn{Stage: t.Stage, Began: now, NewServer: t.NewServer, Agent: t.Agent, Ailing: t.Ailing, Inactive: t.Inactive,
		Unproven: t.Unproven, Restore: t.Restore}
}

// UnderNewPlan returns the turn once another plan is approved, which has an order for the node or not. A failure gets another try.
func (t Turn) UnderNewPlan(ordered bool, now time.Time) Turn {
	switch {
	case ordered && (t.Stage == Settle || t.Stage == ReadyHook):
		t.Stage, t.Failure, t.Unproven = "", "", true
		return t
	case !ordered && t.Unproven:
		t.Stage, t.Unproven = Settle, false
		return t.Again(now)
	case !ordered && t.Stage == Drain:
		return Turn{} // the order is called off
	case t.Failure != "" || t.Stage == Settle:
		return t.Again(now)
	}
	return t
}

// Health is a node's phase, as far as a rollout cares.
type Health int

// The kinds of health.
const (
	// Busy is neither up nor known to be down.
	Busy Health = iota
	Up
	Failed
	Unreachable
)

// Node is what a rollout knows of a node.
type Node struct {
	Name string
	// Role is nil when the node's role has left the spec.
	Role   *cluster.Role
	Master bool
	// Adopted marks a server that muster did not make. It gets no order, and runs no hook.
	Adopted bool
	// Enrolled means that its present server has run the agent, or may have, and so may hold data and a place in etcd.
	Enrolled, Connected bool
	HasServer           bool
	// Joined means that a master may have a place in etcd from an earlier turn, whatever became of its server.
	Joined    bool
	EtcdIndex int
	Health    Health
	// Unheard means that it is Busy only because the daemon has yet to hear it. It may well be up.
	Unheard bool
	// Since is when a master's Health last changed.
	Since time.Time
	// Inactive names the units that should be running and are not, if that is all that makes the node Failed.
	Inactive []string
	// Stopped means that someone has stopped a unit that should be running. New settings do not start it.
	Stopped bool
	// Rebooting means that its agent saw a reboot begin, and is not back yet. It is Busy meanwhile.
	Rebooting bool
	// Trouble says why it is not up, and then gives lines of evidence.
	Trouble string
	// Behind means that it runs on older settings than its role's.
	Behind bool
	// Outdated means that it has yet to be told of the cluster's agent, and Upgrading that it does not run the one that it was told.
	Outdated, Upgrading bool
	// AgentFailure says why it cannot, and then gives lines of evidence.
	AgentFailure string
	// NeedsUpgrade says which of its role's settings its agent is too old for.
	NeedsUpgrade string
	// AwaitsRestore means that it is a master that has to restart a unit to put back its drift.
	AwaitsRestore bool
	// Order is nil unless one is still to be carried out.
	Order *Order
	Turn  Turn
}

// member reports whether the node may have a place in etcd.
func (n *Node) member() bool { return n.Master && (n.Enrolled || n.Joined) }

func (n *Node) sound() bool { return n.Health == Up && !n.Turn.Unproven }

// onlyInactive reports whether nothing is wrong with the node but these units, which are not running.
func (n *Node) onlyInactive(units []string) bool {
	return len(n.Inactive) > 0 && !slices.ContainsFunc(n.Inactive, func(unit string) bool { return !slices.Contains(units, unit) })
}

func (n *Node) ordered(action Action) bool { return n.Order != nil && n.Order.Action == action }

func (n *Node) settings() cluster.Rollout {
	if n.Role == nil {
		return cluster.Rollout{}.WithDefaults()
	}
	return n.Role.Rollout.WithDefaults()
}

// Hook returns the role's hook for a stage.
func (n *Node) Hook(stage Stage) cluster.Hook {
	if n.Role == nil {
		return cluster.Hook{}
	}
	hooks := n.Role.Hooks
	return map[Stage]cluster.Hook{Drain: hooks.Drain, Leave: hooks.Leave, Join: hooks.Join, ReadyHook: hooks.Ready}[stage]
}

// State is the standing of a rollout.
type State string

// The states.
const (
	Idle    State = "idle"
	Running State = "running"
	Paused  State = "paused"
	// Waiting goes on by itself once nodes come back. Stopped needs the operator.
	Waiting State = "waiting"
	Stopped State = "stopped"
)

// Status is the output of "muster rollout status".
type Status struct {
	State State `json:"state"`
	// Message is empty when the state is idle.
	Message string `json:"message,omitempty"`
	// Batch has the nodes that are taking a change, and Left counts those that have yet to.
	Batch []string `json:"batch,omitempty"`
	Left  int      `json:"left"`
	// Upgrade means that the rollout stopped at a new agent.
	Upgrade bool `json:"upgrade,omitempty"`
	// Servers counts the servers that are still to be made, replaced or deleted.
	Servers int `json:"servers"`
}
