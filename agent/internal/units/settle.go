package units

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

const (
	// longOneShot is how long a one-shot of the config runs before readiness stops waiting for it and what is behind it.
	longOneShot = 3 * time.Second
	// minUptime is how long a service must have run. systemd calls a simple one active before it has even been executed.
	minUptime = 200 * time.Millisecond
	// quietWait is how long units may take before the step says which it is waiting for.
	quietWait = time.Second
)

// settle waits until no ordinary unit is still starting.
func settle(ctx context.Context, h host.Host, s *session, c config, r record, waiting func(string)) ([]wire.UnitReport, error) {
	units, health := c.units, newHealth(h, c, r.Units)
	began, said := monotonic(), ""
	for {
		v := newView(ctx, s)
		verdicts := health.judge(v)
		slow, young := starting(units, r.Units, verdicts, v)
		stale := slices.ContainsFunc(units, func(u step.Unit) bool {
			since := r.Units[u.Name].Since
			if since == 0 || r.Units[u.Name].Released || u.Masked || disabled(u) || slices.Contains(c.left, u.Name) {
				return false
			}
			unit := v.status(u.Name)
			return !unit.stopped() && !unit.queued && unit.began > 0 && unit.began < since
		})
		switch {
		case v.err != nil:
			return nil, v.err
		case stale:
			return nil, errStale
		case len(slow) == 0 && young == 0:
			return health.reports(ctx, verdicts, v.now), r.release(h, units, v)
		case len(slow) > 0 && v.now-began > quietWait:
			if message := waitMessage(slow, verdicts); message != said {
				said = message
				waiting(message)
			}
		}
		s.follow(v)
		pause := young
		if len(slow) > 0 {
			pause = quietWait / 2
		}
		if err := retry.Sleep(ctx, pause, s.changed); err != nil {
			return nil, err
		}
	}
}

// starting describes the units that readiness still waits for, and says how soon the youngest has proved itself.
func starting(units []step.Unit, known map[string]entry, verdicts []verdict, v *view) (slow []string, young time.Duration) {
	long := func(name string) bool { return v.isLongOneShot(units, name) }
	for _, u := range units {
		failed := slices.ContainsFunc(verdicts, func(d verdict) bool { return d.name == u.Name && d.failed })
		// A unit that the config only changes is waited for too, while it restarts.
		if failed || isTemplate(u.Name) || (!wanted(u) && known[u.Name].Since == 0) {
			continue
		}
		switch s := v.status(u.Name); {
		case !s.queued:
			if s.sub == "running" {
				young = max(young, s.up+minUptime-v.now)
			}
		case long(u.Name):
		default:
			ahead := v.ahead(u.Name)
			if len(ahead) == 0 {
				slow = append(slow, u.Name)
			} else if !slices.ContainsFunc(ahead, long) {
				slow = append(slow, u.Name+" (behind "+ahead[len(ahead)-1]+")")
			}
		}
	}
	return slow, young
}

func (v *view) isLongOneShot(units []step.Unit, name string) bool {
	s := v.status(name)
	return inConfig(units, name) && s.working() && v.now-s.began >= longOneShot
}

// inTransit says whether a unit that should stay running is on its way up or down.
func (v *view) inTransit(units []step.Unit, name string) bool {
	long := func(name string) bool { return v.isLongOneShot(units, name) }
	switch s := v.status(name); {
	case s.active == "active" || s.active == "reloading" || s.finishes() || long(name) || v.startsOnUse(name):
		return false
	case s.restarting():
		return !s.repeats()
	case s.stopped():
		return s.queued && !slices.ContainsFunc(v.ahead(name), long)
	}
	return true
}

func waitMessage(slow []string, verdicts []verdict) string {
	message := "waiting for systemd to start " + strings.Join(slow, ", ")
	for _, d := range verdicts {
		if d.failed {
			message += "; " + d.name + " is " + d.state
		}
	}
	return message
}
