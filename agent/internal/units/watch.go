package units

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

const (
	// readingGap keeps a tight crash loop from keeping the agent busy.
	readingGap = 100 * time.Millisecond
	// beat paces the look at the connection, and at failed units, whose recovery is a matter of time.
	beat = 2 * time.Second
	// quietReading is how soon a change is seen if its signal was lost.
	quietReading = time.Minute
	// outOfReach is how long systemd may be unreachable before the last states are no longer trusted.
	outOfReach = 30 * time.Second
	// bootTimeout stands in for a stepTimeout that is not set.
	bootTimeout = 10 * time.Minute
)

type watcher struct {
	host   host.Host
	units  []steps.Unit
	health *health
	report func([]wire.UnitReport)

	told   []wire.UnitReport
	readAt time.Time
	// bootBy is when the units of a new boot must have started. It is zero once they have.
	bootBy time.Time
}

// Guard is the Watch of a step that started one unit. It reports the unit only while it has failed.
func Guard(ctx context.Context, in steps.Input, name string, report func([]wire.UnitReport)) {
	in.Units = []steps.Unit{{Name: name, Enabled: new(true)}}
	watch(ctx, in, true, func(reports []wire.UnitReport) {
		report(slices.DeleteFunc(reports, func(r wire.UnitReport) bool { return !r.Failed }))
	})
}

// watch reports on in.Units. With released, a unit that someone has removed or masked is no failure.
func watch(ctx context.Context, in steps.Input, released bool, report func([]wire.UnitReport)) {
	h, units, names := in.Host, in.Units, toRun(in.Units)
	if h.Kind() == wire.Process || len(names) == 0 {
		report(notStarted(units))
		<-ctx.Done()
		return
	}
	r, err := loadRecord(h)
	if err != nil {
		slog.Warn("watching units without their record", "error", err)
	}
	if released {
		r.Units = map[string]entry{names[0]: {Released: true}}
	}
	w := watcher{host: h, units: units, health: newHealth(names, r.Units), report: report, readAt: time.Now()}
	if r.newBoot {
		w.bootBy = time.Now().Add(cmp.Or(time.Duration(in.Assignment.Prepare.StepTimeout), bootTimeout))
	}
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}
	for {
		before := w.readAt
		err := w.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if w.readAt != before {
			slog.Warn("connecting to systemd again", "error", err)
			w.readAt = time.Now()
			pause.Reset()
		} else if time.Since(w.readAt) > outOfReach {
			reports := notStarted(units)
			for i := range reports {
				reports[i].State, reports[i].Failed, reports[i].Journal = "unknown", true, []string{err.Error()}
			}
			w.tell(reports)
		}
		if pause.Wait(ctx) != nil {
			return
		}
	}
}

func (w *watcher) tell(reports []wire.UnitReport) {
	if !reflect.DeepEqual(reports, w.told) {
		w.told = reports
		w.report(slices.Clone(reports))
	}
}

// booting says whether the units of a new boot are still starting. Past the deadline it marks the slow ones as failed.
func (w *watcher) booting(verdicts []verdict, v *view) bool {
	if w.bootBy.IsZero() {
		return false
	}
	slow, young := starting(w.units, w.health.known, verdicts, v)
	if v.err == nil && len(slow) == 0 && young == 0 {
		w.bootBy = time.Time{}
		return false
	}
	for i, d := range verdicts {
		at := slices.IndexFunc(slow, func(s string) bool { return strings.HasPrefix(s+" ", d.name+" ") })
		if at >= 0 && time.Now().After(w.bootBy) {
			verdicts[i].failed = true
			verdicts[i].state += ": it has not started since the boot" + strings.TrimPrefix(slow[at], d.name)
		}
	}
	return true
}

// follow reports for as long as one connection lasts.
func (w *watcher) follow(ctx context.Context) error {
	s, err := connect(ctx, w.host)
	if err != nil {
		return err
	}
	defer s.Close()
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		v := newView(ctx, s)
		verdicts := w.health.judge(v)
		booting := w.booting(verdicts, v)
		if v.err != nil {
			return v.err
		}
		s.follow(v)
		reports := w.health.reports(ctx, w.host, verdicts, v.now)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		w.readAt = time.Now()
		failing := slices.ContainsFunc(verdicts, func(d verdict) bool { return d.failed })
		if !booting || failing {
			w.tell(reports)
		}
		if err := retry.Sleep(ctx, readingGap, nil); err != nil {
			return err
		}
		// A service comes of age without a signal.
		for due := booting && retry.Sleep(ctx, firstBreath, nil) == nil; !due; {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-s.changed:
				due = true
			case <-ticker.C:
				if !s.Connected() {
					return errors.New("the connection to D-Bus has ended")
				}
				due = failing || time.Since(w.readAt) > quietReading
			}
		}
	}
}
