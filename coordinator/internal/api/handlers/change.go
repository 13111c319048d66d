package handlers

import (
	"context"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func (d *Daemon) approve(ctx context.Context, in api.PlanApproval) (api.Approved, error) {
	revision, err := d.Planner.Approve(in.ID, in.Approval, caller(ctx))
	return api.Approved{Revision: revision}, err
}

func (d *Daemon) setPaused(command string, paused bool) func(context.Context, api.None) (client.Rollout, error) {
	return func(ctx context.Context, _ api.None) (client.Rollout, error) {
		rollout, err := d.Rollouts.Pause(paused)
		if err == nil {
			d.audit(ctx, "", "ran rollout %s", command)
		}
		return rollout, err
	}
}

func (d *Daemon) nodeCommand(command string, do func(string) (string, error)) func(context.Context, api.NodeName) (api.Message, error) {
	return func(ctx context.Context, in api.NodeName) (api.Message, error) {
		outcome, err := do(in.Node)
		if err == nil {
			d.audit(ctx, in.Node, "ran %s: %s", command, outcome)
		}
		return api.Message{Message: outcome}, err
	}
}

func (d *Daemon) joinFile(ctx context.Context, in api.JoinRequest) (wire.AgentConfig, error) {
	config, err := d.Nodes.Invite(in.Node, in.Reissue)
	if err == nil {
		d.audit(ctx, config.Node, "took a join file, for generation %d", config.Generation)
	}
	return config, err
}

func (d *Daemon) rotate(ctx context.Context, _ api.None) (api.Message, error) {
	outcome, err := d.Keys.Rotate(ctx)
	if err == nil {
		d.audit(ctx, "", "ran rotate: %s", outcome)
	}
	return api.Message{Message: outcome}, err
}

func (d *Daemon) backup(ctx context.Context, _ api.None) ([]byte, error) {
	file, err := d.Storage.Backup()
	if err == nil { // it changes nothing, but the cluster's keys leave with it
		d.audit(ctx, "", "took a backup")
	}
	return file, err
}
