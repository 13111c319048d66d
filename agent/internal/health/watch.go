package health

import (
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const (
	// For the length of probation after a boot or a change, probes come quickly and one failure is enough to end readiness.
	// A service that passes once and then breaks would otherwise outlast a rollout's minReady.
	probation         = 30 * time.Second
	probationInterval = time.Second
	firstInterval     = 25 * time.Millisecond
	// A costly probe that has passed is followed by a rest of restFactor times its length, so that it does not starve a service
	// that is still starting. longestRest leaves room for another within the default minReady.
	restFactor  = 10
	longestRest = 3 * time.Second
	// From its second relapse on, a service has to pass for a time that doubles from firstHold to longestHold.
	// So one that flaps costs gossip a few changes, and not one for each probe.
	firstHold   = 5 * time.Second
	longestHold = 5 * time.Minute
	// forgiven is how long it must then stay ready for its relapses to be forgotten.
	forgiven = 10 * time.Minute
)

// Watch probes until ctx ends. It reports each answer as the state of a step.
func Watch(ctx context.Context, in step.Input, h setting.Health, report func(wire.StepReport)) {
	h = h.WithDefaults()
	j := newJudge(h, time.Now())
	for {
		began := time.Now()
		result := probe(ctx, in, h)
		if ctx.Err() != nil {
			return
		}
		report(j.take(result, time.Now()))
		if retry.Sleep(ctx, j.pause(began, time.Now()), nil) != nil {
			return
		}
	}
}

// judge turns answers into a state. It does no I/O.
type judge struct {
	setting.Health
	shown wire.StepReport
	// failsAt is when a service that has yet to pass is failed.
	failsAt time.Time
	// failures counts those in a row, and passingSince is zero after one.
	failures     int
	passingSince time.Time
	// hold is how long it has to pass before it is ready again. nextHold is that after another relapse.
	hold, nextHold time.Duration
	// quick gives the pauses while an answer is awaited, and during probation.
	quick retry.Backoff
}

func newJudge(h setting.Health, now time.Time) *judge {
	shown := wire.StepReport{Name: wire.HealthStep, State: wire.StepWaiting, Started: now}
	quick := retry.Backoff{First: firstInterval, Max: min(probationInterval, time.Duration(h.Interval))}
	return &judge{Health: h, shown: shown, failsAt: now.Add(time.Duration(h.Startup)), quick: quick}
}

// pause returns how long to wait after the probe that was last taken.
func (j *judge) pause(began, now time.Time) time.Duration {
	interval := time.Duration(j.Interval)
	switch {
	case j.shown.State == wire.StepDone && j.onProbation(now):
		return max(j.quick.Next(), min(restFactor*now.Sub(began), longestRest, interval))
	case j.shown.State == wire.StepWaiting || j.onProbation(now):
		return j.quick.Next()
	}
	return interval
}

func (j *judge) onProbation(now time.Time) bool { return now.Sub(j.shown.Started) < probation }

func (j *judge) take(a answer, now time.Time) wire.StepReport {
	j.shown.Message, j.shown.Log = a.summary, a.output
	if a.passed {
		j.pass(now)
	} else {
		j.fail(now)
	}
	if j.shown.State == wire.StepWaiting && !now.Before(j.failsAt) {
		j.shown.State = wire.StepFailed
	}
	return j.shown
}

func (j *judge) pass(now time.Time) {
	j.failures = 0
	if j.passingSince.IsZero() {
		j.passingSince = now
	}
	switch {
	case j.shown.State == wire.StepDone:
	case now.Sub(j.passingSince) >= j.hold:
		j.shown.State, j.shown.Finished = wire.StepDone, now
	default:
		j.shown.Message += fmt.Sprintf(", but it keeps failing in between, so it has to pass for %s", j.hold)
	}
}

func (j *judge) fail(now time.Time) {
	j.failures++
	j.passingSince = time.Time{}
	if j.shown.State != wire.StepDone || (j.failures < j.Failures && !j.onProbation(now)) {
		return
	}
	if now.Sub(j.shown.Finished) >= forgiven {
		j.nextHold = 0
	}
	j.hold = j.nextHold
	j.nextHold = min(max(2*j.hold, firstHold), longestHold)
	j.shown.Finished = time.Time{}
	j.shown.State = wire.StepFailed
	if j.onProbation(now) {
		// It has started, so it gets the usual number of failures, and not what is left of a long startup.
		j.shown.State = wire.StepWaiting
		j.failsAt = now.Add(time.Duration(j.Interval) * time.Duration(j.Failures-1))
	}
}
