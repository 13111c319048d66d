// Package hosttest has a fake machine for tests of steps and facts.
package hosttest

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

// Host is a directory that passes for a machine. It is not safe for concurrent use.
type Host struct {
	host.Host
	As wire.HostKind
	// Programs are what the machine has, by name.
	Programs map[string]Program
	// Units has the properties of each unit. A unit that is not there is inactive.
	Units map[string]map[string]any
	// Calls has a line for each program that was run and each change that systemd was asked for.
	Calls []string
	// Refuse, which may be nil, can make any such call fail.
	Refuse func(call string) error

	t *testing.T
}

// Program stands in for a program.
type Program func(context.Context, host.Command) error

// Prints returns a program that prints output and exits with status.
func Prints(output string, status int) Program {
	return func(_ context.Context, command host.Command) error {
		if command.Stdout != nil {
			_, _ = io.WriteString(command.Stdout, output)
		}
		if status != 0 {
			return exit(status)
		}
		return nil
	}
}

type exit int

func (e exit) Error() string { return fmt.Sprint("exit status ", int(e)) }
func (e exit) ExitCode() int { return int(e) }

// New returns an empty machine whose programs print nothing and succeed.
func New(t *testing.T, programs ...string) *Host {
	h := &Host{Host: host.NewProcess(t.TempDir(), nil), As: wire.Machine, Programs: map[string]Program{}, Units: map[string]map[string]any{}, t: t}
	for _, name := range programs {
		h.Programs[name] = Prints("", 0)
	}
	return h
}

// Kind implements host.Host.
func (h *Host) Kind() wire.HostKind { return h.As }

// Has implements host.Host.
func (h *Host) Has(program string) bool { return h.Programs[program] != nil }

// Run implements host.Host.
func (h *Host) Run(ctx context.Context, command host.Command) error {
	if !h.Has(command.Name) {
		return fmt.Errorf("cannot run %s: %w", command.Name, os.ErrNotExist)
	}
	if err := h.call(command.Name, command.Args...); err != nil {
		return err
	}
	return h.Programs[command.Name](ctx, command)
}

func (h *Host) call(name string, args ...string) error {
	line := strings.Join(append([]string{name}, args...), " ")
	if h.Refuse != nil {
		if err := h.Refuse(line); err != nil {
			return err
		}
	}
	h.Calls = append(h.Calls, line)
	return nil
}

// Called says whether a call began with prefix.
func (h *Host) Called(prefix string) bool {
	return strings.Contains("\n"+strings.Join(h.Calls, "\n"), "\n"+prefix)
}

// Put writes a file of the machine.
func (h *Host) Put(name, text string) {
	h.t.Helper()
	path := filepath.Join(h.Root(), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		h.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		h.t.Fatal(err)
	}
}

// Link makes a symbolic link on the machine.
func (h *Host) Link(name, target string) {
	h.t.Helper()
	path := filepath.Join(h.Root(), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		h.t.Fatal(err)
	}
	if err := os.Symlink(target, path); err != nil {
		h.t.Fatal(err)
	}
}

// Get returns a file of the machine, or "" when there is none.
func (h *Host) Get(name string) string {
	h.t.Helper()
	data, err := host.ReadFile(h, name)
	if err != nil {
		h.t.Fatal(err)
	}
	return string(data)
}
