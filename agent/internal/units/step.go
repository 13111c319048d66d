// Package units starts the units of a node's config in one systemd transaction, and watches them.
package units

import (
	"context"
	"fmt"
	"io"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/wire"
)

// Step returns the step "units". A unit that fails does not fail the step: Watch reports it until it recovers.
func Step() steps.Step {
	return steps.Step{
		Name: "units",
		Needs: func(in steps.Input) any {
			if len(in.Units) == 0 {
				return nil
			}
			// Retries is here because the step is done when a unit has failed, and a retry must start that unit again.
			return []any{in.Units, in.Assignment.Retries}
		},
		Run: func(ctx context.Context, in steps.Input, job steps.Job) error {
			if in.Host.Kind() == wire.Process {
				job.Note("units are not started on a process node")
				return nil
			}
			job.Working() // it may be resuming a wait
			_, err := activate(ctx, in.Host, in.Units, job, func(what string) { job.Waiting("%s", what) })
			return err
		},
		Watch: func(ctx context.Context, in steps.Input, report func([]wire.UnitReport)) {
			watch(ctx, in, false, report)
		},
	}
}

// Activate does what the step does, and returns the state of each enabled unit once the ordinary ones have started
// or failed. A failed unit is in the reports, and is not an error. Only ctx bounds the wait.
// What it started is recorded in the agent's state directory, so a second call restarts nothing.
func Activate(ctx context.Context, h host.Host, units []steps.Unit, log io.Writer) ([]wire.UnitReport, error) {
	if h.Kind() == wire.Process || len(units) == 0 {
		return notStarted(units), nil
	}
	return activate(ctx, h, units, log, func(what string) { _, _ = fmt.Fprintln(log, what) })
}

func notStarted(units []steps.Unit) []wire.UnitReport {
	var reports []wire.UnitReport
	for _, name := range toRun(units) {
		reports = append(reports, wire.UnitReport{Name: name, State: "not started"})
	}
	return reports
}
