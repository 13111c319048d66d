package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/metrics"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/internal/wire"
)

const (
	logsTimeout = 45 * time.Second
	eventsWait  = 20 * time.Second
)

// EventsQuery picks events. Its zero value picks all.
type EventsQuery struct {
	After uint64
	// Last keeps only so many of the newest.
	Last int
	Node string
	// Wait lets the daemon hold the call for a while when nothing has happened yet.
	Wait bool
}

// Page says where the status page is.
type Page struct {
	URL string `json:"url"`
}

func seeingRoutes(routes *http.ServeMux, b Backend) {
	f := b.Fleet()
	routes.Handle("GET /metrics", metrics.Handler(f))
	route(routes, "GET /v1/page", func(*http.Request, none) (Page, error) { return Page{b.PageURL()}, nil })
	route(routes, "GET /v1/events", func(r *http.Request, _ none) ([]events.Event, error) { return readEvents(r, f.Events) })
	route(routes, "GET /v1/timeline", func(*http.Request, none) ([]why.BringUp, error) {
		all, now := []why.BringUp{}, time.Now()
		for _, n := range f.Snapshot() {
			all = append(all, why.Spans(&n, now))
		}
		return all, nil
	})
	route(routes, "GET /v1/nodes/{node}/logs", func(r *http.Request, _ none) ([]string, error) {
		lines, err := number(r, "lines")
		request := wire.LogsRequest{Unit: r.FormValue("unit"), Lines: lines}
		if err == nil {
			err = request.Check()
		}
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(r.Context(), logsTimeout)
		defer cancel()
		output, err := f.Ask(ctx, r.PathValue("node"), wire.Request{Logs: &request})
		return append([]string{}, output...), err
	})
}

// number returns a query's parameter, or 0 without it.
func number(r *http.Request, name string) (int, error) {
	value := r.FormValue(name)
	n, err := strconv.Atoi(value)
	if value != "" && (err != nil || n < 0) {
		return 0, fmt.Errorf("%s must be a whole number of 0 or more, not %q", name, value)
	}
	return n, nil
}

func readEvents(r *http.Request, log *events.Log) ([]events.Event, error) {
	after, err := number(r, "after")
	if err != nil {
		return nil, err
	}
	last, err := number(r, "last")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), eventsWait)
	defer cancel()
	if r.FormValue("wait") != "true" {
		cancel()
	}
	node := r.FormValue("node")
	for seen := uint64(after); ; {
		found := log.After(ctx, seen)
		if len(found) > 0 {
			seen = found[len(found)-1].Sequence
		}
		found = slices.DeleteFunc(found, func(e events.Event) bool { return node != "" && e.Node != node })
		if last > 0 {
			found = found[max(0, len(found)-last):]
		}
		if len(found) > 0 || ctx.Err() != nil {
			return found, nil
		}
	}
}

// Events returns events, oldest first.
func (c *Client) Events(ctx context.Context, q EventsQuery) ([]events.Event, error) {
	path := fmt.Sprintf("/events?after=%d&last=%d&node=%s&wait=%t", q.After, q.Last, url.QueryEscape(q.Node), q.Wait)
	return decode[[]events.Event](c.raw(ctx, callTimeout, http.MethodGet, path, nil))
}

// Logs returns the last lines of a unit's journal, or with no unit, the agent's.
func (c *Client) Logs(ctx context.Context, node, unit string, lines int) ([]string, error) {
	path := fmt.Sprintf("/nodes/%s/logs?unit=%s&lines=%d", url.PathEscape(node), url.QueryEscape(unit), lines)
	return decode[[]string](c.raw(ctx, callTimeout, http.MethodGet, path, nil))
}

// Page returns the status page's address.
func (c *Client) Page(ctx context.Context) (Page, error) {
	return decode[Page](c.raw(ctx, callTimeout, http.MethodGet, "/page", nil))
}
