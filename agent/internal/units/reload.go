package units

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/muster/muster/agent/internal/host"
)

// Reread has units read their files again. One that is not running stays so, and one that cannot reload restarts.
func Reread(ctx context.Context, h host.Host, names []string) error {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return err
	}
	defer systemd.Close()
	for _, name := range names {
		err = errors.Join(err, reloadUnit(ctx, systemd, name, io.Discard))
	}
	return err
}

// reloadUnit waits for the outcome, since a service that refuses its new file goes on looking well with the old one.
func reloadUnit(ctx context.Context, systemd host.Systemd, name string, log io.Writer) error {
	_, _ = fmt.Fprintf(log, "reloading %s\n", name)
	done := make(chan string, 1)
	if _, err := systemd.ReloadOrTryRestartUnitContext(ctx, name, "replace", done); err != nil {
		return fmt.Errorf("cannot reload %s: %w", name, err)
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("cannot reload %s: %w", name, context.Cause(ctx))
	case result := <-done:
		if result != "done" && result != "skipped" {
			return fmt.Errorf("cannot reload %s: systemd says %q, and muster logs NODE %[1]s may say why", name, result)
		}
		return nil
	}
}

// reloadUnits records each reload once it is made, so that a kill repeats it and never loses it.
func (t *transaction) reloadUnits(ctx context.Context, systemd host.Systemd, p plan) {
	for _, u := range t.units {
		known := t.record.Units[u.Name]
		if known.Reloads == u.Reloads {
			continue
		}
		if slices.Contains(p.reload, u.Name) {
			if err := reloadUnit(ctx, systemd, u.Name, t.log); err != nil {
				t.refusal = errors.Join(t.refusal, err)
				continue
			}
		}
		known.Reloads = u.Reloads
		t.record.Units[u.Name] = known
	}
}
