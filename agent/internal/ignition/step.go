package ignition

import (
	"cmp"
	"context"
	"errors"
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

// Step waits for the node's config, applies it with the role's files and units, and hands its units to the later steps.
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
	w := in.Assignment.Service()
	return struct {
		Source    wire.Ignition
		Kind      setting.Kind
		EtcdIndex int
		Files     []wire.File `json:",omitempty"`
		Units     []wire.Unit `json:",omitempty"`
		Deferred  []string    `json:",omitempty"`
		Mistake   string      `json:",omitempty"`
	}{source, in.Assignment.Kind, in.Assignment.EtcdIndex, w.Files, w.Units, w.Deferred, w.Mistake}
}

// memory is kept once a config from another server is applied. The machine config operator owns its files from then on.
type memory struct {
	Version int         `json:"version"`
	Units   []step.Unit `json:"units"`
	// Beside means that the ledger and the held config have since been given over to the role's own files and units.
	Beside bool `json:"beside,omitempty"`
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
	if mistake := in.Assignment.Service().Mistake; mistake != "" {
		return errors.New(mistake)
	}
	applied, err := recall(job)
	if err != nil {
		return err
	}
	if applied.Version > 0 {
		job.Note("kept the config from a server that is not muster's: it is applied once; replace the node to apply another")
		return besideForeign(ctx, in, job, applied)
	}
	bundle, err := await(ctx, in, job)
	if err != nil {
		return err
	}
	job.Working()
	if !bundle.Foreign {
		listed, err := applyHeld(ctx, in, job, bundle)
		job.SetUnits(listed)
		return err
	}
	// Another server's config is never pruned, but one of muster's that it follows is.
	options := optionsOf(in)
	options.Hold = host.Exists(in.Host, heldPath)
	result, err := Apply(ctx, bundle, options)
	if err != nil {
		return err
	}
	logResult(job, result)
	for i := range result.Units {
		result.Units[i].Once = true
	}
	applied = memory{Version: memoryVersion, Units: result.Units}
	if err := job.Remember(applied); err != nil {
		return fmt.Errorf("cannot record that the config is applied: %w", err)
	}
	return besideForeign(ctx, in, job, applied)
}

func optionsOf(in step.Input) Options {
	return Options{Host: in.Host, ExcludeUnits: in.Assignment.Ignition.ExcludeUnits, Hold: true, Shared: in.Profile.Shared}
}

func included(in step.Input, listed []step.Unit) []step.Unit {
	excluded := in.Assignment.Ignition.ExcludeUnits
	return slices.DeleteFunc(slices.Clone(listed), func(u step.Unit) bool { return slices.Contains(excluded, u.Name) })
}

// applyHeld makes a bundle and the role's files and units the node's one config. It returns the units to start.
func applyHeld(ctx context.Context, in step.Input, job step.Job, bundle *fetch.Bundle) ([]step.Unit, error) {
	bundle, err := withWorkload(in.Host, bundle, in.Assignment.Service())
	if err != nil {
		return nil, err
	}
	result, err := Apply(ctx, bundle, optionsOf(in))
	if err != nil {
		return nil, err
	}
	logResult(job, result)
	listed := included(in, result.Units)
	for _, notify := range bundle.Notify {
		for i, u := range listed {
			listed[i].Notified = u.Notified || slices.Contains(notify.Restart, u.Name) || slices.Contains(notify.Reload, u.Name)
		}
	}
	return listed, saveHeld(in.Host, bundle, listed)
}

// besideForeign is for a node that has applied another server's config. muster holds only the role's own files and units there.
func besideForeign(ctx context.Context, in step.Input, job step.Job, applied memory) error {
	foreign := included(in, applied.Units)
	if !applied.Beside && !in.Assignment.Service().HasConfig() {
		job.SetUnits(foreign)
		return host.Remove(in.Host, heldPath)
	}
	job.Working()
	if !applied.Beside {
		applied.Beside = true
		if err := errors.Join(host.Remove(in.Host, heldPath), disown(ctx, optionsOf(in))); err != nil {
			return err
		}
		if err := job.Remember(applied); err != nil {
			return err
		}
	}
	own, err := applyHeld(ctx, in, job, &fetch.Bundle{})
	foreign = slices.DeleteFunc(foreign, func(u step.Unit) bool {
		return slices.ContainsFunc(own, func(other step.Unit) bool { return other.Name == u.Name })
	})
	job.SetUnits(append(foreign, own...))
	return err
}

// undo applies an empty config in place of the one that muster holds. One from another server stays.
func undo(ctx context.Context, in step.Input, job step.Job) error {
	applied, err := recall(job)
	if err != nil || (applied.Version > 0 && !applied.Beside) {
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
