package units

import (
	"context"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	// A crashed unit has recovered once it has stayed up for firstStablePeriod. Each relapse doubles that, up to longestStablePeriod.
	firstStablePeriod   = 5 * time.Second
	longestStablePeriod = 80 * time.Second
	// journalInterval is the least time between two readings of a unit's journal.
	journalInterval = 2 * time.Second
	journalLines    = 10
)

// verdict is one unit's health at one time.
type verdict struct {
	name, state string
	// These are as in wire.UnitReport.
	failed, pending bool
	inactive        wire.Inactivity
	// cause is the unit whose journal explains the failure, and run tells that unit's runs apart.
	cause string
	run   time.Duration
}

// health judges units, and remembers what one reading cannot show: a crash-looping unit is often active.
type health struct {
	config
	host    host.Host
	known   map[string]entry
	history map[string]*history
}

type history struct {
	looping      bool
	cleanExit    bool // the last restart that was seen followed a success
	restarts     uint32
	stablePeriod time.Duration
	recovered    time.Duration

	journal []string
	readFor verdict
	readAt  time.Duration
	reread  bool // the journal lags, so each reading is repeated once
}

func newHealth(machine host.Host, c config, known map[string]entry) *health {
	h := &health{config: c, host: machine, known: known, history: map[string]*history{}}
	for _, u := range c.units {
		h.history[u.Name] = &history{}
	}
	return h
}

// judge returns a verdict for each unit that should run.
func (h *health) judge(v *view) (verdicts []verdict) {
	for _, u := range h.units {
		if wanted(u) && !isTemplate(u.Name) {
			verdicts = append(verdicts, h.judgeUnit(u, v))
		}
	}
	if v.err != nil {
		return nil
	}
	return verdicts
}

func (h *health) judgeUnit(u step.Unit, v *view) verdict {
	s, past := v.status(u.Name), h.known[u.Name]
	d := verdict{name: u.Name, state: s.String(), cause: u.Name, run: s.up}
	if v.err != nil {
		return d
	}
	looping := h.history[u.Name].observe(s, v.now)
	switch {
	case past.Released && s.retired():
	case looping:
		d.failed, d.state = true, "activating (auto-restart)"
	case s.queued || !s.stopped():
	case s.active == "failed" && s.stoppedOnRequest():
		d.failed, d.inactive = true, wire.UnitStopped
		d.state += ": it was stopped"
	case s.active == "failed" || s.load != "loaded":
		d.failed = true
	case s.skipped || (s.finishes() && s.startedSince(past.Since)):
	default:
		if broken := v.brokenNeeds(u.Name); len(broken) > 0 {
			need := v.status(broken[0])
			d.failed, d.cause, d.run = true, broken[0], need.up
			d.state += ": it needs " + broken[0] + ", which is " + need.String()
		} else if reason, explanation := h.inactivity(u, v); reason != "" {
			d.failed, d.inactive = true, reason
			d.state += ": " + explanation
		}
	}
	return d
}

// observe says whether the unit has crashed and not yet stayed up for long enough.
func (h *history) observe(s status, now time.Duration) bool {
	was := h.looping
	switch {
	case s.restarting():
		h.looping, h.cleanExit = s.crashed(), !s.crashed()
	case s.restarts > h.restarts && !h.cleanExit:
		h.looping = true
	}
	h.restarts = s.restarts
	if h.looping && !was {
		if h.recovered == 0 || now-h.recovered > longestStablePeriod {
			h.stablePeriod = 0
		}
		h.stablePeriod = min(max(2*h.stablePeriod, firstStablePeriod), longestStablePeriod)
	}
	up := (s.active == "active" || s.working()) && now-s.up >= h.stablePeriod
	if h.looping && (up || (s.stopped() && !s.queued)) {
		h.looping = false
		if up && was {
			h.recovered = now
		}
	}
	return h.looping
}

func (h *health) reports(ctx context.Context, verdicts []verdict, now time.Duration) []wire.UnitReport {
	var reports []wire.UnitReport
	for _, d := range verdicts {
		past := h.history[d.name]
		if !d.failed {
			past.journal, past.readFor, past.readAt, past.reread = nil, verdict{}, 0, false
		} else if (d != past.readFor || past.reread) && (past.readAt == 0 || now-past.readAt >= journalInterval) {
			past.journal, past.reread = journal(ctx, h.host, d.cause), d != past.readFor
			past.readFor, past.readAt = d, now
		}
		reports = append(reports, wire.UnitReport{
			Name: d.name, State: d.state, Failed: d.failed, Inactive: d.inactive, Pending: d.pending, Journal: past.journal})
	}
	return reports
}

// journal runs journalctl, because go-systemd reads the journal only through cgo.
func journal(ctx context.Context, h host.Host, unit string) []string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	lines, err := host.Output(ctx, h, "journalctl", "--unit="+unit, "--lines=20", "--output=cat", "--quiet", "--no-pager")
	if err != nil {
		lines = err.Error()
	}
	return text.Tail(lines, journalLines)
}
