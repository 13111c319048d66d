package handlers

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func (d *Daemon) approve(ctx context.Context, in api.PlanApproval) (api.Approved, error) {
	revision, err := d.Planner.Approve(in.ID, in.Approval, callerOf(ctx).name())
	return api.Approved{Revision: revision}, err
}

func (d *Daemon) setPaused(command string, paused bool) func(context.Context, api.None) (client.Rollout, error) {
	return func(ctx context.Context, _ api.None) (client.Rollout, error) {
		rollout, err := d.Rollouts.Pause(paused)
		return rollout, d.audit(ctx, err, "", "ran rollout %s", command)
	}
}

func (d *Daemon) nodeCommand(command string, do func(string) (string, error)) func(context.Context, api.NodeName) (api.Message, error) {
	return func(ctx context.Context, in api.NodeName) (api.Message, error) {
		outcome, err := do(in.Node)
		return api.Message{Message: outcome}, d.audit(ctx, err, in.Node, "ran %s: %s", command, outcome)
	}
}

func (d *Daemon) joinFile(ctx context.Context, in api.JoinRequest) (wire.AgentConfig, error) {
	config, err := d.Nodes.Invite(in.Node, in.Reissue)
	return config, d.audit(ctx, err, config.Node, "took a join file, for generation %d", config.Generation)
}

func (d *Daemon) rotate(ctx context.Context, in api.RotateRequest) (api.Message, error) {
	outcome, err := d.Keys.Rotate(ctx, in.Root)
	return api.Message{Message: outcome}, d.audit(ctx, err, "", "ran rotate: %s", outcome)
}

func (d *Daemon) setup(ctx context.Context, in api.SetupAnswer) (api.Message, error) {
	if in.Done == nil {
		return api.Message{}, api.WithKind(client.ErrInvalid, errors.New("done is missing: give true if setup.first has succeeded, or false"))
	}
	outcome, err := d.Workloads.Declare(in.Role, *in.Done)
	return api.Message{Message: outcome}, d.audit(ctx, err, "", "ran setup: %s", outcome)
}

func (d *Daemon) output(ctx context.Context, in api.OutputName) (api.Output, error) {
	output, err := d.Workloads.Output(in.Name)
	if output.Private { // a secret may leave with it
		err = d.audit(ctx, err, "", "read the output %s", in.Name)
	}
	return output, err
}

func (d *Daemon) backup(ctx context.Context, _ api.None) ([]byte, error) {
	file, err := d.Storage.Backup()
	// It changes nothing, but the cluster's keys leave with it.
	return file, d.audit(ctx, err, "", "took a backup")
}

// audit records what the caller has done, before the caller is told. It returns err, and records nothing if the command failed with that.
func (d *Daemon) audit(ctx context.Context, err error, node, format string, args ...any) error {
	if err == nil {
		d.State.Events.Add(client.Event{Kind: events.Command, User: callerOf(ctx).name(), Node: node, Message: fmt.Sprintf(format, args...)})
		_ = d.State.Events.Save() // the change stands; the log tries again, and reports failures
	}
	return err
}
