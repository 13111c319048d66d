package wire

// SetupPart is one of a role's setup scripts.
type SetupPart string

// The parts. With SetupNone the node runs neither, since its own attempt at the first has been declared a success.
const (
	SetupFirst  SetupPart = "first"
	SetupOthers SetupPart = "others"
	SetupNone   SetupPart = "none"
)

// Permit answers a node that asks which part it may run.
type Permit struct {
	// Part is empty while the node has to wait, and Wait then says for what.
	Part SetupPart `json:"part,omitempty"`
	Wait string    `json:"wait,omitempty"`
	// ID, unless it is 0, is good for one attempt. The coordinator has stored it, and gives no other until it hears the outcome.
	ID uint64 `json:"id,string,omitempty"`
}

// MaxInvitation is the most that setup.invite may write.
const MaxInvitation = 64 << 10

// Invitation is what came of setup.invite on another node. It is a secret, and neither the coordinator nor the agent stores it.
type Invitation struct {
	// ID is the one that the node has asked for.
	ID       uint64 `json:"id,string"`
	Contents []byte `json:"contents,omitempty"`
	// Failure says why there is none, and Output then has the script's last lines.
	Failure string   `json:"failure,omitempty"`
	Output  []string `json:"output,omitempty"`
}

// Outcome is how an attempt has ended.
type Outcome string

// The outcomes. CutShort means that the agent stopped while the script ran, and so cannot tell.
const (
	Underway  Outcome = "underway"
	Succeeded Outcome = "succeeded"
	Faulted   Outcome = "failed"
	CutShort  Outcome = "cut-short"
)

// Setup is how far a node's setup has come. The node stores it before it acts on it, or tells of it.
type Setup struct {
	// Asks means that the node waits for a Permit.
	Asks bool `json:"asks,omitempty"`
	// Invitation, unless it is 0, is the id of the one that it needs for setup.others. Each attempt asks for another.
	Invitation uint64 `json:"invitation,string,omitempty"`
	// The rest is about its last attempt.
	Part    SetupPart `json:"part,omitempty"`
	Permit  uint64    `json:"permit,string,omitempty"`
	Outcome Outcome   `json:"outcome,omitempty"`
	// Skipped means that it succeeded only because its role had no such script. One that is added will run.
	Skipped bool `json:"skipped,omitempty"`
}
