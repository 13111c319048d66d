package api

import (
	"time"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const (
	// quick is for what is answered from memory, or after one call to the cloud.
	quick = time.Minute
	// slow is for what reads a whole cloud, or waits for every node.
	slow = client.DefaultTimeout
	// lasting is for what follows a program on the nodes.
	lasting = wire.MaxExecTimeout + slow
)

// The routes that change the cluster.
var (
	MakePlan      = Route[client.PlanRequest, client.Plan]{"POST /v1/plans", slow, Operator}
	Approve       = Route[PlanApproval, Approved]{"POST /v1/plans/{id}/approve", quick, Operator}
	PauseRollout  = Route[None, client.Rollout]{"POST /v1/rollout/pause", quick, Operator}
	ResumeRollout = Route[None, client.Rollout]{"POST /v1/rollout/resume", quick, Operator}
	Retry         = Route[NodeName, Message]{"POST /v1/nodes/{node}/retry", quick, Operator}
	MarkNew       = Route[NodeName, Message]{"POST /v1/nodes/{node}/mark-new", quick, Operator}
	JoinFile      = Route[JoinRequest, wire.AgentConfig]{"POST /v1/nodes/{node}/join-file", quick, Operator}
	Playbooks     = Route[PlaybookQuery, Runs]{"POST /v1/playbooks", quick, Operator}
	LockPlaybooks = Stream[None, None]{"POST /v1/playbooks/lock", lasting, Operator}
	Installed     = Route[[]Install, None]{"POST /v1/playbooks/installed", quick, Operator}
	Setup         = Route[SetupAnswer, Message]{"POST /v1/roles/{role}/setup", quick, Operator}
	Rotate        = Route[RotateRequest, Message]{"POST /v1/rotate", slow, Admin}
	Reboot        = Route[RebootRequest, Operated]{"POST /v1/reboot", slow, Operator}
	CancelReboot  = Route[NodeNames, Operated]{"POST /v1/reboot/cancel", quick, Operator}
	Stop          = Route[StopRequest, Operated]{"POST /v1/stop", quick, Operator}
	Start         = Route[NodeNames, Operated]{"POST /v1/start", quick, Operator}
	Exec          = Stream[ExecRequest, ExecNews]{"POST /v1/exec", lasting, Operator}
	Backup        = Route[None, []byte]{"POST /v1/backup", slow, Admin}
)

// The routes that read it.
var (
	Status     = Route[StatusQuery, client.Status]{"GET /v1/status", quick, Reader}
	Config     = Route[None, []byte]{"GET /v1/config", quick, Operator}
	Events     = Route[EventsQuery, []client.Event]{"GET /v1/events", quick, Reader}
	Why        = Route[NodeName, Story]{"GET /v1/nodes/{node}/why", quick, Reader}
	Logs       = Route[LogsQuery, []string]{"GET /v1/nodes/{node}/logs", quick, Operator}
	FollowLogs = Stream[FollowRequest, LogNews]{"POST /v1/logs", lasting, Operator}
	Report     = Route[None, ReportFiles]{"GET /v1/report", slow, Operator}
	Timeline   = Route[None, []BringUp]{"GET /v1/timeline", quick, Reader}
	Inventory  = Route[InventoryQuery, []byte]{"POST /v1/inventory", quick, Operator}
	Hosts      = Route[HostsQuery, []byte]{"GET /v1/hosts", quick, Reader}
	DNS        = Route[DNSQuery, []byte]{"GET /v1/dns/{format}", quick, Reader}
	Outputs    = Route[None, []string]{"GET /v1/outputs", quick, Operator}
	ReadOutput = Route[OutputName, Output]{"GET /v1/outputs/{name}", quick, Operator}
	Agents     = Route[None, []Agent]{"GET /v1/agents", quick, Reader}
	Doctor     = Route[None, []Check]{"GET /v1/doctor", slow, Operator}
	Page       = Route[None, PageAddress]{"GET /v1/page", quick, Reader}
	Metrics    = Route[None, []byte]{"GET /metrics", quick, Reader}
)

// The routes that say who may do so.
var (
	AddAccess     = Route[AccessRequest, Grant]{"POST /v1/access/{name}", quick, Admin}
	RevokeAccess  = Route[AccessName, Message]{"POST /v1/access/{name}/revoke", quick, Admin}
	ConfirmAccess = Route[AccessName, Message]{"POST /v1/access/{name}/confirm", quick, Admin}
	ListAccess    = Route[None, []Credential]{"GET /v1/access", quick, Admin}
	RefreshAccess = Route[None, Grant]{"POST /v1/refresh", quick, Reader}
)

// PollInterval is the time to leave between two looks at so many nodes. It keeps a watcher's share of a core constant.
func PollInterval(nodes int) time.Duration {
	return 50*time.Millisecond + time.Duration(nodes)*200*time.Microsecond
}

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

// SetupAnswer says whether a role's setup.first has succeeded. If not, it runs again, so Done must be given.
type SetupAnswer struct {
	Role string `url:"role" json:"-"`
	Done *bool  `json:"done"`
}

// RotateRequest says whether the root CA changes too.
type RotateRequest struct {
	Root bool `json:"root,omitempty"`
}

// OutputName is a request about one output.
type OutputName struct {
	Name string `url:"name"`
}

// Output is what an output's template gives. Private means that it may hold a secret or a published value.
type Output struct {
	Value   []byte `json:"value"`
	Private bool   `json:"private"`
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

// PageAddress says where the status page is. A remote caller is not told.
type PageAddress struct {
	URL string `json:"url"`
}
