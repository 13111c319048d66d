// Package prepare has the steps that ready a host for its Ignition config. docs/bring-up.md describes them.
//
// The values of setting.Prepare have been validated, so they are safe as words of a file or as arguments.
package prepare

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Steps returns the steps that come before Ignition, in order.
func Steps() []steps.Step {
	return []steps.Step{
		hostsStep(),
		{Name: "repos", Needs: reposNeeds, Run: runRepos, Undo: removeFiles},
		{Name: "packages", Needs: packagesNeeds, Run: withPrograms(runPackages)},
		{Name: "storage", Needs: storageNeeds, Run: withKernel(runStorage), Watch: watchStorage},
		{Name: "kernel", Needs: kernelNeeds, Run: withKernel(runKernel), Undo: removeFiles},
		{Name: "runtime", Needs: runtimeNeeds, Run: withPrograms(runRuntime), Watch: watchRuntime},
		{Name: "node-packages", Needs: nodePackagesNeeds, Run: withPrograms(runNodePackages)},
		{Name: "credentials", Needs: credentialsNeeds, Run: runCredentials, Undo: undoCredentials},
		{Name: "users", Needs: usersNeeds, Run: withPrograms(runUsers)},
	}
}

const generated = "# Written by muster, which overwrites changes.\n"

type runFunc = func(context.Context, steps.Input, steps.Job) error

func withPrograms(step runFunc) runFunc {
	return func(ctx context.Context, in steps.Input, job steps.Job) error {
		if in.Host.Kind() == wire.Process {
			job.Note("skipped: a process node runs no programs")
			return nil
		}
		job.Working() // it may be resuming a wait for the package manager
		return step(ctx, in, job)
	}
}

func withKernel(step runFunc) runFunc {
	return func(ctx context.Context, in steps.Input, job steps.Job) error {
		if kind := in.Host.Kind(); kind != wire.Machine {
			job.Note("skipped: a %s node shares its kernel and disks", kind)
			return nil
		}
		return step(ctx, in, job)
	}
}

// removeFiles undoes a step that wrote its files with replaceFiles.
func removeFiles(_ context.Context, in steps.Input, job steps.Job) error {
	return replaceFiles(in.Host, job, nil)
}

// run runs a program with its output in the step's log.
func run(ctx context.Context, h host.Host, job steps.Job, name string, args ...string) error {
	_, _ = fmt.Fprintln(job, "+", name, strings.Join(args, " "))
	env := []string{"LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"}
	return h.Run(ctx, host.Command{Name: name, Args: args, Env: env, Stdout: job, Stderr: job})
}

func contents(in steps.Input, name setting.File) ([]byte, error) {
	data := in.Assignment.Files[name]
	if len(data) == 0 {
		return nil, fmt.Errorf("cannot use %s: the file is empty", name)
	}
	return data, nil
}

func switchedOn(choice *bool, byDefault bool) bool {
	if choice == nil {
		return byDefault
	}
	return *choice
}
