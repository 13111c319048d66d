package wire

import (
	"fmt"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// Request asks an agent to do one thing now. It is lost, and cancelled, with its uplink. It has one field besides ID.
type Request struct {
	ID   uint64       `json:"id,string"`
	Logs *LogsRequest `json:"logs,omitempty"`
	Hook *HookRequest `json:"hook,omitempty"`
	// Clock asks for the time, in RFC 3339.
	Clock bool `json:"clock,omitempty"`
	// Restore ends the wait of Drift.AwaitsTurn.
	Restore bool `json:"restore,omitempty"`
	// Ping asks whether a member answers at an address. If it does, the output is Pong.
	Ping *Peer `json:"ping,omitempty"`
	// Try asks whether the coordinator answers the node at this address. The output is Pong, or what went wrong.
	Try string `json:"try,omitempty"`
}

// Pong is the output of a Ping or a Try that was answered.
const Pong = "pong"

// LogsRequest asks for the end of a unit's journal, or of the agent's.
type LogsRequest struct {
	Unit  string `json:"unit,omitempty"`
	Lines int    `json:"lines"`
}

// MaxLogLines is the most that a LogsRequest may ask for.
const MaxLogLines = 10000

// ProcessLog is where, in its root, a process node's agent logs.
const ProcessLog = "agent.log"

var unitName = text.NewPattern(`^([\w:@\\][\w:@\\.-]{0,254})?$`)

// Check says what is wrong with the request.
func (r LogsRequest) Check() error {
	if !unitName.MatchString(r.Unit) {
		return fmt.Errorf("%q is not a unit's name: give one such as etcd.service", r.Unit)
	} else if r.Lines < 1 || r.Lines > MaxLogLines {
		return fmt.Errorf("cannot show %d lines: ask for 1 to %d", r.Lines, MaxLogLines)
	}
	return nil
}

// InviteHook is the name of the hook whose Reply has an Invitation.
const InviteHook = "invite"

// HookRequest asks for a script to be run about a node: one of a rollout's hooks, or setup.invite.
type HookRequest struct {
	Name    string           `json:"name"`
	Script  []byte           `json:"script"`
	Env     []string         `json:"env,omitempty"`
	Timeout setting.Duration `json:"timeout"`
}

// Reply answers the Request with the same ID.
type Reply struct {
	ID uint64 `json:"id,string"`
	// Error is empty on success.
	Error  string   `json:"error,omitempty"`
	Output []string `json:"output,omitempty"`
	// Invitation is what setup.invite has written.
	Invitation []byte `json:"invitation,omitempty"`
}
