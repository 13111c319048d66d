// Package hook runs an operator's script on the node.
package hook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	scriptDir = wire.AgentStateDir + "/hooks"
	keptLines = 15
	// nameFailedLine goes before a script's first line, so that the lines keep their numbers. It leaves the command
	// out, as that may hold a secret.
	nameFailedLine = `trap '[[ $- != *e* ]] || echo "muster: the hook stopped at line $LINENO, which failed" >&2' ERR; `
)

// ErrNotRun is what Run returns on a process node.
var ErrNotRun = errors.New("a process node runs no programs")

// Script is what to run, as the agent's user: root.
type Script struct {
	// Text goes to the interpreter that its "#!" line names. Without that line it goes to bash, or to sh where
	// there is no bash, and ends at the first command that fails.
	Text []byte
	// Env is added to the agent's own, and usually comes from Variables.
	Env []string
	// Members, which may be empty, gives the script every role's nodes.
	Members wire.HostsTable
	// Invitation, unless it is nil, is put in a file that MUSTER_INVITATION names, for as long as the script runs.
	Invitation []byte
	// KeepInvitation asks for what the script leaves in that file.
	KeepInvitation bool
	// Timeout must be more than 0. When it passes, the script's whole process group is killed.
	Timeout time.Duration
	// Log, which may be nil, gets all output as it comes.
	Log io.Writer
}

// Result is how a script ended.
type Result struct {
	// Status is the exit status, or -1 if the script did not exit by itself.
	Status int
	// Output has the last lines of stdout and stderr, safe to print.
	Output []string
	// Invitation answers KeepInvitation, if the script has succeeded.
	Invitation []byte
}

// Run returns once the script has ended. The error is nil only for exit status 0, and the result is valid either way.
func Run(ctx context.Context, h host.Host, script Script) (Result, error) {
	if h.Kind() == wire.Process {
		return Result{Status: -1}, ErrNotRun
	}
	members, err := membersEnv(h, script.Members)
	if err != nil {
		return Result{Status: -1}, err
	}
	words, program := interpreter(h, script.Text)
	// A file, since arguments are public and a script may read its stdin.
	file, err := writePrivate(h, program)
	if err != nil {
		return Result{Status: -1}, err
	}
	defer func() { _ = os.Remove(file) }()
	env := slices.Concat(baseEnv, members, script.Env)
	var invitation string
	if script.Invitation != nil {
		invitation, err = writePrivate(h, script.Invitation)
		if err != nil {
			return Result{Status: -1}, err
		}
		defer func() { _ = os.Remove(invitation) }()
		env = append(env, "MUSTER_INVITATION="+invitation)
	}

	overdue := fmt.Errorf("killed at its time limit of %s", script.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, script.Timeout, overdue)
	defer cancel()
	last := &text.Last{}
	output := io.Writer(last)
	if script.Log != nil {
		output = io.MultiWriter(last, script.Log)
	}
	words = append(words, file)
	err = h.Run(ctx, host.Command{Name: words[0], Args: words[1:], Env: env, Stdout: output, Stderr: output})

	result := Result{Status: host.ExitCode(err), Output: last.Lines(keptLines)}
	switch {
	case result.Status > 0:
		err = fmt.Errorf("exit status %d", result.Status)
	case errors.Is(err, overdue):
		err = overdue
	case err == nil && script.KeepInvitation:
		result.Invitation, err = readInvitation(invitation)
	}
	return result, err
}

// writePrivate makes a file that only root can read, and that Sweep finds. It returns the path that a script knows it by.
// Nothing needs the file after a crash, so no probe waits for the disk.
func writePrivate(h host.Host, contents []byte) (string, error) {
	dir, err := host.Path(h, scriptDir)
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, rand.Text())
	if err := cmp.Or(os.MkdirAll(dir, 0o700), os.WriteFile(name, contents, 0o600)); err != nil {
		_ = os.Remove(name)
		return "", fmt.Errorf("cannot write the script: %w", err)
	}
	return name, nil
}

func readInvitation(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read MUSTER_INVITATION: %w", err)
	}
	defer file.Close()
	contents, err := io.ReadAll(io.LimitReader(file, wire.MaxInvitation+1))
	if len(contents) > wire.MaxInvitation {
		return nil, fmt.Errorf("it wrote more than %d KiB to MUSTER_INVITATION, the limit; make it write less", wire.MaxInvitation>>10)
	}
	return contents, err
}

var baseEnv = []string{
	// systemd gives a system service no HOME, and many tools want one.
	"HOME=/root",
	// Nobody is there to answer a package's questions.
	"DEBIAN_FRONTEND=noninteractive",
	// After apt has upgraded a library, needrestart would restart the agent, and so kill the hook.
	"NEEDRESTART_SUSPEND=1",
}

// Sweep removes the scripts that a killed agent left. Call it before any Run.
func Sweep(h host.Host) error {
	dir, err := host.Path(h, scriptDir)
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// interpreter returns the command that runs a script, and the text to give it.
// It reads "#!" as the kernel does, which would refuse to start the file itself where /var is mounted noexec.
func interpreter(h host.Host, script []byte) (words []string, program []byte) {
	first, _, _ := bytes.Cut(script, []byte("\n"))
	line, named := strings.CutPrefix(string(first), "#!")
	line = strings.TrimSpace(line)
	switch gap := strings.IndexAny(line, " \t"); {
	case named && gap > 0:
		return []string{line[:gap], strings.TrimSpace(line[gap:])}, script
	case named && line != "":
		return []string{line}, script
	case h.Has("bash"):
		// With pipefail, "if command | grep -q word" would be false whenever grep closed the pipe first.
		return []string{"bash", "-e"}, append([]byte(nameFailedLine), script...)
	}
	return []string{"sh", "-e"}, script
}
