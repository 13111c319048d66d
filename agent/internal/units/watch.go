package units

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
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
)

type watcher struct {
	host   host.Host
	health *health
	report func([]wire.UnitReport)

	told   []wire.UnitReport
	readAt time.Time
}

func watch(ctx context.Context, h host.Host, units []steps.Unit, report func([]wire.UnitReport)) {
	names := toRun(units)
	if h.Kind() == wire.Process || len(names) == 0 {
		report(notStarted(units))
		<-ctx.Done()
		return
	}
	r, err := loadRecord(h)
	if err != nil {
		slog.Warn("watching units without their record", "error", err)
	}
	w := watcher{host: h, health: newHealth(names, r.Units), report: report, readAt: time.Now()}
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
		if v.err != nil {
			return v.err
		}
		s.follow(v)
		reports := w.health.reports(ctx, w.host, verdicts, v.now)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		w.readAt = time.Now()
		w.tell(reports)
		if err := retry.Sleep(ctx, readingGap, nil); err != nil {
			return err
		}
		failing := slices.ContainsFunc(verdicts, func(d verdict) bool { return d.failed })
		for due := false; !due; {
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
