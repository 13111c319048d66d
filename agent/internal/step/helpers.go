package step

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// Generated heads each file that a step writes.
const Generated = "# Written by muster, which overwrites changes.\n"

// Func is a step's Run or Undo.
type Func = func(context.Context, Input, Job) error

// NeedsIf is for a step's Needs. It returns needs if the role configures the step, and otherwise nil.
func NeedsIf(configured bool, needs any) any {
	if !configured {
		return nil
	}
	return needs
}

// UnlessProcess skips a step on a process node. reason completes the note "skipped: a process node ...".
func UnlessProcess(reason string, run Func) Func {
	return func(ctx context.Context, in Input, job Job) error {
		if in.Host.Kind() == wire.Process {
			job.Note("skipped: a process node %s", reason)
			return nil
		}
		return run(ctx, in, job)
	}
}

// WithPrograms skips a step on a process node.
func WithPrograms(run Func) Func {
	return UnlessProcess("runs no programs", func(ctx context.Context, in Input, job Job) error {
		job.Working() // it may be resuming a wait
		return run(ctx, in, job)
	})
}

// WithKernel skips a step on a node that has no kernel of its own.
func WithKernel(run Func) Func {
	return func(ctx context.Context, in Input, job Job) error {
		if kind := in.Host.Kind(); kind != wire.Machine {
			job.Note("skipped: a %s node shares its kernel and disks", kind)
			return nil
		}
		return run(ctx, in, job)
	}
}

// Exec runs a program with its output in the step's log.
func Exec(ctx context.Context, h host.Host, job Job, name string, args ...string) error {
	_, _ = fmt.Fprintln(job, "+", name, strings.Join(args, " "))
	env := []string{"LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"}
	return h.Run(ctx, host.Command{Name: name, Args: args, Env: env, Stdout: job, Stderr: job})
}

// Contents returns a file that the role names, which must not be empty.
func Contents(in Input, name setting.File) ([]byte, error) {
	data := in.Assignment.Files[name]
	if len(data) == 0 {
		return nil, fmt.Errorf("cannot use %s: the file is empty", name)
	}
	return data, nil
}

// Text returns a file that the role names as plain UTF-8.
func Text(in Input, name setting.File) []byte {
	data, _ := text.Saved(in.Assignment.Files[name]) // the coordinator has refused what is not text
	return data
}

// SwitchedOn reads a switch that the role may leave unset.
func SwitchedOn(choice *bool, byDefault bool) bool {
	if choice == nil {
		return byDefault
	}
	return *choice
}

// ReplaceFiles writes files, and removes those that the step wrote before and no longer wants.
func ReplaceFiles(h host.Host, job Job, files map[string][]byte) error {
	var written struct {
		Files []string `json:"files"`
	}
	if err := job.Recall(&written); err != nil {
		return err
	}
	for _, name := range written.Files {
		if _, wanted := files[name]; !wanted {
			if err := host.Remove(h, name); err != nil {
				return err
			}
		}
	}
	written.Files = slices.Sorted(maps.Keys(files))
	if err := job.Remember(written); err != nil {
		return err
	}
	for _, name := range written.Files {
		if _, err := host.WriteFile(h, name, files[name], 0o644); err != nil {
			return err
		}
	}
	return nil
}

// RemoveFiles undoes a step that wrote its files with ReplaceFiles.
func RemoveFiles(_ context.Context, in Input, job Job) error {
	return ReplaceFiles(in.Host, job, nil)
}

// AwaitAddresses returns the input once the node has been allocated an address on each of its role's networks.
func AwaitAddresses(ctx context.Context, in Input, job Job) (Input, error) {
	for ; ; in.Directory = job.Directory() {
		var missing []string
		for _, network := range in.Assignment.Networks {
			if !in.Directory.Addresses[network.Name].IsValid() {
				missing = append(missing, network.Name)
			}
		}
		if len(missing) == 0 {
			job.Working()
			return in, nil
		}
		job.Waiting("waiting for the cloud to give this node an address on %s", strings.Join(missing, ", "))
		if err := retry.Sleep(ctx, time.Minute, job.Wake()); err != nil {
			return in, fmt.Errorf("no address on %s: %w", missing[0], err)
		}
	}
}
