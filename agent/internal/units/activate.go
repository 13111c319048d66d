package units

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

const (
	runtimeDir = "/run/systemd/system"
	target     = "muster-units.target"
	dropIn     = "muster-restart.conf"
	// attempts with backoff outlast a restart of D-Bus.
	attempts = 7
	// submitTimeout bounds the calls of one transaction, the reload among them.
	submitTimeout = 3 * time.Minute
)

var errStale = errors.New("cannot restart a unit that started while its files were being loaded")

func activate(ctx context.Context, h host.Host, units []steps.Unit, log io.Writer, waiting func(string)) ([]wire.UnitReport, error) {
	if err := checkNames(units); err != nil {
		return nil, err
	}
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: 3 * time.Second}
	for left := attempts; ; left-- {
		r, err := loadRecord(h)
		if err != nil {
			return nil, err
		}
		s, err := connect(ctx, h)
		if err == nil {
			var reports []wire.UnitReport
			if err = submit(ctx, h, s, units, r, log); err == nil {
				reports, err = settle(ctx, h, s, units, r, waiting)
			}
			s.Close()
			if err == nil {
				return reports, nil
			}
		}
		if left == 1 || ctx.Err() != nil {
			return nil, err
		}
		_, _ = fmt.Fprintf(log, "%v; trying again\n", err)
		if err := pause.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// submit queues every job in one transaction, by restarting a target that wants the units to start and has the
// units to restart as its parts. It brings r up to date.
func submit(ctx context.Context, h host.Host, systemd host.Systemd, units []steps.Unit, r record, log io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	v := newView(ctx, systemd)
	p := makePlan(units, r.Units, v)
	if v.err != nil {
		return v.err
	}
	if err := writeTarget(h, toRun(units), p); err != nil {
		return err
	}
	if err := setEnabled(ctx, systemd, r.held(units), v, log); err != nil {
		return err
	}
	if err := systemd.ReloadContext(ctx); err != nil {
		return fmt.Errorf("cannot reload systemd: %w", err)
	}
	loaded := monotonic()
	for name, digest := range p.changed {
		r.Units[name] = entry{Digest: digest, Since: loaded}
	}
	if err := r.save(h); err != nil {
		return err
	}
	for _, name := range p.reset {
		_ = systemd.ResetFailedUnitContext(ctx, name) // refused for a unit that is not loaded, which has nothing to reset
	}
	for _, name := range p.stop {
		_, _ = fmt.Fprintf(log, "stopping %s\n", name)
		if _, err := systemd.StopUnitContext(ctx, name, "replace", nil); err != nil {
			_, _ = fmt.Fprintf(log, "cannot stop %s, which runs until the next boot: %v\n", name, err)
		}
	}
	for _, name := range p.restart {
		_, _ = fmt.Fprintf(log, "restarting %s\n", name)
	}
	for _, name := range p.start {
		if !slices.Contains(p.restart, name) {
			_, _ = fmt.Fprintf(log, "starting %s\n", name)
		}
	}
	if _, err := systemd.RestartUnitContext(ctx, target, "replace", nil); err != nil {
		return fmt.Errorf("cannot start the units: %w", err)
	}
	return nil
}

func writeTarget(h host.Host, running []string, p plan) error {
	for _, dir := range host.List(h, runtimeDir, "*.d") {
		if err := host.Remove(h, path.Join(dir, dropIn)); err != nil {
			return err
		}
	}
	for _, name := range p.restart {
		if _, err := host.WriteFile(h, path.Join(runtimeDir, name+".d", dropIn), []byte("[Unit]\nPartOf="+target+"\n"), 0o644); err != nil {
			return err
		}
	}
	var text strings.Builder
	// With default dependencies, a target is ordered after all that it wants.
	text.WriteString("[Unit]\nDescription=Units of the node's config\nDefaultDependencies=no\nIgnoreOnIsolate=yes\n")
	for _, name := range p.start {
		text.WriteString("Wants=" + name + "\n")
	}
	// systemd forgets a finished one-shot unless something refers to it.
	for _, name := range running {
		text.WriteString("Before=" + name + "\n")
	}
	_, err := host.WriteFile(h, path.Join(runtimeDir, target), []byte(text.String()), 0o644)
	return err
}

func setEnabled(ctx context.Context, systemd host.Systemd, units []steps.Unit, v *view, log io.Writer) error {
	apply := func(verb string, names []string, call func([]string) error) error {
		if len(names) == 0 || call(names) == nil {
			return nil
		}
		// One unit's refusal has stopped the others.
		for _, name := range names {
			err := call([]string{name})
			if err == nil {
				continue
			}
			err = fmt.Errorf("cannot %s %s: %w", verb, name, err)
			if !isTemplate(name) && v.status(name).load == "loaded" {
				return err
			}
			_, _ = fmt.Fprintln(log, err) // a missing unit is reported as that
		}
		return nil
	}
	return errors.Join(
		apply("disable", namesOf(units, disabled), func(names []string) error {
			_, err := systemd.DisableUnitFilesContext(ctx, names, false)
			return err
		}),
		apply("enable", namesOf(units, enabled), func(names []string) error {
			_, _, err := systemd.EnableUnitFilesContext(ctx, names, false, true)
			return err
		}))
}
