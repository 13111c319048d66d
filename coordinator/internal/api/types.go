package api

import (
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// Phases lists a node's phases in order.
var Phases = []string{client.Planned, client.Creating, client.Booting, client.Configuring,
	client.Ready, client.Failed, client.Unreachable, client.Stopped, client.Deleting}

// Agent is one entry of "muster upgrade --list -o json".
type Agent struct {
	Version       string   `json:"version"`
	ID            string   `json:"id"`
	Architectures []string `json:"architectures"`
	// Installed came with the daemon, and Wanted is the cluster's. ForNewServers lags behind that until a node has proven it.
	Installed     bool `json:"installed"`
	Wanted        bool `json:"wanted"`
	ForNewServers bool `json:"forNewServers"`
	// Nodes are those that run it.
	Nodes []string `json:"nodes"`
}

// Check is one entry of "muster doctor -o json". A warning or failure has a Fix.
type Check struct {
	Check string `json:"check"`
	// Result is one of package doctor's: ok, skip, warn or fail.
	Result  string `json:"result"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Story is the output of "muster why".
type Story struct {
	Node     client.Node `json:"node"`
	Timeline []Milestone `json:"timeline"`
	// Finding is absent for a node that is ready and has not drifted, or simply under way.
	Finding  *Finding `json:"finding,omitempty"`
	Evidence []string `json:"evidence,omitempty"`
}

// Milestone is one line of a timeline. It has no time when it has not begun, or came from the console log.
type Milestone struct {
	Time  time.Time `json:"time,omitzero"`
	Stage string    `json:"stage"`
	What  string    `json:"what"`
	// Output has the last lines of a hook that succeeded. Those of a failure are the Evidence.
	Output []string `json:"output,omitempty"`
}

// Finding is why a node is where it is.
type Finding struct {
	// ID is stable, for scripts.
	ID      string `json:"id"`
	Message string `json:"message"`
	Advice  string `json:"advice,omitempty"`
}

// BringUp is where one node's time went, from the plan until it was first ready.
type BringUp struct {
	Node  string `json:"node"`
	Spans []Span `json:"spans"`
}

// Span is one stage, by the coordinator's clock. One that is under way ends now.
type Span struct {
	// Stage is queue, cloud, boot or steps.
	Stage string    `json:"stage"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Steps has the seconds of each step that finished within the stage "steps".
	Steps map[string]float64 `json:"steps,omitempty"`
}

// InventoryQuery picks one form of the inventory.
type InventoryQuery struct {
	// Format is list, json, yaml, ini, files, known-hosts or ssh-config. With Host, it is ignored.
	Format       string `json:"format"`
	Host         string `json:"host,omitempty"`
	AllowPartial bool   `json:"allowPartial,omitempty"`
	InventoryOptions
}

// InventoryOptions apply to every inventory.
type InventoryOptions struct {
	Style string `json:"style,omitempty"`
	// KnownHosts is where the caller keeps the format known-hosts. The daemon does not open it.
	KnownHosts string `json:"knownHosts,omitempty"`
}

// PlaybookQuery asks which playbooks to run. With Begin, their hosts become pending.
type PlaybookQuery struct {
	Begin bool `json:"begin"`
	// SSHArguments are further options for ssh. They follow muster's in ansible_ssh_common_args.
	SSHArguments string `json:"sshArguments,omitempty"`
	InventoryOptions
}

// Runs are what "muster playbook" has to do.
type Runs struct {
	Runs       []Run  `json:"runs"`
	KnownHosts []byte `json:"knownHosts"`
}

// Run is one playbook to run.
type Run struct {
	Playbook string `json:"playbook"`
	// Installs are the hosts that it installs, each in its present generation.
	Installs []Install `json:"installs"`
	// Inventory is a YAML file.
	Inventory []byte `json:"inventory"`
}

// Install is a host that a playbook installs.
type Install struct {
	wire.Identity
	// EtcdFollows says that the host stays new to etcd, until a later playbook has succeeded too.
	EtcdFollows bool `json:"etcdFollows,omitempty"`
}

// ListInstalls names the first few hosts on one line.
func ListInstalls(hosts []Install) string {
	var names []string
	for _, host := range hosts {
		names = append(names, host.Node)
	}
	return text.List(names, 10)
}

// ReportFiles are the daemon's part of "muster report", by name.
type ReportFiles map[string]string
