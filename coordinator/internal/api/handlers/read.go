package handlers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const (
	// statusWait bounds a wait for news, as some reasons change with time alone.
	statusWait  = 2 * time.Second
	eventsWait  = 20 * time.Second
	logsTimeout = 45 * time.Second
)

func (h handlers) status(ctx context.Context, q api.StatusQuery) (client.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	status := h.fleet.Status(ctx, q.Seen)
	if !onSocket(ctx) {
		status.Labels = nil // they are metadata, which the status page must not have
	}
	return status, nil
}

func (h handlers) config(context.Context, api.None) ([]byte, error) {
	if state, _ := h.fleet.Desired(); state.Live() {
		return state.Spec().YAML()
	}
	return nil, fleet.ErrNoCluster
}

func (h handlers) events(ctx context.Context, q api.EventsQuery) ([]client.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, eventsWait)
	defer cancel()
	if !q.Wait {
		cancel()
	}
	for {
		found := h.fleet.Events.After(ctx, q.After)
		if len(found) > 0 {
			q.After = found[len(found)-1].Sequence
		}
		found = slices.DeleteFunc(found, func(e client.Event) bool { return q.Node != "" && e.Node != q.Node })
		if q.Last > 0 {
			found = found[max(0, len(found)-q.Last):]
		}
		if len(found) > 0 || ctx.Err() != nil {
			return found, nil
		}
	}
}

func (h handlers) logs(ctx context.Context, q api.LogsQuery) ([]string, error) {
	request := wire.LogsRequest{Unit: q.Unit, Lines: q.Lines}
	if err := request.Check(); err != nil {
		return nil, api.WithKind(client.ErrInvalid, err)
	}
	ctx, cancel := context.WithTimeout(ctx, logsTimeout)
	defer cancel()
	lines, err := h.fleet.Ask(ctx, q.Node, wire.Request{Logs: &request})
	return append([]string{}, lines...), err
}

func (h handlers) timeline(context.Context, api.None) ([]api.BringUp, error) {
	all, now := []api.BringUp{}, time.Now()
	for _, n := range h.fleet.Snapshot() {
		all = append(all, why.Spans(&n, now))
	}
	return all, nil
}

func (h handlers) dns(_ context.Context, q api.DNSQuery) ([]byte, error) {
	table, err := h.fleet.Names()
	switch {
	case err != nil:
		return nil, err
	case q.Format == "zone":
		return table.Zone(), nil
	case q.Format == "dnsmasq":
		return table.Dnsmasq(), nil
	}
	return nil, api.WithKind(client.ErrInvalid, fmt.Errorf("there is no DNS format %q: use zone or dnsmasq", q.Format))
}
