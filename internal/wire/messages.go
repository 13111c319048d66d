package wire

import "crypto/ed25519"

// The coordinator's routes for agents, besides AgentPath.
const (
	// EnrolPath takes a POST of an Enrolment. It answers with Enrolled, or with status 403 and a Refusal.
	EnrolPath = "/v1/enrol"
	// UplinkPath is a WebSocket for a node with a certificate. Up and Down travel on it, as JSON.
	UplinkPath = "/v1/uplink"
)

// The most that one message on the uplink may hold.
const (
	MaxUp   = 8 << 20
	MaxDown = 128 << 20
	// MaxHeard is in members.
	MaxHeard = 1000
)

// Enrolment trades a token for a certificate. Repeating it with the same key is safe.
type Enrolment struct {
	Identity
	Token     string            `json:"token"`
	PublicKey ed25519.PublicKey `json:"publicKey"`
	// Servers are the ids that the machine has for itself: cloud-init's, and the firmware's.
	Servers []string `json:"servers,omitempty"`
}

// Enrolled holds the node's certificate and then its issuer's, in DER.
type Enrolled struct {
	Chain [][]byte `json:"chain"`
}

// Refusal says why a node was not let in.
type Refusal struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// Up is a message from an agent. Each field is optional; an empty message is a heartbeat.
type Up struct {
	// Hello opens the first message.
	Hello *Hello `json:"hello,omitempty"`
	// Summary is signed.
	Summary []byte  `json:"summary,omitempty"`
	Report  *Report `json:"report,omitempty"`
	// Offers has the files of its role's "publish" that the node has, by name. It comes on each uplink, and when one changes.
	Offers map[string][]byte `json:"offers,omitzero"`
	// KeyringID is that of the keyring in use. It comes with Hello, and when it changes.
	KeyringID uint64 `json:"keyringID,string,omitempty"`
	// Heard comes from a witness: first every member, then each that changes.
	Heard   []Member `json:"heard,omitempty"`
	Replies []Reply  `json:"replies,omitempty"`
	// Rebooting says that the machine has begun a reboot. The coordinator answers by closing the uplink.
	Rebooting bool `json:"rebooting,omitempty"`
}

// Hello says what an agent has already.
type Hello struct {
	AssignmentID uint64 `json:"assignmentID,string"`
	HostsID      uint64 `json:"hostsID,string,omitempty"`
	// Incomplete asks for the assignment again: an agent of a lower Level stored it, and may have dropped a part.
	Incomplete bool `json:"incomplete,omitempty"`
	// These are the assignment's, for a coordinator that was restored from an older backup.
	EtcdIndex int    `json:"etcdIndex,omitempty"`
	Retries   int    `json:"retries,omitempty"`
	Marks     int    `json:"marks,omitempty"`
	Agent     *Agent `json:"agent,omitempty"`
}

// Member is one node as gossip has it.
type Member struct {
	Peer
	Alive   bool   `json:"alive"`
	Summary []byte `json:"summary,omitempty"`
}

// Down is a message to an agent. Each field is optional; an empty message is a heartbeat.
type Down struct {
	// Assignment comes with its id, which the node's summary repeats.
	Assignment   *Assignment `json:"assignment,omitempty"`
	AssignmentID uint64      `json:"assignmentID,string,omitempty"`
	Directory    *Directory  `json:"directory,omitempty"`
	Keyring      *Keyring    `json:"keyring,omitempty"`
	// Chain is a new certificate for the node's key, as in Enrolled.
	Chain [][]byte `json:"chain,omitempty"`
	// Hosts are changes to the node's HostsTable, in order.
	Hosts [][]byte `json:"hosts,omitempty"`
	// Held is the newest summary that the coordinator has from the node. One whose disk lost writes numbers on from there.
	Held []byte `json:"held,omitempty"`
	// Witness asks the agent to send what it hears, for the rest of this uplink.
	Witness  bool      `json:"witness,omitempty"`
	Requests []Request `json:"requests,omitempty"`
}
