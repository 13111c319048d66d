package ignition

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	defaultTimeout = 10 * time.Minute
	memoryVersion  = 1
)

// Step waits for the node's config, applies it, and hands its units to the later steps.
func Step() step.Step {
	return step.Step{
		Name:       "ignition",
		Configures: true,
		Needs:      needs,
		Timeout: func(in step.Input) time.Duration {
			return cmp.Or(time.Duration(cmp.Or(in.Assignment.Ignition, &wire.Ignition{}).Timeout), defaultTimeout)
		},
		Run:  run,
		Undo: undo,
		Keep: keep,
	}
}

// needs leaves out how a served config arrives, so that removing the bootstrap node disturbs nothing.
func needs(in step.Input) any {
	if in.Assignment.Ignition == nil {
		return nil
	}
	source := *in.Assignment.Ignition
	source.Timeout, source.Stored, source.Drift = 0, nil, ""
	if source.Served != "" {
		source = wire.Ignition{Served: source.Served, Ignore: source.Ignore, ExcludeUnits: source.ExcludeUnits}
	}
	return struct {
		Source    wire.Ignition
		Kind      setting.Kind
		EtcdIndex int
	}{source, in.Assignment.Kind, in.Assignment.EtcdIndex}
}

// memory is kept once a config from another server is applied. The machine config operator owns its files from then on.
type memory struct {
	Version int         `json:"version"`
	Units   []step.Unit `json:"units"`
}

func recall(job step.Job) (applied memory, err error) {
	if err := job.Recall(&applied); err != nil {
		return applied, fmt.Errorf("cannot tell whether the config was applied before: %w", err)
	}
	if applied.Version > memoryVersion {
		return applied, fmt.Errorf("cannot read this step's record: it has format %d, and this agent knows only %d",
			applied.Version, memoryVersion)
	}
	return applied, nil
}

func logResult(job step.Job, result Result) {
	for _, change := range result.Changes {
		_, _ = fmt.Fprintln(job, change)
	}
	_, _ = fmt.Fprintln(job, "made "+text.Count(len(result.Changes), "change"))
	for _, note := range result.Notes {
		job.Note("%s", note)
	}
}

func run(ctx context.Context, in step.Input, job step.Job) error {
	source := in.Assignment.Ignition
	included := func(units []step.Unit) []step.Unit {
		return slices.DeleteFunc(slices.Clone(units), func(u step.Unit) bool { return slices.Contains(source.ExcludeUnits, u.Name) })
	}
	applied, err := recall(job)
	if err != nil {
		return err
	}
	if applied.Version > 0 {
		job.Note("kept the config from a server that is not muster's: it is applied once; replace the node to apply another")
		job.SetUnits(included(applied.Units))
		return host.Remove(in.Host, heldPath)
	}

	bundle, err := await(ctx, in, job)
	if err != nil {
		return err
	}
	job.Working()
	// Another server's config is never pruned, but one of muster's that it follows is.
	hold := !bundle.Foreign || host.Exists(in.Host, heldPath)
	result, err := Apply(ctx, bundle, Options{Host: in.Host, ExcludeUnits: source.ExcludeUnits, Hold: hold, Shared: in.Profile.Shared})
	if err != nil {
		return err
	}
	logResult(job, result)
	if bundle.Foreign {
		for i := range result.Units {
			result.Units[i].Once = true
		}
		if err := job.Remember(memory{memoryVersion, result.Units}); err != nil {
			return fmt.Errorf("cannot record that the config is applied: %w", err)
		}
		job.SetUnits(included(result.Units))
		return host.Remove(in.Host, heldPath)
	}
	job.SetUnits(included(result.Units))
	return saveHeld(in.Host, bundle, included(result.Units))
}

// undo applies an empty config in place of the one that muster holds. One from another server stays.
func undo(ctx context.Context, in step.Input, job step.Job) error {
	applied, err := recall(job)
	if err != nil || applied.Version > 0 {
		return err
	}
	job.Working()
	result, err := Apply(ctx, &fetch.Bundle{}, Options{Host: in.Host, Hold: true, Shared: in.Profile.Shared})
	if err != nil {
		return err
	}
	logResult(job, result)
	// The units step does not follow an undo, so a unit of the image that has lost a drop-in is restarted here.
	previous, _ := loadHeld(in.Host) // without it, no unit was started
	started := slices.DeleteFunc(result.Units, func(u step.Unit) bool {
		return !slices.ContainsFunc(previous.Units, func(before step.Unit) bool { return before.Name == u.Name })
	})
	if len(started) > 0 && in.Host.Kind() != wire.Process {
		if _, err := units.Activate(ctx, in.Host, started, job); err != nil {
			return err
		}
	}
	return host.Remove(in.Host, heldPath)
}
