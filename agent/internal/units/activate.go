package units

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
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

func activate(ctx context.Context, h host.Host, c config, log io.Writer, waiting func(string)) ([]wire.UnitReport, error) {
	if err := checkNames(c.units); err != nil {
		return nil, err
	}
	c.units = slices.Clone(c.units)
	for i, u := range c.units {
		if disabled(u) {
			c.units[i].Name = unalias(h, u.Name) // the alias goes when the unit is disabled, and it has yet to be stopped
		}
	}
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: 3 * time.Second}
	for left := attempts; ; left-- {
		r, err := loadRecord(h)
		if err != nil {
			return nil, err
		}
		t := transaction{config: c, host: h, record: r, log: log}
		reports, err := t.run(ctx, waiting)
		if err == nil {
			return reports, t.refusal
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

// transaction is one attempt to start the units.
type transaction struct {
	config
	host   host.Host
	record record
	log    io.Writer
	// refusal is why some units could not be enabled or disabled. That does not keep any unit from starting.
	refusal error
}

func (t *transaction) run(ctx context.Context, waiting func(string)) ([]wire.UnitReport, error) {
	s, err := connect(ctx, t.host)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := t.submit(ctx, s); err != nil {
		return nil, err
	}
	return settle(ctx, t.host, s, t.config, t.record, waiting)
}

// load has systemd read the config, and adds the units that it pulls in. It plans before the reload as well as after,
// so that only such units cost a second one.
func (t *transaction) load(ctx context.Context, systemd host.Systemd) (plan, error) {
	v := newView(ctx, systemd)
	p := makePlan(t.host, t.config, t.record.Units, v)
	if v.err != nil {
		return p, v.err
	}
	if _, err := writeTarget(t.host, toRun(t.units), p); err != nil {
		return p, err
	}
	refused := setEnabled(ctx, t.host, systemd, t.record.managed(t.units))
	if err := reload(ctx, systemd); err != nil {
		return p, err
	}

	v = newView(ctx, systemd)
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		// A missing unit is reported as that, and a generator enables its own.
		if isTemplate(name) || v.status(name).load != "loaded" || v.status(name).file == "generated" {
			_, _ = fmt.Fprintln(t.log, refused[name])
		} else {
			t.refusal = errors.Join(t.refusal, refused[name])
		}
	}
	for _, u := range t.units {
		// A slip in that name would leave the real unit on its old file, unnoticed. An enabled unit is reported by itself.
		if u.Notified && !enabled(u) && !isTemplate(u.Name) && v.status(u.Name).load == "not-found" {
			t.refusal = errors.Join(t.refusal, fmt.Errorf("a file names %s under restart or reload, and the node has no such unit", u.Name))
		}
	}
	t.units = withPulled(t.host, t.config, generatedUnits(t.host, t.record, v), v)
	p = makePlan(t.host, t.config, t.record.Units, v)
	gone, stop := noLongerPulled(t.units, t.excluded, t.record, v)
	if v.err != nil {
		return p, v.err
	}
	p.unpulled, p.stop = gone, append(p.stop, stop...)
	p.restart = slices.DeleteFunc(p.restart, func(name string) bool { return slices.Contains(stop, name) })
	changed, err := writeTarget(t.host, toRun(t.units), p)
	if err != nil || !changed {
		return p, err
	}
	return p, reload(ctx, systemd)
}

// submit queues every job in one transaction, by restarting a target that wants the units to start and has the
// units to restart as its parts. It brings the record up to date.
func (t *transaction) submit(ctx context.Context, systemd host.Systemd) error {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	p, err := t.load(ctx, systemd)
	if err != nil {
		return err
	}
	r, log, loaded := t.record, t.log, monotonic()
	for name, digest := range p.changed {
		r.Units[name] = entry{Digest: digest, Since: loaded, Pulled: r.Units[name].Pulled, Reloads: r.Units[name].Reloads}
	}
	r.setPulled(namesOf(t.units, func(u step.Unit) bool { return u.Pulled }), true)
	if err := r.save(t.host); err != nil {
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
	t.reloadUnits(ctx, systemd, p)
	// Only now, or a kill would lose their stop.
	r.setPulled(p.unpulled, false)
	return r.save(t.host)
}

// writeTarget says whether it changed anything.
func writeTarget(h host.Host, running []string, p plan) (changed bool, err error) {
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
	files := map[string]string{path.Join(runtimeDir, target): text.String()}
	for _, name := range p.restart {
		files[path.Join(runtimeDir, unalias(h, name)+".d", dropIn)] = "[Unit]\nPartOf=" + target + "\n"
	}
	for _, dir := range host.List(h, runtimeDir, "*.d") {
		if file := path.Join(dir, dropIn); files[file] == "" && host.Exists(h, file) {
			changed = true
			err = errors.Join(err, host.Remove(h, file))
		}
	}
	for file, contents := range files {
		written, failure := host.WriteFile(h, file, []byte(contents), 0o644)
		changed, err = changed || written, errors.Join(err, failure)
	}
	return changed, err
}

// setEnabled returns what systemd refused, by unit.
func setEnabled(ctx context.Context, h host.Host, systemd host.Systemd, units []step.Unit) map[string]error {
	refused := map[string]error{}
	apply := func(verb string, names []string, call func([]string) error) {
		for i, name := range names {
			names[i] = unalias(h, name) // systemd refuses to enable an alias
		}
		if len(names) == 0 || call(names) == nil {
			return
		}
		// One unit's refusal has stopped the others.
		for _, name := range names {
			if err := call([]string{name}); err != nil {
				refused[name] = fmt.Errorf("cannot %s %s: %w", verb, name, err)
			}
		}
	}
	apply("disable", namesOf(units, disabled), func(names []string) error {
		_, err := systemd.DisableUnitFilesContext(ctx, names, false)
		return err
	})
	apply("enable", namesOf(units, enabled), func(names []string) error {
		_, _, err := systemd.EnableUnitFilesContext(ctx, names, false, true)
		return err
	})
	return refused
}
