// Package roster joins what is wanted, what the cloud holds and what the nodes say. It does no I/O and no locking.
package roster

import (
	"crypto/ed25519"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Record is what is stored about a node. Its maps and slices are replaced, never changed, so a copy is a snapshot.
type Record struct {
	Name string `json:"name"`
	// Generation rises with each new server. It is 0 before the first.
	Generation uint64 `json:"generation"`
	// Removed leaves a record of the name and generation alone, so that neither is used twice.
	Removed bool `json:"removed,omitempty"`

	RoleName  string       `json:"role,omitempty"`
	Kind      setting.Kind `json:"kind,omitempty"`
	Index     int          `json:"index,omitempty"`
	EtcdIndex int          `json:"etcdIndex,omitempty"`
	Retries   int          `json:"retries,omitempty"`
	Marks     int          `json:"marks,omitempty"`
	Planned   time.Time    `json:"planned,omitzero"`
	// Adopted marks a server that muster did not make. Its Server has only the addresses that it reports.
	Adopted bool `json:"adopted,omitempty"`

	// Settings is the version of the role's settings that the node is to run on, and Turn its part in a rollout.
	Settings string       `json:"settings,omitempty"`
	Turn     rollout.Turn `json:"turn,omitzero"`
	// Joined means that a turn may have given this master a place in etcd, which outlasts its server.
	Joined bool `json:"joined,omitempty"`

	Server provider.Server `json:"machine,omitzero"`
	// CloudError is why the last approved plan failed for this node.
	CloudError string `json:"cloudError,omitempty"`

	Life `json:"life,omitzero"`
}

// Life is the part of a Record that belongs to one generation.
type Life struct {
	// Spent means that the generation belongs to an earlier node of this name, or that there has been none.
	Spent bool `json:"spent,omitempty"`
	// HadServer means that the cloud has shown a server for this generation.
	HadServer bool `json:"hadServer,omitempty"`
	// Found means that the generation began after the backup from which the store was restored.
	Found bool `json:"found,omitempty"`
	// Vanished marks a master whose server went after a backup was taken, and which may never have left etcd.
	Vanished     bool              `json:"vanished,omitempty"`
	TokenExpires time.Time         `json:"tokenExpires,omitzero"`
	PublicKey    ed25519.PublicKey `json:"publicKey,omitempty"`
	// Alarm tells of a use of the token that was not this node's, until the operator runs muster retry.
	Alarm string `json:"alarm,omitempty"`
	// Signed is the newest summary, already verified.
	Signed      []byte      `json:"summary,omitempty"`
	Report      wire.Report `json:"report,omitzero"`
	Unreachable bool        `json:"unreachable,omitempty"`
	// Offered has the ids of the agents that user-data with this token has named. Agent is what an upgrade has told the node to run.
	Offered []string    `json:"offered,omitempty"`
	Agent   *wire.Agent `json:"agent,omitempty"`

	Requested time.Time `json:"requested,omitzero"`
	Active    time.Time `json:"active,omitzero"`
	Enrolled  time.Time `json:"enrolled,omitzero"`
	Ready     time.Time `json:"ready,omitzero"`
	// Pending is what the node was new as when a playbook began on it, until that has succeeded.
	Pending Newness `json:"pending,omitzero"`
	// Etcd is set once the server is held to be a member of etcd.
	Etcd EtcdRecord `json:"etcd,omitempty"`
	// Arrival orders the masters and etcd hosts by age. It is 0 for a server from before the cluster was installed.
	Arrival int `json:"arrival,omitempty"`
	// VolumeGrown means that the cloud has extended the volume under this server.
	VolumeGrown bool `json:"volumeGrown,omitempty"`
	// Calls is the coordinator's address in the server's user-data. The first release kept no record of it.
	Calls string `json:"calls,omitempty"`
	// RebootBegan is when the node's agent said that its machine was rebooting, unless it has reported since.
	RebootBegan time.Time `json:"rebootBegan,omitzero"`
	// Rebooted is when repair rebooted the server, unless the node has been heard since.
	Rebooted time.Time `json:"rebooted,omitzero"`
}

// Newness says what a node has never been installed as.
type Newness struct {
	Node   bool `json:"node,omitempty"`
	Master bool `json:"master,omitempty"`
	// Etcd is used only in Pending, as membership is not for one node to tell: see Roster.EtcdMembers.
	Etcd bool `json:"etcd,omitempty"`
}

// Node is a Record and what is known only while the daemon runs.
type Node struct {
	Record
	// Role and the templates are nil for a node that is no longer wanted. Template is what the node gets, and Latest its role's.
	Role             *cluster.Role
	Template, Latest *desired.Template

	// Floor is a generation that the next has to be above, after a restore.
	Floor uint64

	Summary   wire.Summary
	Connected bool
	// Busy counts the cloud's tasks under way for the node.
	Busy int
	// Refusal is the last one given to the holder of this generation's token.
	Refusal *wire.Refusal
	// Silence is what the console log says about a server that has not called.
	Silence string

	// Silent is since when this daemon has called the node unreachable, and CalledDead says that gossip does too.
	Silent     time.Time
	CalledDead bool

	// hostnames are as the template namedBy gives them. Every status shares the map.
	hostnames map[string]string
	namedBy   *desired.Template
	// told is Agent as of the last Follow, by when it is stored.
	told *wire.Agent
	// fromStore means that the node has not been heard since its record was read from the store, or made from its server's mark.
	fromStore bool
	// confirmed means that the living node has stood by Summary since the daemon started, and since it was last unreachable.
	confirmed bool
	// seconder is the one witness that has stood by it so far, and seconded when.
	seconder string
	seconded time.Time
	// vouched is when the uplink or a witness last showed the node alive, and spoke when the uplink last carried a message.
	vouched, spoke time.Time
	// pinged is when the witnesses were last asked to ping it, and answered when one had an answer. missedBy have had none since.
	pinged, answered time.Time
	missedBy         []string
}

// Identity returns the node's present life.
func (n *Node) Identity() wire.Identity { return wire.Identity{Node: n.Name, Generation: n.Generation} }

// Wanted reports whether the node is in the spec.
func (n *Node) Wanted() bool { return n.Role != nil }

// Reported reports whether Summary is set.
func (n *Node) Reported() bool { return n.Signed != nil }

// Newness joins what the node says with what is pending.
func (n *Node) Newness() Newness {
	return Newness{Node: n.Summary.New || n.Pending.Node, Master: n.Kind == setting.Master && ((n.Summary.New && !n.Summary.MasterAPI) || n.Pending.Master)}
}

// Particulars returns the node's own part of its assignment.
func (n *Node) Particulars() desired.Particulars {
	return desired.Particulars{Index: n.Index, EtcdIndex: n.EtcdIndex, Retries: n.Retries, Marks: n.Marks, Agent: n.told}
}

// Informed reports whether a wanted node's summary refers to its present assignment, or it is to keep the one that it has.
func (n *Node) Informed() bool {
	return n.Astray() || (n.Summary.Assignment == n.Template.ID(n.Particulars()) && n.holdsWhole())
}

// SetMachine takes in the cloud's view.
func (n *Node) SetMachine(machine provider.Server, now time.Time) {
	if old := n.Server; old.VolumeID == machine.VolumeID && old.VolumeSize > 0 && old.VolumeSize < machine.VolumeSize {
		n.VolumeGrown = true
	}
	n.Server = machine
	n.HadServer = n.HadServer || machine.ServerID != ""
	if machine.State == provider.Active && n.Active.IsZero() {
		n.Active = now
	}
}

// Boot prepares for a new server. A create that may have failed keeps its generation, as its server may yet appear.
func (n *Node) Boot(now time.Time, tokenLifetime time.Duration) {
	if n.Spent || n.HadServer || (n.PublicKey != nil && !n.Connected) {
		n.startLife()
		n.Requested = now
	}
	n.TokenExpires = now.Add(tokenLifetime)
}

func (n *Node) startLife() {
	n.Generation = max(n.Generation, n.Floor) + 1
	n.Life, n.Summary, n.Refusal, n.Silence, n.Connected = Life{}, wire.Summary{}, nil, "", false
	n.Silent, n.CalledDead, n.confirmed, n.seconder = time.Time{}, false, false, ""
	n.fromStore = false
	n.Spoke(time.Time{})
	n.Follow(n.Latest)
}

// Hear keeps a summary if it is newer than the one held and the node signed it, whichever way it came.
// alive is false for a dead member's last words.
func (n *Node) Hear(signed []byte, alive bool, clusterID string, now time.Time) (news bool) {
	summary, err := wire.ParseSummary(signed)
	if err != nil || summary.Sequence <= n.Summary.Sequence || !wire.VerifySummary(signed, clusterID, n.Identity(), n.PublicKey) {
		return false
	}
	n.Signed, n.Summary, n.confirmed, n.seconder = signed, summary, n.confirmed && alive, ""
	if summary.State == wire.Ready && n.Ready.IsZero() {
		n.Ready = now
	}
	return true
}
