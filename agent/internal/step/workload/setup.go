package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/hooks"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Setup returns the step "setup". It runs again when a script changes, and then does nothing on a node that is set up.
func Setup() step.Step {
	return step.Step{
		Name:    wire.SetupStep,
		KeepLog: true,
		// What mends a script may be in one of the role's files.
		RetryOnChange: true,
		Needs: func(in step.Input) any {
			scripts := in.Assignment.Service().Setup
			texts := [][]byte{hooks.Script(in, scripts.First), hooks.Script(in, scripts.Others)}
			if scripts.Invite.IsSet() {
				texts = append(texts, []byte(wire.InviteHook)) // its text runs elsewhere, so a change of that must not kill a script here
			}
			return step.NeedsIf(scripts.IsSet(), texts)
		},
		Timeout: func(in step.Input) time.Duration {
			scripts := in.Assignment.Service().Setup
			return max(hooks.Limit(in, scripts.First), hooks.Limit(in, scripts.Others)) + longestWait
		},
		Run: func(ctx context.Context, in step.Input, job step.Job) error {
			// A process node runs no script, and its role's published values must not wait for one.
			if in.Host.Kind() == wire.Process {
				if err := job.Remember(wire.Setup{Outcome: wire.Succeeded}); err != nil {
					return err
				}
			}
			return hooks.WhenAddressed(runSetup)(ctx, in, job)
		},
	}
}

// SetupOf returns what the node tells the coordinator of its setup.
func SetupOf(store step.Store, a *wire.Assignment, status step.Status) (state wire.Setup, err error) {
	if !a.Service().Setup.IsSet() {
		return state, nil
	}
	err = store.Load(step.MemoPrefix+wire.SetupStep, &state)
	state.Asks = state.Asks && status.Reached(wire.SetupStep)
	return state, err
}

func runSetup(ctx context.Context, in step.Input, job step.Job) error {
	var state wire.Setup
	if err := job.Recall(&state); err != nil {
		return fmt.Errorf("cannot tell whether it has run before: %w", err)
	}
	scripts := in.Assignment.Service().Setup
	if state.Outcome == wire.Succeeded && (!state.Skipped || !scripts.Others.IsSet()) {
		job.Note("this server was set up before")
		return nil
	}
	if state.Outcome == wire.Underway {
		state.Outcome = wire.CutShort
	}
	state.Asks, state.Invitation = true, 0
	if scripts.Invite.IsSet() {
		state.Invitation = rand.Uint64() | 1
	}
	if err := job.Remember(state); err != nil {
		return err
	}
	// The script may start one of the role's units itself. They load first, since others wait while this node has its turn.
	if slices.ContainsFunc(in.Units, func(u step.Unit) bool { return u.Digest != "" }) {
		if err := units.Load(ctx, in.Host, in.Units); err != nil {
			state.Asks = false // or it would keep a turn that it cannot use
			return errors.Join(err, job.Remember(state))
		}
	}
	permit, invitation, err := awaitPermit(ctx, in, job, state)
	if err != nil {
		return err
	}
	script := map[wire.SetupPart]setting.Hook{wire.SetupFirst: scripts.First, wire.SetupOthers: scripts.Others}[permit.Part]
	if !script.IsSet() {
		skipped := permit.Part == wire.SetupOthers
		if skipped {
			job.Note("ran nothing: setup.first has succeeded before, and the role has no setup.others")
		} else {
			job.Note("setup.first counts as done, by the operator's word")
		}
		return job.Remember(wire.Setup{Part: cmp.Or(state.Part, permit.Part), Permit: permit.ID, Outcome: wire.Succeeded, Skipped: skipped})
	}
	prepared := hooks.Prepared(in, job, script)
	if invitation != nil {
		if invitation.Failure != "" {
			return notInvited(job, permit, invitation)
		}
		prepared.Invitation = append([]byte{}, invitation.Contents...) // an empty one is a file too
	}
	return attempt(ctx, in, job, permit, prepared)
}

// notInvited ends the attempt, and so gives up the permit.
func notInvited(job step.Job, permit wire.Permit, refusal *wire.Invitation) error {
	for _, line := range refusal.Output {
		_, _ = fmt.Fprintln(job, line)
	}
	return errors.Join(errors.New(refusal.Failure), job.Remember(wire.Setup{Part: permit.Part, Permit: permit.ID, Outcome: wire.Faulted}))
}

// awaitPermit returns a permit that the node has not used and, if that needs one, the invitation that it has asked for.
func awaitPermit(ctx context.Context, in step.Input, job step.Job, asked wire.Setup) (permit wire.Permit, invitation *wire.Invitation, err error) {
	w := in.Assignment.Service()
	err = await(ctx, job, time.Minute, func() string {
		directory := job.Directory()
		permit, invitation = directory.Permit, nil
		unusable := permit.Part == wire.SetupFirst && !w.Setup.First.IsSet() // the assignment that has it is still to come
		switch {
		case permit.Part == "" || unusable || (permit.ID != 0 && permit.ID == asked.Permit):
			return cmp.Or(permit.Wait, "the coordinator to say which script to run")
		case permit.Part == wire.SetupOthers && w.Setup.First.IsSet() && len(w.Deferred) > 0:
			return deferred(w)
		case permit.Part == wire.SetupOthers && asked.Invitation != 0:
			invitation = directory.Invitation
			if invitation == nil || invitation.ID != asked.Invitation {
				return "an invitation"
			}
		}
		return ""
	})
	return permit, invitation, err
}

func deferred(w *wire.Workload) string {
	return "its role to publish the values in " + strings.Join(w.Deferred, ", ")
}

// attempt stores that the script runs before it does, so that a kill leaves a doubt and never a second run.
func attempt(ctx context.Context, in step.Input, job step.Job, permit wire.Permit, script hook.Script) error {
	state := wire.Setup{Part: permit.Part, Permit: permit.ID, Outcome: wire.Underway}
	if err := job.Remember(state); err != nil {
		return err
	}
	job.Working() // it has the node report that the script runs
	result, failure := hook.Run(ctx, in.Host, script)
	switch {
	case failure == nil:
		state.Outcome = wire.Succeeded
		job.Note("ran setup.%s", permit.Part)
	case ctx.Err() != nil:
		state.Outcome = wire.CutShort
	case permit.Part == wire.SetupFirst && result.Status < 0 && !neverStarted(failure):
		// It was killed, perhaps after its work was done. The node asks anew, which has the coordinator ask the operator.
		state.Outcome = wire.CutShort
		_, _ = fmt.Fprintln(job, "setup.first:", failure)
		if err := job.Remember(state); err != nil {
			return err
		}
		return runSetup(ctx, in, job)
	default:
		state.Outcome = wire.Faulted
		failure = fmt.Errorf("setup.%s: %w", permit.Part, failure)
	}
	return errors.Join(failure, job.Remember(state))
}

func neverStarted(failure error) bool {
	_, notFound := errors.AsType[*exec.Error](failure)
	_, notWritten := errors.AsType[*fs.PathError](failure)
	return notFound || notWritten
}
