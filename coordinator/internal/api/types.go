package api

import (
	"time"

	"github.com/muster/muster/pkg/client"
)

// Phases lists a node's phases in order.
var Phases = []string{client.Planned, client.Creating, client.Booting, client.Configuring,
	client.Ready, client.Failed, client.Unreachable, client.Deleting}

// PlanApproval approves the plan with that ID.
type PlanApproval struct {
	ID string `url:"id" json:"-"`
	client.Approval
}

// Approved gives the spec's revision after an approval.
type Approved struct {
	Revision int `json:"revision"`
}

// NodeName is a request about one node.
type NodeName struct {
	Node string `url:"node" json:"-"`
}

// Message tells the operator the outcome.
type Message struct {
	Message string `json:"message"`
}

// JoinRequest asks for an adopted server's join file. Reissue starts a new generation.
type JoinRequest struct {
	Node    string `url:"node" json:"-"`
	Reissue bool   `json:"reissue,omitempty"`
}

// StatusQuery waits a moment for a version other than Seen. With 0 it does not wait.
type StatusQuery struct {
	Seen uint64 `url:"seen"`
}

// EventsQuery picks events. Its zero value picks all.
type EventsQuery struct {
	After uint64 `url:"after"`
	// Last keeps only so many of the newest.
	Last int    `url:"last"`
	Node string `url:"node"`
	// Wait lets the daemon hold the call for a while when nothing has happened yet.
	Wait bool `url:"wait"`
}

// LogsQuery asks for the last lines of a unit's journal or, with no unit, of the agent's.
type LogsQuery struct {
	Node  string `url:"node"`
	Unit  string `url:"unit"`
	Lines int    `url:"lines"`
}

// HostsQuery asks for the lines of a hosts file. AllowPartial leaves out those that have no address yet.
type HostsQuery struct {
	AllowPartial bool `url:"allowPartial"`
}

// DNSQuery asks for the cluster's names, as zone or dnsmasq.
type DNSQuery struct {
	Format string `url:"format"`
}

// PageAddress says where the status page is.
type PageAddress struct {
	URL string `json:"url"`
}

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
