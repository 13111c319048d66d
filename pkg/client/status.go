package client

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/wire"
)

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
	// Cluster, PrimaryNetwork and Labels, which are by role, are empty before the first apply.
	Cluster        string                       `json:"cluster,omitempty"`
	PrimaryNetwork string                       `json:"primaryNetwork,omitempty"`
	Labels         map[string]map[string]string `json:"labels,omitempty"`
	// Roles takes the place of Labels for a caller who may not see those.
	Roles []string `json:"roles,omitempty"`
}

// Settled reports whether the cloud's work and every rollout are done, and every node is ready or stopped.
func (s Status) Settled() bool {
	allReady := !slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Phase != Ready && n.Phase != Stopped })
	return allReady && !s.Work.Running && s.Work.Error == "" && s.Rollout.Left+len(s.Rollout.Batch)+s.InDoubt == 0
}

// Work is the cloud's part of the last approved plan.
type Work struct {
	Running bool `json:"running"`
	Done    int  `json:"done"`
	Total   int  `json:"total"`
	Failed  int  `json:"failed"`
	// Doing names the changes that are under way.
	Doing []string `json:"doing,omitempty"`
	// Error is why it failed.
	Error string `json:"error,omitempty"`
}

// The states of a rollout. One that waits goes on by itself once nodes come back. One that has stopped needs the operator.
const (
	RolloutIdle    = "idle"
	RolloutRunning = "running"
	RolloutPaused  = "paused"
	RolloutWaiting = "waiting"
	RolloutStopped = "stopped"
)

// Rollout is the progress of the changes that reach nodes in batches.
type Rollout struct {
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
	// Batch has the nodes that are taking a change, and Left counts those that have yet to.
	Batch []string `json:"batch,omitempty"`
	Left  int      `json:"left"`
	// Upgrade means that the rollout stopped at a new agent.
	Upgrade bool `json:"upgrade,omitempty"`
	// Servers counts the servers that are still to be made, replaced or deleted.
	Servers int `json:"servers"`
}

// The phases of a node.
const (
	Planned     = "planned"
	Creating    = "creating"
	Booting     = "booting"
	Configuring = "configuring"
	Ready       = "ready"
	Failed      = "failed"
	Unreachable = "unreachable"
	Deleting    = "deleting"
	// Stopped lasts from "muster stop" until "muster start".
	Stopped = "stopped"
)

// Node is an entry of "muster nodes -o json".
type Node struct {
	Name   string `json:"name"`
	Role   string `json:"role"`
	Phase  string `json:"phase"`
	Reason string `json:"reason"`
	// Addresses are by network. They are the cloud's until the node has reported its own.
	Addresses  map[string]netip.Addr `json:"addresses"`
	Container  Container             `json:"container"`
	ServerID   string                `json:"serverID"`
	FloatingIP netip.Addr            `json:"floatingIP,omitzero"`
	// Generation rises with each new server.
	Generation uint64 `json:"generation"`
	// New means that OpenShift was never installed on it.
	New bool `json:"new"`
	// Adopted marks a server that muster did not make.
	Adopted bool `json:"adopted,omitempty"`
	// TakenOver marks one that was adopted, and that muster may now replace.
	TakenOver bool `json:"takenOver,omitempty"`
	// Operation is what a rollout does to the node, such as reboot, or what the operator has asked for and is still to come.
	// Halted means that the rollout has stopped at this node.
	Operation string `json:"operation,omitempty"`
	Halted    bool   `json:"halted,omitempty"`
	// Rebooting means that the node is away for a reboot of its own, or may be, and still has time to come back.
	Rebooting bool `json:"rebooting,omitempty"`
	// BootID changes with each boot. It is absent until the node has reported one.
	BootID string `json:"bootID,omitempty"`
	// Probe is absent unless the node has reported on its role's health probe.
	Probe *Probe `json:"probe,omitempty"`
	// AgentVersion is what the node last said that it runs.
	AgentVersion string `json:"agentVersion,omitempty"`
	// Hostnames is TripleO's hostname map: the node's FQDN on each network, and the canonical one.
	Hostnames map[string]string `json:"hostnames,omitempty"`
	// Alarm tells of a use of the node's token that was not its own.
	Alarm string `json:"alarm,omitempty"`
	// Drift is absent for a node whose config is not checked.
	Drift *Drift `json:"drift,omitempty"`
	// Blocked means that the node is configuring only because it waits for other nodes.
	Blocked bool `json:"blocked,omitempty"`
	// Warnings do not change the phase.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Probe is the state of a node's health probe.
type Probe struct {
	// State is passing, failing, pending while it has yet to pass, or unknown while the node is not connected.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
}

// Drifted reports whether the node differs from its Ignition config.
func (n Node) Drifted() bool { return n.Drift != nil && n.Drift.Count > 0 }

type (
	// Drift is how a node differs from its Ignition config: the Count of differences, and the first that were Found.
	Drift = wire.Drift
	// Warning is a lasting fault on a node that only the operator can mend. It has an ID, a Message and Advice.
	Warning = wire.Warning
)

// Container is the node container.
type Container struct {
	Name string `json:"name"`
	// State is running, stopped, absent or unknown. A paused or restarting container is stopped.
	State string `json:"state"`
}

// String returns, for example, "origin-node running", or "absent".
func (c Container) String() string { return strings.TrimSpace(c.Name + " " + c.State) }

// Event is one line of "muster events".
type Event struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	// Kind is command, daemon, cloud or node.
	Kind    string `json:"kind"`
	User    string `json:"user,omitempty"`
	Node    string `json:"node,omitempty"`
	Message string `json:"message"`
	// Output has any further lines, such as the last that a hook has printed.
	Output string `json:"output,omitempty"`
}
