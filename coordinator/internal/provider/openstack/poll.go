package openstack

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/retry"
)

// gone is the status of a resource for which the cloud answers 404.
const gone = "gone"

// poller lets any number of tasks wait on resources of one kind, at the cost of one listing per round.
// A listing is of what is awaited or busy, and never of the whole project.
type poller struct {
	conn     *session.Conn
	interval time.Duration
	// list gives statuses by id. It is told the name of each awaited resource, by id. get is asked about each that it leaves out.
	list func(ctx context.Context, awaited map[string]string) (map[string]string, error)
	get  func(ctx context.Context, id string) (string, error)

	waiters atomic.Int32

	mu   sync.Mutex
	next *round // the round that has not begun to list yet; guarded by mu
}

type round struct {
	// awaited is guarded by the poller's mu until the round begins to list.
	awaited  map[string]string
	done     chan struct{}
	statuses map[string]string
	err      error
	// abandoned means that the task that led the round ended first.
	abandoned bool
}

// wait returns the resource's status once busy is false for it.
func (p *poller) wait(ctx context.Context, id string, busy func(status string) bool) (string, error) {
	return p.waitFor(ctx, id, "", busy)
}

// waitFor is wait for a poller whose list needs the resource's name.
func (p *poller) waitFor(ctx context.Context, id, name string, busy func(status string) bool) (string, error) {
	p.waiters.Add(1)
	defer p.waiters.Add(-1)
	for start := time.Now(); ; {
		// While many wait, the cloud is busy and the end is not near.
		crowded := min(time.Duration(p.waiters.Load())*p.interval/3, 3*p.interval)
		statuses, err := p.join(ctx, id, name, max(pollPause(p.interval, start), crowded))
		if err != nil {
			return "", err
		}
		status, listed := statuses[id]
		if !listed {
			status, err = p.get(ctx, id)
			if err != nil {
				return "", err
			}
		}
		if !busy(status) {
			return status, nil
		}
	}
}

// pollPause grows with the wait, so that a slow build is not asked about every second.
func pollPause(interval time.Duration, start time.Time) time.Duration {
	return min(max(interval, time.Since(start)/16), 5*interval)
}

// join returns a listing that began after the call. The first task to want one makes it, for all.
func (p *poller) join(ctx context.Context, id, name string, pause time.Duration) (map[string]string, error) {
	for ctx.Err() == nil {
		p.mu.Lock()
		r, leads := p.next, p.next == nil
		if leads {
			r = &round{awaited: map[string]string{}, done: make(chan struct{})}
			p.next = r
		}
		r.awaited[id] = name
		p.mu.Unlock()
		if leads {
			p.lead(ctx, r, pause)
		}
		select {
		case <-ctx.Done():
		case <-r.done:
			if !r.abandoned {
				return r.statuses, r.err
			}
		}
	}
	return nil, context.Cause(ctx)
}

func (p *poller) lead(ctx context.Context, r *round, pause time.Duration) {
	defer close(r.done)
	r.err = retry.Sleep(ctx, pause, nil)
	p.mu.Lock()
	p.next = nil
	p.mu.Unlock()
	if r.err == nil {
		r.err = p.conn.Write(ctx, func() (err error) {
			r.statuses, err = p.list(ctx, r.awaited)
			return err
		})
	}
	r.abandoned = ctx.Err() != nil
}

// listStatus notes the status that a query asks for, by the id of each resource that has it.
func listStatus(ctx context.Context, v *service, path string, query url.Values, statuses map[string]string) error {
	type summary struct {
		ID string `json:"id"`
	}
	rows, err := collection[summary](v.client, path).List(ctx, query)
	for _, row := range rows {
		statuses[row.ID] = query.Get("status")
	}
	return err
}
