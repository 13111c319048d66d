// Package software has the steps that add repositories, and install packages and a container runtime.
package software

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/kernel"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/setting"
)

// installNeeds has the repositories in it, so that mending one runs a failed install again.
func installNeeds(in step.Input, rest ...any) any {
	return append(rest, in.Assignment.Prepare.PackageManager, reposNeeds(in))
}

// Packages returns the step "packages", which installs what the storage and the runtime may need.
func Packages() step.Step {
	return step.Step{Name: "packages", Configures: true, Needs: packagesNeeds, Run: step.WithPrograms(runPackages)}
}

func packagesNeeds(in step.Input) any {
	names := in.Assignment.Prepare.Packages
	return step.NeedsIf(len(names) > 0, installNeeds(in, names))
}

func runPackages(ctx context.Context, in step.Input, job step.Job) error {
	role := &in.Assignment.Prepare
	// The runtime step would refuse too, but only after this one has changed the node.
	if !slices.ContainsFunc(role.Packages, mayBeDocker) {
		if err := checkDockerSource(in.Host, role.Runtime); err != nil {
			return err
		}
	}
	return install(ctx, in, job, role.Packages)
}

// NodePackages returns the step "node-packages", which installs what needs the runtime.
func NodePackages() step.Step {
	return step.Step{Name: "node-packages", Configures: true, Needs: nodePackagesNeeds, Run: step.WithPrograms(runNodePackages)}
}

func nodePackagesNeeds(in step.Input) any {
	names := in.Assignment.Prepare.NodePackages
	return step.NeedsIf(len(names) > 0, installNeeds(in, names, kernel.Booleans(in, "node-packages")))
}

func runNodePackages(ctx context.Context, in step.Input, job step.Job) error {
	if err := install(ctx, in, job, in.Assignment.Prepare.NodePackages); err != nil {
		return err
	}
	return kernel.SetBooleans(ctx, in, job, "node-packages")
}

// manager is a package manager.
type manager interface {
	// locks are the files on which it takes POSIX locks.
	locks() []string
	installed(ctx context.Context, names []string) bool
	// install first mends what an install that began at interrupted, unless that is zero, has left.
	install(ctx context.Context, names []string, interrupted time.Time) error
}

func managerName(h host.Host, wanted setting.PackageManager) (string, error) {
	switch {
	case wanted.Name != "":
		return wanted.Name, nil
	case h.Has("apt-get") && host.Exists(h, "/etc/debian_version"): // either family can have the other's tools
		return "apt", nil
	case h.Has("dnf"):
		return "dnf", nil
	case h.Has("yum"):
		return "yum", nil
	}
	return "", errors.New("cannot install packages: the image has no dnf, yum or apt; use an image that has the packages, and remove the keys")
}

// installMemory is what a step that installs packages remembers.
type installMemory struct {
	// Began is set while an install is under way, so finding it means that one was killed.
	Began time.Time `json:"began,omitzero"`
	// Config is the digest of the file that the runtime was last started with.
	Config string `json:"config,omitempty"`
}

// installAttempts rides out a mirror's hiccup. Losing a race for the lock does not count.
const installAttempts = 3

func install(ctx context.Context, in step.Input, job step.Job, names []string) error {
	wanted := in.Assignment.Prepare.PackageManager
	name, err := managerName(in.Host, wanted)
	if err != nil {
		return err
	}
	var m manager = rpmManager{in.Host, job, name, wanted.Releasever}
	if name == "apt" {
		m = aptManager{in.Host, job}
	}
	var memory installMemory
	if err := job.Recall(&memory); err != nil {
		return err
	}
	interrupted := memory.Began
	if interrupted.IsZero() && m.installed(ctx, names) {
		return nil
	}
	pause := retry.Backoff{First: time.Second, Max: 10 * time.Second}
	for failures := 0; ; {
		if err := awaitLocks(ctx, in.Host, job, m.locks()); err != nil {
			return err
		}
		if memory.Began.IsZero() {
			memory.Began = time.Now()
			if err := job.Remember(memory); err != nil {
				return err
			}
		}
		err = m.install(ctx, names, interrupted)
		if err == nil || ctx.Err() != nil {
			break
		}
		if heldLock(in.Host, m.locks()) == "" {
			failures++
			if failures == installAttempts {
				break
			}
		}
		if pause.Wait(ctx) != nil {
			break
		}
	}
	if err != nil {
		err = fmt.Errorf("cannot install %s: %w", strings.Join(names, ", "), err)
		if ctx.Err() != nil || host.ExitCode(err) < 0 || !interrupted.IsZero() {
			return err // there may be something to mend
		}
	}
	memory.Began = time.Time{}
	return errors.Join(err, job.Remember(memory))
}

func awaitLocks(ctx context.Context, h host.Host, job step.Job, locks []string) error {
	pause, said := retry.Backoff{First: 200 * time.Millisecond, Max: 2 * time.Second}, ""
	for held := heldLock(h, locks); held != ""; held = heldLock(h, locks) {
		if held != said {
			said = held
			job.Waiting("waiting for another package manager: %s", held)
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
	if said != "" {
		job.Working()
	}
	return nil
}

// heldLock describes the first lock that another process holds, without taking any.
func heldLock(h host.Host, locks []string) string {
	for _, name := range locks {
		file, err := host.Open(h, name, os.O_RDONLY)
		if err != nil {
			continue
		}
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		err = unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock)
		_ = file.Close()
		if err == nil && lock.Type != unix.F_UNLCK {
			return fmt.Sprintf("process %d holds %s", lock.Pid, name)
		}
	}
	return ""
}
