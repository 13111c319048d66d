package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/why"
)

const (
	maxRequest = 128 << 20
	// longestWait bounds a wait for news, as some reasons change with time alone.
	longestWait = 2 * time.Second
)

// Backend is the daemon.
type Backend interface {
	Plan(context.Context, PlanRequest) (Plan, error)
	Approve(id string, approval Approval) (Approved, error)
	Why(ctx context.Context, node string) (why.Story, error)
	Fleet() *fleet.Fleet
	PageURL() string
	Backup() ([]byte, error)
	Doctor(context.Context) []doctor.Finding
	Agents() []Agent
}

// Handler serves the API.
func Handler(b Backend) http.Handler {
	f, routes := b.Fleet(), http.NewServeMux()
	route(routes, "POST /v1/plans", func(r *http.Request, request PlanRequest) (Plan, error) { return b.Plan(r.Context(), request) })
	route(routes, "POST /v1/plans/{id}/approve", func(r *http.Request, approval Approval) (Approved, error) {
		approval.User = caller(r)
		return b.Approve(r.PathValue("id"), approval)
	})
	route(routes, "GET /v1/status", func(r *http.Request, _ none) (fleet.Status, error) {
		seen, _ := strconv.ParseUint(r.FormValue("seen"), 10, 64) // without one, answer at once
		ctx, cancel := context.WithTimeout(r.Context(), longestWait)
		defer cancel()
		status := f.Status(ctx, seen)
		if !onSocket(r) {
			status.Labels = nil // they are metadata, which the status page must not have
		}
		return status, nil
	})
	route(routes, "GET /v1/config", func(*http.Request, none) ([]byte, error) {
		if state, _ := f.Desired(); state.Live() {
			return state.Spec().YAML()
		}
		return nil, fleet.ErrNoCluster
	})
	inventoryRoutes(routes, f)
	route(routes, "GET /v1/dns/{format}", func(r *http.Request, _ none) ([]byte, error) { return dns(f, r.PathValue("format")) })
	route(routes, "GET /v1/nodes/{node}/why", func(r *http.Request, _ none) (why.Story, error) { return b.Why(r.Context(), r.PathValue("node")) })
	for action, do := range map[string]func(string) (string, error){"retry": f.Retry, "mark-new": f.MarkNew} {
		route(routes, "POST /v1/nodes/{node}/"+action, func(r *http.Request, _ none) (Message, error) {
			outcome, err := do(r.PathValue("node"))
			if err == nil {
				audit(r, f.Events, r.PathValue("node"), "ran %s: %s", action, outcome)
			}
			return Message{outcome}, err
		})
	}
	route(routes, "GET /v1/agents", func(*http.Request, none) ([]Agent, error) { return b.Agents(), nil })
	seeingRoutes(routes, b)
	rolloutRoutes(routes, f)
	upkeepRoutes(routes, b)
	adoptRoutes(routes, f)
	return routes
}

type none struct{}

// route decodes any body and encodes the answer. An answer of bytes is sent as it is.
func route[In, Out any](routes *http.ServeMux, pattern string, handle func(*http.Request, In) (Out, error)) {
	routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if r.ContentLength != 0 {
			decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&in); err != nil {
				reply(w, http.StatusBadRequest, Message{fmt.Sprintf("the daemon cannot read the request (%v): is it older than this command?", err)})
				return
			}
		}
		if out, err := handle(r, in); err != nil {
			reply(w, http.StatusUnprocessableEntity, refusalOf(err))
		} else if raw, ok := any(out).([]byte); ok {
			_, _ = w.Write(raw)
		} else {
			reply(w, http.StatusOK, out)
		}
	})
}

func reply(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only when the caller has gone
}

func dns(f *fleet.Fleet, format string) ([]byte, error) {
	table, err := f.Names()
	switch {
	case err != nil:
		return nil, err
	case format == "zone":
		return table.Zone(), nil
	case format == "dnsmasq":
		return table.Dnsmasq(), nil
	}
	return nil, fmt.Errorf("there is no DNS format %q: use zone or dnsmasq", format)
}
