// Package units starts the units of a node's config in one systemd transaction, and watches them.
package units

import (
	"context"
	"fmt"
	"io"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

// config is the units of a node's config, and what else bears on how they are started and judged.
type config struct {
	units []step.Unit
	// excluded are the role's excludeUnits, and left are the units that stay stopped.
	excluded, left []string
	// mayFinish lets any service exit with success.
	mayFinish bool
}

func configOf(in step.Input) config {
	c := config{units: in.Units, mayFinish: in.Profile.ServicesMayFinish}
	if in.Assignment.Ignition != nil {
		c.excluded = in.Assignment.Ignition.ExcludeUnits
	}
	return c
}

// Step returns the step "units". A unit that fails does not fail the step: Watch reports it until it recovers.
func Step() step.Step {
	return step.Step{
		Name: "units",
		Needs: func(in step.Input) any {
			if len(in.Units) == 0 {
				return nil
			}
			// Retries is here because the step is done when a unit has failed, and a retry must start that unit again.
			return []any{in.Units, in.Assignment.Retries}
		},
		Run: func(ctx context.Context, in step.Input, job step.Job) error {
			if in.Host.Kind() == wire.Process {
				job.Note("units are not started on a process node")
				return nil
			}
			job.Working() // it may be resuming a wait
			left, err := leftStopped(in)
			if err != nil {
				return err
			}
			c := configOf(in)
			c.left = left
			_, err = activate(ctx, in.Host, c, job, func(what string) { job.Waiting("%s", what) })
			return err
		},
		Watch: func(ctx context.Context, in step.Input, report func([]wire.UnitReport)) {
			watch(ctx, in, false, report)
		},
		Keep: keepStopped,
	}
}

// Activate does what the step does, and returns the state of each unit that should run, once the ordinary ones
// have started or failed. A failed unit is in the reports, and is not an error. Only ctx bounds the wait.
// What it started is recorded in the agent's state directory, so a second call restarts nothing.
func Activate(ctx context.Context, h host.Host, units []step.Unit, log io.Writer) ([]wire.UnitReport, error) {
	// Where no systemd runs, a config that only writes units' files has nothing to start.
	unbooted := !host.Exists(h, runtimeDir) && len(toRun(units)) == 0
	if h.Kind() == wire.Process || len(units) == 0 || unbooted {
		return notStarted(units), nil
	}
	// Nothing watches these units afterwards, so one that has done its work and exited is no failure.
	c := config{units: units, mayFinish: true}
	return activate(ctx, h, c, log, func(what string) { _, _ = fmt.Fprintln(log, what) })
}

func notStarted(units []step.Unit) []wire.UnitReport {
	var reports []wire.UnitReport
	for _, name := range toRun(units) {
		reports = append(reports, wire.UnitReport{Name: name, State: "not started"})
	}
	return reports
}
