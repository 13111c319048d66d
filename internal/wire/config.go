// Package wire defines what the coordinator and the agents say to each other. docs/architecture.md describes it.
// Released fields keep their names and meanings, and a reader ignores fields that it does not know.
package wire

import "net/netip"

// AgentConfigPath is where user-data puts the AgentConfig, as JSON with mode 0600.
const AgentConfigPath = "/etc/muster/agent.json"

// AgentStateDir holds what an agent keeps. The running agent has a POSIX write lock on AgentLockPath.
const (
	AgentStateDir = "/var/lib/muster-agent"
	AgentLockPath = AgentStateDir + "/lock"
)

// AgentConfigVersion is the version of AgentConfig's format.
const AgentConfigVersion = 1

// AgentConfig is all that a new node knows.
type AgentConfig struct {
	Version    int    `json:"version"`
	ClusterID  string `json:"clusterID"`
	Node       string `json:"node"`
	Generation uint64 `json:"generation"`
	// Coordinator is host:port.
	Coordinator string `json:"coordinator"`
	// Standbys are the other coordinators, in the same form.
	Standbys []string `json:"standbys,omitempty"`
	// RootCA is a PEM certificate.
	RootCA string   `json:"rootCA"`
	Token  string   `json:"token"`
	Host   HostKind `json:"host"`
	// Adopted marks a server that muster did not make. It runs only its assignment's AdoptedSteps, and no hook.
	Adopted bool `json:"adopted,omitempty"`
	// Addresses are a process node's loopback addresses, the primary first. Other nodes read their interfaces.
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// Coordinators returns the address of each.
func (c AgentConfig) Coordinators() []string { return append([]string{c.Coordinator}, c.Standbys...) }

// HostKind says how much of the machine is the node's own.
type HostKind string

// The kinds of host.
const (
	// Machine has its own kernel.
	Machine HostKind = "machine"
	// Container has systemd, but shares a kernel.
	Container HostKind = "container"
	// Process has a directory, and nothing else.
	Process HostKind = "process"
)

// AgentPath is followed by a SHA-256 in hex. A GET there returns that agent binary, to anyone.
const AgentPath = "/v1/agent/"
