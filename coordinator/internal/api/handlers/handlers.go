// Package handlers serves the routes that package api declares.
package handlers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"github.com/muster/muster/coordinator/internal/manager/access"
	"github.com/muster/muster/coordinator/internal/manager/backups"
	"github.com/muster/muster/coordinator/internal/report"
	"io"
	"maps"
	"net/http"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/manager/diagnosis"
	"github.com/muster/muster/coordinator/internal/manager/keys"
	"github.com/muster/muster/coordinator/internal/manager/nodes"
	"github.com/muster/muster/coordinator/internal/manager/planner"
	"github.com/muster/muster/coordinator/internal/manager/power"
	"github.com/muster/muster/coordinator/internal/manager/remote"
	"github.com/muster/muster/coordinator/internal/manager/rollouts"
	"github.com/muster/muster/coordinator/internal/manager/storage"
	"github.com/muster/muster/coordinator/internal/manager/upgrade"
	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/coordinator/internal/manager/workloads"
	"github.com/muster/muster/coordinator/internal/metrics"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// Profile is what the core cannot answer without knowing what the cluster runs.
type Profile interface {
	Inventory(context.Context, api.InventoryQuery) (*inventory.Inventory, error)
	Playbooks(context.Context, api.PlaybookQuery) (api.Runs, error)
	Installed([]api.Install) error
	DNS(format string) ([]byte, error)
}

// Daemon has the parts that answer the API.
type Daemon struct {
	State     *state.State
	Profile   Profile
	Planner   *planner.Planner
	Rollouts  *rollouts.Manager
	Nodes     nodes.Commands
	Remote    remote.Runner
	Power     power.Commands
	Keys      *keys.Manager
	Workloads *workloads.Manager
	Uplinks   *uplinks.Manager
	Upgrades  *upgrade.Manager
	Storage   *storage.Manager
	Watcher   *diagnosis.Watcher
	Doctor    *diagnosis.Doctor
	Access    *access.Manager
	Backups   *backups.Manager
	StateDir  string
	PageURL   string
}

// Mux serves no route but through the guard of its role.
type Mux struct {
	routes *http.ServeMux
	daemon *Daemon
	// roles are by pattern.
	roles map[string]api.Role
}

func (m *Mux) handle(pattern string, role api.Role, handler http.HandlerFunc) {
	m.roles[pattern] = role
	m.routes.HandleFunc(pattern, m.daemon.guard(role, handler))
}

func (m *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.routes.ServeHTTP(w, r) }

// Roles returns what each route that is served has declared, by pattern.
func (m *Mux) Roles() map[string]api.Role { return maps.Clone(m.roles) }

