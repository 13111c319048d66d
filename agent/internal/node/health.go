package node

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/health"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// probe is a question about health. It starts afresh after any step has run, so that no earlier answer speaks for a change.
type probe struct {
	setting.Health
	stepsEnded time.Time
	retries    int
}

// withHealth keeps the role's probe going while every step is done, and shows it as the last of them.
func (l *loop) withHealth(ctx context.Context, a *wire.Assignment, status step.Status) step.Status {
	h := a.Service().Health
	if !h.IsSet() || (l.config.Adopted && !slices.Contains(a.AdoptedSteps, wire.HealthStep)) {
		l.prober.set(ctx, nil)
		return status
	}
	var question *probe
	if status.AllDone {
		question = &probe{Health: h, retries: a.Retries}
		for _, s := range status.Steps {
			if s.Finished.After(question.stepsEnded) {
				question.stepsEnded = s.Finished
			}
		}
	}
	l.locked(func() { l.probeInput = l.given })
	l.prober.set(ctx, question)

	shown := wire.StepReport{Name: wire.HealthStep, State: wire.StepPending}
	l.locked(func() {
		if l.health != nil {
			shown = *l.health
		}
	})
	status.Steps = append(status.Steps, shown)
	if shown.State == wire.StepFailed {
		status.State = wire.Failed
	} else if shown.State != wire.StepDone && status.State == wire.Ready {
		status.State = wire.Configuring
	}
	return status
}

func (l *loop) startProbe(p probe) (func(context.Context) error, error) {
	var in step.Input
	l.locked(func() { in = l.probeInput })
	return func(ctx context.Context) error {
		var last wire.StepReport
		health.Watch(ctx, in, p.Health, func(report wire.StepReport) {
			if !reflect.DeepEqual(report, last) {
				last = report
				l.locked(func() { l.health = &report })
				l.look.Ring()
			}
		})
		l.locked(func() { l.health = nil })
		return nil
	}, nil
}
