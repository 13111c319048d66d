package handlers

import (
	"context"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// rotateTimeout is for the two stages of a rotation under way, and the two of a new one.
const rotateTimeout = 4*fleet.StagePatience + time.Minute

func (h handlers) approve(ctx context.Context, in api.PlanApproval) (api.Approved, error) {
	return h.daemon.Approve(in.ID, in.Approval, caller(ctx))
}

func (h handlers) setPaused(command string, paused bool) func(context.Context, api.None) (client.Rollout, error) {
	return func(ctx context.Context, _ api.None) (client.Rollout, error) {
		if err := h.fleet.Pause(paused); err != nil {
			return client.Rollout{}, err
		}
		h.audit(ctx, "", "ran rollout %s", command)
		return h.fleet.Status(ctx, 0).Rollout, nil
	}
}

func (h handlers) nodeCommand(command string, do func(string) (string, error)) func(context.Context, api.NodeName) (api.Message, error) {
	return func(ctx context.Context, in api.NodeName) (api.Message, error) {
		outcome, err := do(in.Node)
		if err == nil {
			h.audit(ctx, in.Node, "ran %s: %s", command, outcome)
		}
		return api.Message{Message: outcome}, err
	}
}

func (h handlers) joinFile(ctx context.Context, in api.JoinRequest) (wire.AgentConfig, error) {
	config, err := h.fleet.Invite(in.Node, in.Reissue)
	if err == nil {
		h.audit(ctx, config.Node, "took a join file, for generation %d", config.Generation)
	}
	return config, err
}

func (h handlers) rotate(ctx context.Context, _ api.None) (api.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, rotateTimeout)
	defer cancel()
	outcome, err := h.fleet.Rotate(ctx)
	if err == nil {
		h.audit(ctx, "", "ran rotate: %s", outcome)
	}
	return api.Message{Message: outcome}, err
}

func (h handlers) backup(ctx context.Context, _ api.None) ([]byte, error) {
	file, err := h.daemon.Backup()
	if err == nil { // it changes nothing, but the cluster's keys leave with it
		h.audit(ctx, "", "took a backup")
	}
	return file, err
}
