// Package step runs a node's bring-up: ordered steps that record their results and resume after a kill.
// The packages below it each have a family of steps. docs/prepare-nodes.md and docs/customise-nodes.md describe them.
// The settings in an assignment have been validated, so they are safe as words of a file or as arguments.
package step

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/hostsfile"
	"github.com/muster/muster/internal/wire"
)

// Step is one idempotent part of the bring-up.
type Step struct {
	Name string
	// PartOf, if set, names the step with which an adopted server runs this one.
	PartOf string
	// Needs returns, without I/O, all that the step's result depends on, or nil when the role does not configure the step.
	// The step runs again when the JSON of that value changes, and is cancelled if it is running then. Only a hash is kept.
	Needs func(Input) any
	// Timeout may be nil, for the role's stepTimeout. A step that has failed runs again when its timeout changes.
	Timeout func(Input) time.Duration
	// Configures means that a change to the step's needs is one to the node's configuration, and runs the config command again.
	Configures bool
	// RetryOnChange has a step that has failed run again with any new assignment, although its needs are the same.
	RetryOnChange bool
	// KeepLog has the last lines of the log reported on success too.
	KeepLog bool
	// Run may be killed at any instant, and is then called again.
	Run func(context.Context, Input, Job) error
	// Undo, which may be nil, takes away what Run put on the node, once the role no longer configures the step.
	// It runs in the step's place, also after a Run that failed or was killed, and may itself be killed and called again.
	Undo func(context.Context, Input, Job) error
	// UndoesEarlier means that Undo takes away an earlier step's work, and so is owed even if Run was never reached.
	UndoesEarlier bool
	// Watch, which may be nil, runs for as long as the step stays done, also after a restart of the agent.
	// It calls report at once and on each change; a failed unit makes the node failed until it recovers.
	Watch func(ctx context.Context, in Input, report func([]wire.UnitReport))
	// Keep, which may be nil, looks for drift while every step is done. It is called afresh for each assignment, and has
	// returned before a step runs. trouble fires when a unit has failed. What it reports does not change the node's state.
	Keep func(ctx context.Context, in Input, trouble <-chan struct{}, report func(*wire.Drift))
}

// Input is what a step knows. It must not be changed.
type Input struct {
	Host       host.Host
	Identity   wire.Identity
	Assignment *wire.Assignment
	Directory  *wire.Directory
	Profile    Profile
	// Hosts has the newest block of /etc/hosts. It is never part of a step's needs.
	Hosts *hostsfile.Source
	// Certificate returns the node's newest, and Roots verifies those of other nodes.
	Certificate func() *tls.Certificate
	Roots       func() *x509.CertPool
	// Units are what the last finished run of an earlier step gave to SetUnits.
	Units []Unit
	// Turn, which only Keep gets, yields when the coordinator lets a quorum member restart its units.
	Turn <-chan struct{}
}

// Job is a running step's link to the runner. It is safe for concurrent use.
type Job interface {
	// Writer takes the step's log, whose last lines are reported on failure. Keep secrets out of it.
	io.Writer
	// Waiting says what the step waits for and what it last saw. Past its deadline a waiting step shows as failed
	// but is not cancelled. Working ends the wait, and starts the deadline afresh. A step that was interrupted
	// in a wait starts out as waiting, so one that may wait must call Working before it works.
	Waiting(format string, args ...any)
	Working()
	// Note stays on the finished step, as in "skipped swap: the kernel is shared".
	Note(format string, args ...any)
	// Directory returns the newest one, for what a step reads but does not list in Needs.
	Directory() *wire.Directory
	// Wake fires on a hint that a wait may be over: a new Directory, a node that serves configs, "muster retry".
	Wake() <-chan struct{}
	// Remember stores the step's own JSON value durably, and Recall reads it, leaving v alone if there is none.
	// The value outlives changes of Needs.
	Remember(v any) error
	Recall(v any) error
	// SetUnits hands units to later steps, once this one has finished.
	SetUnits([]Unit)
}

// Unit is a systemd unit that the node's config names, links to or has a file for.
type Unit struct {
	Name string `json:"name"`
	// Enabled is nil when the config leaves the unit as it is.
	Enabled *bool `json:"enabled,omitempty"`
	Masked  bool  `json:"masked,omitempty"`
	// OnDemand marks an enabled unit that a boot would not start: a shutdown hook, or the service of a timer.
	OnDemand bool `json:"onDemand,omitempty"`
	// Once marks a unit of a config that is applied once. After its first activation it is only observed.
	Once bool `json:"once,omitempty"`
	// Digest changes when the unit's file or one of its drop-ins does and, in a held config, a file that it names.
	Digest string `json:"digest,omitempty"`
	// Notified marks a unit that a file asks to restart or reload. The node must have it.
	Notified bool `json:"notified,omitempty"`
	// Reloads rises with each change of a file that asks for the unit to be reloaded.
	Reloads int `json:"reloads,omitempty"`
	// Dropped marks a unit that only an earlier config had. It is listed so that it restarts without what went.
	Dropped bool `json:"dropped,omitempty"`
	// Pulled marks a unit that a boot would start although the config does not enable it. Package units works it out.
	Pulled bool `json:"-"`
}
