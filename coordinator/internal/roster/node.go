// Package roster joins what is wanted, what the cloud holds and what the nodes say. It does no I/O and no locking.
package roster

import (
	"cmp"
	"crypto/ed25519"
	"maps"
	"net/netip"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Record is what is stored about a node, in one part for each manager that decides or observes it.
// Its maps and slices are replaced, never changed, so a copy is a snapshot.
type Record struct {
	Name string `json:"name"`
	// Generation rises with each new server. It is 0 before the first.
	Generation uint64 `json:"generation"`
	// Removed leaves a record of the name and generation alone, so that neither is used twice.
	Removed bool `json:"removed,omitempty"`

	Seat
	Commands
	Rollout
	Cloud
	PerGeneration `json:"life,omitzero"`
}

// Seat is the node's place in the spec. The planner owns it.
type Seat struct {
	RoleName string       `json:"role,omitempty"` // Kind and Quorum are kept so that a node whose role has gone still has its traits.
	Kind     setting.Kind `json:"kind,omitempty"`
	Quorum   bool         `json:"quorum,omitempty"`
	Index    int          `json:"index,omitempty"`
	// MemberIndex is a quorum member's place among the others. A new member takes over that of one which was removed.
	MemberIndex int       `json:"etcdIndex,omitempty"`
	Planned     time.Time `json:"planned,omitzero"`
	// Adopted marks a server that muster did not make. Its Server has only the addresses that it reports.
	Adopted bool `json:"adopted,omitempty"`
}

// Commands counts the operator's retries and marks. They are in the assignment, and so reach a node that is away when it returns.
type Commands struct {
	Retries int `json:"retries,omitempty"`
	Marks   int `json:"marks,omitempty"`
}

// Rollout is the part that rollouts own.
type Rollout struct {
	// Settings is the version of the role's settings that the node is to run on.
	Settings string       `json:"settings,omitempty"`
	Turn     rollout.Turn `json:"turn,omitzero"`
	// Joined means that a turn may have given the node a place in the quorum, which outlasts its server.
	Joined bool `json:"joined,omitempty"`
}

// Cloud is what the cloud last showed of the node.
type Cloud struct {
	Server provider.Server `json:"machine,omitzero"`
	// Former has the addresses and the volumes that Server has lost. A node's templates keep them until its turn for new settings.
	Former provider.Server `json:"former,omitzero"`
	// CloudError is why the last approved plan failed for this node.
	CloudError string `json:"cloudError,omitempty"`
}

// PerGeneration is the part of a Record that starts afresh with each server.
type PerGeneration struct {
	Launch
	FirstBoot FirstBoot `json:"firstBoot,omitzero"`
	Enrolment
	Reports
	Recovery
	Install
	Power
	Takeover
	// Agent is what a rollout has told the node to run.
	Agent *wire.Agent `json:"agent,omitempty"`
	// Rebooted is when repair rebooted the server, unless the node has recovered since.
	Rebooted time.Time `json:"rebooted,omitzero"`
}

// Power is what the operator has asked of the server itself. Package power asks, and rollouts carry it out.
type Power struct {
	Request *rollout.Request `json:"request,omitempty"`
	// Off holds from when a stop has begun until the node is started.
	Off bool `json:"off,omitempty"`
}

// Takeover tells of a server that was adopted, and is now muster's. It keeps an adopted server's settings for as long as it lasts.
type Takeover struct {
	TakenOver bool `json:"takenOver,omitempty"`
	// Claimed is the id of the server that the operator agreed to take.
	Claimed string `json:"claimed,omitempty"`
}

// Launch tells how the server came about. Package converge owns it.
type Launch struct {
	// Spent means that the generation belongs to an earlier node of this name, or that there has been none.
	Spent bool `json:"spent,omitempty"`
	// Offered has the ids of the agents that its user-data has named.
	Offered []string `json:"offered,omitempty"`
	// Calls is the coordinator's address in its user-data, and Standbys are the others there. The first release kept no record.
	Calls     string    `json:"calls,omitempty"`
	Standbys  []string  `json:"standbys,omitempty"`
	Requested time.Time `json:"requested,omitzero"`
	// HadServer means that the cloud has shown the server, and Active is when it first showed it running.
	HadServer bool      `json:"hadServer,omitempty"`
	Active    time.Time `json:"active,omitzero"`
	// VolumeGrown means that the cloud has extended the volume under this server.
	VolumeGrown bool `json:"volumeGrown,omitempty"`
}

// Enrolment is the node's identity. Package uplinks owns it.
type Enrolment struct {
	TokenExpires time.Time         `json:"tokenExpires,omitzero"`
	PublicKey    ed25519.PublicKey `json:"publicKey,omitempty"`
	Enrolled     time.Time         `json:"enrolled,omitzero"`
	// Alarm tells of a use of the token that was not this node's, until the operator runs muster retry.
	Alarm string `json:"alarm,omitempty"`
	// Rerooted means that the root CA in its config has been rotated since. Root then identifies the last that it said it trusts.
	Rerooted bool   `json:"rerooted,omitempty"`
	Root     string `json:"root,omitempty"`
}

// Reports are what has been heard of the node. Packages uplinks and liveness observe them.
type Reports struct {
	// Signed is the newest summary, already verified.
	Signed []byte      `json:"summary,omitempty"`
	Report wire.Report `json:"report,omitzero"`
	// Ready is when it was first ready.
	Ready       time.Time `json:"ready,omitzero"`
	Unreachable bool      `json:"unreachable,omitempty"`
	// RebootBegan is when its agent said that its machine was rebooting, unless it has reported since.
	RebootBegan time.Time `json:"rebootBegan,omitzero"`
}

// Recovery is what package restore has found out after a backup was restored.
type Recovery struct {
	// Found means that the generation began after the backup.
	Found bool `json:"found,omitempty"`
	// Vanished marks a quorum member whose server went after the backup, and which may never have left the quorum.
	Vanished bool `json:"vanished,omitempty"`
}

// Install is what a profile's playbooks have done to the server. The core only stores it.
type Install struct {
	// Pending is what the node was new as when a playbook began on it, until that has succeeded.
	Pending Newness `json:"pending,omitzero"`
	// Etcd says why the server is held to be a member of etcd, if it is.
	Etcd string `json:"etcd,omitempty"`
	// Arrival orders servers by age. It is 0 for one from before the cluster was installed.
	Arrival int `json:"arrival,omitempty"`
}

// Newness says what a node has never been installed as.
type Newness struct {
	Node   bool `json:"node,omitempty"`
	Master bool `json:"master,omitempty"`
	Etcd   bool `json:"etcd,omitempty"`
}

// Node is a Record and what is known only while the daemon runs.
type Node struct {
	Record
	Wants
	Contact

	// Summary is Signed, parsed.
	Summary wire.Summary
	// CloudTasks counts those under way for the node.
	CloudTasks int
	// Refusal is the last one given to the holder of this generation's token.
	Refusal *wire.Refusal
	// ConsoleSays is what the console log says about a server that has not called.
	ConsoleSays string
}

// Identity returns the node's name and present generation.
func (n *Node) Identity() wire.Identity { return wire.Identity{Node: n.Name, Generation: n.Generation} }

// Traits returns those of the role that the node has, or last had.
func (s *Seat) Traits() setting.Traits { return s.Kind.Traits(s.Quorum) }

// Foreign reports whether muster did not make the node's server, which then runs only its role's adoptedSteps.
func (r *Record) Foreign() bool { return r.Adopted || r.TakenOver }

// QuorumName tells a member's quorum from the others.
func (s *Seat) QuorumName() string { return s.Traits().QuorumName(s.RoleName) }

// TakeSeat records the node's place in a spec.
func (s *Seat) TakeSeat(in cluster.Node) {
	s.RoleName = in.Role.Name
	s.Kind = in.Role.Kind
	s.Quorum = in.Role.Quorum
	s.Index = in.Index
}

// Reported reports whether Summary is set.
func (r *Reports) Reported() bool { return r.Signed != nil }

// SetServer takes in the cloud's view.
func (n *Node) SetServer(server provider.Server, now time.Time) {
	if old := n.Server; old.VolumeID == server.VolumeID && old.VolumeSize > 0 && old.VolumeSize < server.VolumeSize {
		n.VolumeGrown = true
	}
	keepFormer(&n.Cloud, server)
	n.Server = server
	n.HadServer = n.HadServer || server.ServerID != ""
	if server.State == provider.Active && n.Active.IsZero() {
		n.Active = now
	}
}

// Boot prepares for a new server. A create that may have failed keeps its generation, as its server may yet appear.
func (n *Node) Boot(now time.Time, tokenLifetime time.Duration) {
	if n.Spent || n.HadServer || (n.PublicKey != nil && !n.Connected) {
		n.StartGeneration()
		n.Requested = now
	}
	n.TokenExpires = now.Add(tokenLifetime)
}

// StartGeneration ends the node's token and certificate, and forgets all about its last server.
func (n *Node) StartGeneration() {
	n.Generation = max(n.Generation, n.Floor) + 1
	n.PerGeneration, n.Turn = PerGeneration{}, n.Turn.OnAnotherServer()
	*n = Node{Record: n.Record, Wants: n.Wants, CloudTasks: n.CloudTasks}
	n.Latest = n.ofRole.Of(n.Adopted)
	n.Follow(n.Latest)
}

// Remove forgets all but the node's name and generation.
func (n *Node) Remove() {
	*n = Node{Record: Record{Name: n.Name, Generation: n.Generation, Removed: true}}
}

// TakeSummary keeps a summary that the node has signed, if it is newer than the one held, whichever way it came.
// alive is false for a dead member's last words.
func (n *Node) TakeSummary(signed []byte, summary wire.Summary, alive bool, now time.Time) (newer bool) {
	if summary.Sequence <= n.Summary.Sequence {
		return false
	}
	n.Signed = signed
	n.Summary = summary
	n.confirmation = confirmation{done: n.confirmation.done && alive}
	if summary.State == wire.Ready && n.Ready.IsZero() {
		n.Ready = now
	}
	return true
}

// TakeReport keeps a report that has been cleaned.
func (n *Node) TakeReport(report wire.Report, now time.Time) {
	n.Report = report
	n.RebootBegan = time.Time{}
	if report.Step(wire.HealthStep).State == wire.StepFailed {
		n.UnhealthySince = cmp.Or(n.UnhealthySince, now)
	} else {
		n.UnhealthySince = time.Time{}
	}
}

// TakeAddresses has an adopted node's own word stand in for the cloud's. It reports a change.
func (n *Node) TakeAddresses() (changed bool) {
	if !n.Adopted || !n.Wanted() || !n.Reported() {
		return false
	}
	reported := n.ReportedAddresses()
	changed = !maps.Equal(reported, n.Server.Addresses)
	keepFormer(&n.Cloud, provider.Server{Addresses: reported})
	n.Server.Addresses = reported
	return changed
}

// ReportedAddresses returns those that a wanted node says it has, by network.
func (n *Node) ReportedAddresses() map[string]netip.Addr {
	return n.Summary.AddressesOn(n.Template.Shared().Networks)
}