// New returns the handler of the whole API.
func New(d *Daemon) *Mux {
	mux := &Mux{routes: http.NewServeMux(), daemon: d, roles: map[string]api.Role{}}
	serve(mux, api.MakePlan, d.Planner.Plan)
	serve(mux, api.Approve, d.approve)
	serve(mux, api.PauseRollout, d.setPaused("pause", true))
	serve(mux, api.ResumeRollout, d.setPaused("resume", false))
	serve(mux, api.Retry, d.nodeCommand("retry", d.Nodes.Retry))
	serve(mux, api.MarkNew, d.nodeCommand("mark-new", d.Nodes.MarkNew))
	serve(mux, api.JoinFile, d.joinFile)
	serve(mux, api.Playbooks, d.playbooks)
	serveStream(mux, api.LockPlaybooks, d.lockPlaybooks)
	serve(mux, api.Installed, d.installed)
	serve(mux, api.Setup, d.setup)
	serve(mux, api.Rotate, d.rotate)
	serve(mux, api.Backup, d.backup)
	serve(mux, api.Reboot, d.reboot)
	serve(mux, api.CancelReboot, d.cancelReboot)
	serve(mux, api.Stop, d.stop)
	serve(mux, api.Start, d.start)
	serveStream(mux, api.Exec, d.exec)

	serve(mux, api.Status, d.status)
	serve(mux, api.Config, d.config)
	serve(mux, api.Events, d.events)
	serve(mux, api.Why, func(ctx context.Context, in api.NodeName) (api.Story, error) { return d.Watcher.Why(ctx, in.Node) })
	serve(mux, api.Logs, d.logs)
	serveStream(mux, api.FollowLogs, d.Remote.Follow)
	serve(mux, api.Report, d.report)
	serve(mux, api.Timeline, d.timeline)
	serve(mux, api.Inventory, d.inventory)
	serve(mux, api.Hosts, func(_ context.Context, q api.HostsQuery) ([]byte, error) { return d.Uplinks.Hosts(q.AllowPartial) })
	serve(mux, api.DNS, func(_ context.Context, q api.DNSQuery) ([]byte, error) { return d.Profile.DNS(q.Format) })
	serve(mux, api.Outputs, func(context.Context, api.None) ([]string, error) { return d.Workloads.Outputs() })
	serve(mux, api.ReadOutput, d.output)
	serve(mux, api.Agents, func(context.Context, api.None) ([]api.Agent, error) { return d.Upgrades.List(), nil })
	serve(mux, api.Doctor, func(ctx context.Context, _ api.None) ([]api.Check, error) { return d.Doctor.Examine(ctx), nil })
	serve(mux, api.Page, d.page)
	mux.handle(api.Metrics.Pattern, api.Metrics.Role, metrics.Handler(d.State, d.Backups.Age).ServeHTTP)

	serve(mux, api.AddAccess, d.addAccess)
	serve(mux, api.RevokeAccess, d.revokeAccess)
	serve(mux, api.ConfirmAccess, d.confirmAccess)
	serve(mux, api.ListAccess, func(context.Context, api.None) ([]api.Credential, error) { return d.Access.List(), nil })
	serve(mux, api.RefreshAccess, d.refreshAccess)
	return mux
}

const maxRequest = 128 << 20

// serve registers a route. It decodes the request for handle, and encodes the answer or the refusal.
func serve[In, Out any](mux *Mux, route api.Route[In, Out], handle func(context.Context, In) (Out, error)) {
	mux.handle(route.Pattern, route.Role, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if !decode(w, r, &in) {
			return
		}
		var out any
		err := route.ReadURL(r, &in)
		if err == nil {
			out, err = handle(r.Context(), in)
		}
		if cause := context.Cause(r.Context()); errors.Is(err, context.Canceled) && errors.Is(cause, client.ErrStandby) {
			err = cause
		}
		raw, isRaw := out.([]byte)
		if err == nil && !isRaw && !callerOf(r.Context()).seesOutput() && r.Method != http.MethodPost {
			out, err = report.WithoutOutput(out)
		}
		if err != nil {
			refuse(w, http.StatusUnprocessableEntity, err)
		} else if isRaw {
			_, _ = w.Write(raw)
		} else {
			reply(w, http.StatusOK, out)
		}
	})
}

// decode reads a request's body, or refuses it and reports false.
func decode(w http.ResponseWriter, r *http.Request, in any) bool {
	if r.ContentLength == 0 {
		return true
	}
	body := http.MaxBytesReader(w, r.Body, maxRequest)
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(in); err != nil {
		err = fmt.Errorf("the daemon cannot read the request (%w): mend that, or if a muster command sent it, restart the daemon on that release", err)
		refuse(w, http.StatusBadRequest, api.WithKind(client.ErrInvalid, err))
		return false
	}
	_, _ = io.Copy(io.Discard, body) // only after its end does the server notice a caller that leaves
	return true
}

func reply(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only when the caller has gone
}

func refuse(w http.ResponseWriter, status int, err error) {
	type problem struct {
		Path    string `json:"path,omitempty"`
		Message string `json:"message"`
	}
	var body struct {
		client.Error
		// Problems repeat the message by key, so that a caller who has the cluster file can add the lines.
		Problems []problem `json:"problems,omitempty"`
	}
	body.Message = err.Error()
	mistakes, hasMistakes := errors.AsType[*cluster.Error](err)
	if !errors.As(err, &body.Kind) && hasMistakes {
		body.Kind = client.ErrInvalid
	}
	// Where the error says more than its problems do, they cannot stand in for it.
	if hasMistakes && mistakes.Error() == body.Message {
		for _, p := range mistakes.Problems {
			body.Problems = append(body.Problems, problem{p.Path, p.Message})
		}
	}
	reply(w, status, body)
}
