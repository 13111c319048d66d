package api

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// NodeNames is a request about several nodes. It needs at least one.
type NodeNames struct {
	Nodes []string `json:"nodes"`
}

// ExecRequest runs a command on all of its nodes at once.
type ExecRequest struct {
	NodeNames
	wire.ExecRequest
}

// ExecNews is some output of a node, or its Result, which comes last.
type ExecNews struct {
	Node   string      `json:"node"`
	Stdout []byte      `json:"stdout,omitempty"`
	Stderr []byte      `json:"stderr,omitempty"`
	Result *ExecResult `json:"result,omitempty"`
}

// ExecResult is what became of a command on one node.
type ExecResult struct {
	Outcome Outcome `json:"outcome"`
	// ExitStatus is absent unless the command exited by itself.
	ExitStatus *int `json:"exitStatus,omitempty"`
	// Message says what went wrong.
	Message string `json:"message,omitempty"`
	// Dropped counts the bytes of output beyond the limit.
	Dropped int64 `json:"dropped,omitempty"`
}

// Outcome sums up an ExecResult.
type Outcome string

// The outcomes. The command has not run on a node that was Away, Refused it or was Skipped.
const (
	Succeeded Outcome = "ok"
	Failed    Outcome = "failed"
	Unknown   Outcome = "unknown"
	Away      Outcome = "away"
	Refused   Outcome = "refused"
	Skipped   Outcome = "skipped"
)

// Tally returns, for example, "4 ok, 1 away".
func Tally(counts map[Outcome]int) string {
	var parts []string
	for _, outcome := range []Outcome{Succeeded, Failed, Unknown, Away, Refused, Skipped} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprint(counts[outcome], " ", outcome))
		}
	}
	return strings.Join(parts, ", ")
}

// FollowRequest asks for the last lines of a unit's journal, or of the agent's, and then for each new one.
type FollowRequest struct {
	NodeNames
	wire.LogsRequest
}

// LogNews is a node's next lines, or why no more will come.
type LogNews struct {
	Node  string   `json:"node"`
	Lines []string `json:"lines,omitempty"`
	Ended string   `json:"ended,omitempty"`
}

// RebootRequest has nodes reboot in a rollout.
type RebootRequest struct {
	NodeNames
	// Run is a shell command that comes first, and RunTimeout its time limit. Without one it has its role's stepTimeout.
	Run        string           `json:"run,omitempty"`
	RunTimeout setting.Duration `json:"runTimeout,omitempty"`
	IfNeeded   bool             `json:"ifNeeded,omitempty"`
	SkipDrain  bool             `json:"skipDrain,omitempty"`
	// DryRun only says what would be done.
	DryRun bool `json:"dryRun,omitempty"`
}

// StopRequest has nodes power off in a rollout or, with Force, all at once.
type StopRequest struct {
	NodeNames
	SkipDrain bool `json:"skipDrain,omitempty"`
	Force     bool `json:"force,omitempty"`
	DryRun    bool `json:"dryRun,omitempty"`
}

// Operated has the nodes that a request applies to, and what the operator should know of it.
type Operated struct {
	Nodes []string `json:"nodes"`
	Notes []string `json:"notes,omitempty"`
}
