package units

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/retry"
)

// connected calls use with a connection of its own.
func connected(ctx context.Context, h host.Host, use func(host.Systemd) error) error {
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return err
	}
	defer systemd.Close()
	return use(systemd)
}

// query calls read with a fresh view, and returns the first failure to read a unit.
func query(ctx context.Context, h host.Host, read func(*view)) error {
	return connected(ctx, h, func(systemd host.Systemd) error {
		v := newView(ctx, systemd)
		read(v)
		return v.err
	})
}

// Reload makes systemd read its unit files and fstab again.
func Reload(ctx context.Context, h host.Host) error {
	return connected(ctx, h, func(systemd host.Systemd) error { return reload(ctx, systemd) })
}

func reload(ctx context.Context, systemd host.Systemd) error {
	if err := systemd.ReloadContext(ctx); err != nil {
		return fmt.Errorf("cannot reload systemd: %w", err)
	}
	return nil
}

// IsRunning says whether a unit is active or on its way there.
func IsRunning(ctx context.Context, h host.Host, name string) (bool, error) {
	return ask(ctx, h, func(s status) bool { return s.queued || !s.stopped() }, name)
}

// WillRun says whether a unit is running, or is enabled for the next boot.
func WillRun(ctx context.Context, h host.Host, name string) (bool, error) {
	return ask(ctx, h, func(s status) bool { return s.queued || !s.stopped() || s.file == "enabled" }, name)
}

// Rebooting says whether systemd has begun a shutdown after which the machine comes back by itself.
func Rebooting(ctx context.Context, h host.Host) (bool, error) {
	return ask(ctx, h, func(s status) bool { return s.queued }, "reboot.target", "kexec.target", "soft-reboot.target")
}

// ask says whether question holds for any of the units.
func ask(ctx context.Context, h host.Host, question func(status) bool, names ...string) (holds bool, err error) {
	err = query(ctx, h, func(v *view) {
		holds = slices.ContainsFunc(names, func(name string) bool { return question(v.status(name)) })
	})
	return err == nil && holds, err
}

// Enable links a unit for the next boot. It does not reload.
func Enable(ctx context.Context, h host.Host, name string) error {
	return connected(ctx, h, func(systemd host.Systemd) error {
		if _, _, err := systemd.EnableUnitFilesContext(ctx, []string{name}, false, true); err != nil {
			return fmt.Errorf("cannot enable %s: %w", name, err)
		}
		return nil
	})
}

// Start starts one unit that another step depends on, and waits for the result.
func Start(ctx context.Context, h host.Host, name string) error {
	return runJob(ctx, h, "start", name, host.Systemd.StartUnitContext)
}

// Restart is Start for a unit that may be running with an old configuration.
func Restart(ctx context.Context, h host.Host, name string) error {
	return runJob(ctx, h, "restart", name, host.Systemd.RestartUnitContext)
}

// Stop stops one unit if it runs, and waits for the result.
func Stop(ctx context.Context, h host.Host, name string) error {
	if running, err := IsRunning(ctx, h, name); !running {
		return err
	}
	return runJob(ctx, h, "stop", name, host.Systemd.StopUnitContext)
}

type queueJob func(systemd host.Systemd, ctx context.Context, name, mode string, done chan<- string) (int, error)

func runJob(ctx context.Context, h host.Host, verb, name string, queue queueJob) error {
	pause := retry.Backoff{First: time.Second, Max: 10 * time.Second}
	for {
		result, err := jobResult(ctx, h, name, queue)
		switch {
		case err != nil:
			return fmt.Errorf("cannot %s %s: %w", verb, name, err)
		case result == "done":
			return nil
		case result != "":
			return fmt.Errorf("cannot %s %s: its job ended as %q: %s", verb, name, result, strings.Join(journal(ctx, h, name), " | "))
		}
		if err := pause.Wait(ctx); err != nil {
			return fmt.Errorf("cannot %s %s: %w", verb, name, err)
		}
	}
}

// jobResult returns no result when the connection ended first, as it does when D-Bus restarts.
func jobResult(ctx context.Context, h host.Host, name string, queue queueJob) (string, error) {
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return "", err
	}
	defer systemd.Close()
	_ = systemd.ResetFailedUnitContext(ctx, name) // refused for a unit that is not loaded, which has nothing to reset
	done := make(chan string, 1)
	if _, err := queue(systemd, ctx, name, "replace", done); err != nil {
		return "", err
	}
	for systemd.Connected() {
		select {
		case result := <-done:
			return result, nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(beat):
		}
	}
	return "", nil
}
