package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/setting"
)

// A stream is a Request whose output comes in chunks. Its Reply has the first, and each Request.Next gets another. So a node sends
// no faster than the operator reads, and the coordinator holds one chunk of it at most.

// MaxChunk is the most output that one Chunk holds.
const MaxChunk = 32 << 10

// Chunk is a part of a stream.
type Chunk struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	// End is set in the last.
	End *End `json:"end,omitempty"`
}

// End is how a stream's program ended.
type End struct {
	// Status is its exit status. It is -1 if the program did not start or did not exit by itself, and Error then says why.
	Status int    `json:"status"`
	Error  string `json:"error,omitempty"`
	// Dropped counts the bytes that it wrote beyond the limit.
	Dropped int64 `json:"dropped,omitempty"`
}

// The limits of an ExecRequest.
const (
	MaxCommand     = 256 << 10
	MaxExecOutput  = 64 << 20
	MaxExecTimeout = 24 * time.Hour
)

// ExecRequest asks for a command to be run once. It is a stream. If the uplink closes, the command runs on until its timeout.
type ExecRequest struct {
	// Args are a program and its arguments, which no shell reads. With a Script, they are that script's arguments.
	Args    []string         `json:"args,omitempty"`
	Script  []byte           `json:"script,omitempty"`
	Timeout setting.Duration `json:"timeout"`
	// MaxOutput is in bytes. A command that writes more runs on, and the rest is dropped.
	MaxOutput int64 `json:"maxOutput"`
}

// Check says what is wrong with the request.
func (r ExecRequest) Check() error {
	switch timeout := time.Duration(r.Timeout); {
	case len(r.Script) == 0 && (len(r.Args) == 0 || r.Args[0] == ""):
		return errors.New("there is nothing to run: give a command after --, or a script")
	case len(r.Script)+len(strings.Join(r.Args, " ")) > MaxCommand:
		return fmt.Errorf("the command has more than %d KiB, the limit: put it on the nodes with the role's files", MaxCommand>>10)
	case slices.ContainsFunc(r.Args, func(arg string) bool { return strings.Contains(arg, "\x00") }):
		return errors.New("an argument has a NUL character, which no program can be given")
	case timeout <= 0 || timeout > MaxExecTimeout:
		return fmt.Errorf("cannot run a command for %s: give a timeout of more than 0, and at most %s", timeout, MaxExecTimeout)
	case r.MaxOutput < 0 || r.MaxOutput > MaxExecOutput:
		return fmt.Errorf("cannot take %d bytes of output from a node: give a limit of at most %d MiB", r.MaxOutput, MaxExecOutput>>20)
	}
	return nil
}
