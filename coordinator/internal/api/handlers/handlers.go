package handlers

import (
	"context"
	"net/http"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/metrics"
	"github.com/muster/muster/pkg/client"
)

// Backend is the daemon.
type Backend interface {
	Plan(context.Context, client.PlanRequest) (client.Plan, error)
	// Approve records user as the approver. That is empty for repair.
	Approve(id string, approval client.Approval, user string) (api.Approved, error)
	Why(ctx context.Context, node string) (api.Story, error)
	Fleet() *fleet.Fleet
	PageURL() string
	Backup() ([]byte, error)
	Doctor(context.Context) []api.Check
	Agents() []api.Agent
}

type handlers struct {
	daemon Backend
	fleet  *fleet.Fleet
}

// New returns the handler of the whole API.
func New(b Backend) http.Handler {
	h, mux := handlers{b, b.Fleet()}, http.NewServeMux()
	serve(mux, api.MakePlan, b.Plan)
	serve(mux, api.Approve, h.approve)
	serve(mux, api.PauseRollout, h.setPaused("pause", true))
	serve(mux, api.ResumeRollout, h.setPaused("resume", false))
	serve(mux, api.Retry, h.nodeCommand("retry", h.fleet.Retry))
	serve(mux, api.MarkNew, h.nodeCommand("mark-new", h.fleet.MarkNew))
	serve(mux, api.JoinFile, h.joinFile)
	serve(mux, api.Playbooks, h.playbooks)
	serve(mux, api.Installed, h.installed)
	serve(mux, api.Rotate, h.rotate)
	serve(mux, api.Backup, h.backup)

	serve(mux, api.Status, h.status)
	serve(mux, api.Config, h.config)
	serve(mux, api.Events, h.events)
	serve(mux, api.Why, func(ctx context.Context, in api.NodeName) (api.Story, error) { return b.Why(ctx, in.Node) })
	serve(mux, api.Logs, h.logs)
	serve(mux, api.Timeline, h.timeline)
	serve(mux, api.Inventory, h.inventory)
	serve(mux, api.Hosts, func(_ context.Context, q api.HostsQuery) ([]byte, error) { return h.fleet.Hosts(q.AllowPartial) })
	serve(mux, api.DNS, h.dns)
	serve(mux, api.Agents, func(context.Context, api.None) ([]api.Agent, error) { return b.Agents(), nil })
	serve(mux, api.Doctor, func(ctx context.Context, _ api.None) ([]api.Check, error) { return b.Doctor(ctx), nil })
	// Clients probe this route to tell whether the daemon is frozen, so it must take no lock.
	serve(mux, api.Page, func(context.Context, api.None) (api.PageAddress, error) {
		return api.PageAddress{URL: b.PageURL()}, nil
	})
	mux.Handle("GET /metrics", metrics.Handler(h.fleet))
	return mux
}
