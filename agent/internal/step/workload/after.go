// Package workload has the steps around a role's files and units: the wait for other roles, setup, and publishing.
package workload

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// longestWait is the deadline of a wait for other nodes. Those show as failed long before, by their own deadlines.
const longestWait = 24 * time.Hour

// After returns the step "after". Once it has passed, the node no longer depends on other roles: rollouts keep their order.
func After() step.Step {
	return step.Step{
		Name:   wire.AfterStep,
		PartOf: "ignition",
		Needs: func(in step.Input) any {
			w := in.Assignment.Service()
			return step.NeedsIf(w.Gated || w.Awaited != "", w.Awaited)
		},
		Timeout: func(step.Input) time.Duration { return longestWait },
		Run: func(ctx context.Context, in step.Input, job step.Job) error {
			return await(ctx, job, time.Minute, func() string {
				return cmp.Or(job.Directory().Awaited, in.Assignment.Service().Awaited)
			})
		},
	}
}

// await returns once awaited gives "". It looks on each hint, and otherwise at least as often as it is told.
func await(ctx context.Context, job step.Job, often time.Duration, awaited func() string) error {
	pause := retry.Backoff{First: 50 * time.Millisecond, Max: often}
	for what := awaited(); what != ""; what = awaited() {
		job.Waiting("waiting for %s", what)
		if err := retry.Sleep(ctx, pause.Next(), job.Wake()); err != nil {
			return err
		}
	}
	// Until this call, a new assignment may have ended the wait.
	job.Working()
	return context.Cause(ctx)
}
