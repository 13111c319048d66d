package units

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/retry"
)

// Reload makes systemd read its unit files and fstab again.
func Reload(ctx context.Context, h host.Host) error {
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return err
	}
	defer systemd.Close()
	if err := systemd.ReloadContext(ctx); err != nil {
		return fmt.Errorf("cannot reload systemd: %w", err)
	}
	return nil
}

// IsRunning says whether a unit is active or on its way there.
func IsRunning(ctx context.Context, h host.Host, name string) (bool, error) {
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return false, err
	}
	defer systemd.Close()
	v := newView(ctx, systemd)
	s := v.status(name)
	return v.err == nil && (s.queued || !s.stopped()), v.err
}

// Start enables and starts one unit that an earlier step depends on, and waits for the result.
func Start(ctx context.Context, h host.Host, name string) error {
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return err
	}
	defer systemd.Close()
	if _, _, err := systemd.EnableUnitFilesContext(ctx, []string{name}, false, true); err != nil {
		return fmt.Errorf("cannot enable %s: %w", name, err)
	}
	if err := systemd.ReloadContext(ctx); err != nil {
		return fmt.Errorf("cannot reload systemd: %w", err)
	}
	_ = systemd.ResetFailedUnitContext(ctx, name) // refused for a unit that is not loaded, which has nothing to reset
	done := make(chan string, 1)
	if _, err := systemd.StartUnitContext(ctx, name, "replace", done); err != nil {
		return fmt.Errorf("cannot start %s: %w", name, err)
	}
	for systemd.Connected() {
		select {
		case result := <-done:
			if result == "done" {
				return nil
			}
			return fmt.Errorf("cannot start %s: its job ended as %q: %s", name, result, strings.Join(journal(ctx, h, name), " | "))
		case <-ctx.Done():
			return fmt.Errorf("cannot start %s: %w", name, context.Cause(ctx))
		case <-time.After(beat):
		}
	}
	// D-Bus has restarted, and the result went with it.
	if err := retry.Sleep(ctx, beat, nil); err != nil {
		return err
	}
	return Start(ctx, h, name)
}
