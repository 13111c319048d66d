package step

import (
	"bytes"
	"fmt"

	"github.com/muster/muster/internal/text"
)

// Profile is all that the general steps know of the workload that a role's kind stands for. Package openshift fills it in.
type Profile struct {
	// Quorum means that the node restarts a running unit only in its turn.
	Quorum bool
	// ServicesMayFinish lets any service of the config exit with success.
	ServicesMayFinish bool
	// RunsContainers switches on the kernel settings that containers need, unless the role says otherwise.
	RunsContainers bool
	// ConfigQuery goes with a request to the config server. FillUnit, unless nil, completes each unit file of its answer.
	ConfigQuery string
	FillUnit    func(string) string
	Shared      SharedFile
}

// SharedFile is a file in which a step keeps lines of its own, and which an Ignition config may write too.
type SharedFile struct {
	Path string
	// Mode is the file's while it has the step's lines.
	Mode uint32
	// Lines matches those lines.
	Lines text.Pattern
}

// Split separates the step's lines from the rest of the file at path. They are nil if there are none, as in any other file.
func (f SharedFile) Split(path string, file []byte) (rest, own []byte) {
	if path != f.Path {
		return file, nil
	}
	return f.Lines.Regexp().ReplaceAll(file, nil), f.Lines.Regexp().Find(file)
}

// Join puts the step's lines last, where they override any others.
func (SharedFile) Join(rest, own []byte) []byte {
	if len(rest) == 0 {
		return own
	}
	return fmt.Appendf(nil, "%s\n%s", bytes.TrimSuffix(rest, []byte("\n")), own)
}
