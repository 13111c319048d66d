package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/muster/muster/coordinator/internal/shared"
	"github.com/muster/muster/internal/retry"
)

const (
	// Lease is how long etcd waits for a silent leader.
	Lease = 10 * time.Second
	// A leader stops this much before its lease can have ended, which allows for clocks that run at different rates.
	margin       = time.Second
	renewalPause = Lease / 5
)

var errUnrenewed = errors.New("it could not renew its lease in etcd in time: check that most of its members run, and that this machine reaches them")

// Term is the time for which a daemon leads. It implements shared.Keys, and is safe for concurrent use.
type Term struct {
	*Client
	session  *concurrency.Session
	election *concurrency.Election
	life     context.Context
	end      context.CancelCauseFunc
	// renewed is when the last renewal was sent that etcd has confirmed.
	renewed atomic.Pointer[time.Time]
	// answered is when a quorum last answered.
	answered atomic.Pointer[time.Time]
}

// Campaign waits until the daemon leads, for as long as etcd keeps its place in the queue. Resign has to follow.
func (c *Client) Campaign(ctx context.Context, self Daemon) (*Term, error) {
	t := &Term{Client: c}
	t.life, t.end = context.WithCancelCause(context.Background())
	defer context.AfterFunc(ctx, func() { t.end(context.Cause(ctx)) })()
	if err := t.join(); err != nil {
		t.end(err)
		return nil, c.explainUnless(ctx, err)
	}
	err := t.awaitTurn(self)
	if err == nil {
		err = t.renew(time.Now().Add(Lease))
	}
	if err != nil {
		t.Resign()
		return nil, c.explainUnless(ctx, err)
	}
	go t.keepRenewed()
	return t, nil
}

// awaitTurn does not wait for the library once the term has ended, because that then withdraws with no deadline.
func (t *Term) awaitTurn(self Daemon) error {
	description, _ := json.Marshal(self) // it has only strings
	outcome := make(chan error, 1)
	go func() { outcome <- t.election.Campaign(t.life, string(description)) }()
	select {
	case err := <-outcome:
		return err
	case <-t.life.Done():
		return context.Cause(t.life)
	}
}

func (c *Client) explainUnless(ended context.Context, err error) error {
	if ended.Err() != nil {
		return context.Cause(ended)
	}
	return c.explain(err)
}

// join takes a lease, and ends the term with it.
func (t *Term) join() error {
	ctx, cancel := context.WithTimeout(t.life, patience)
	defer cancel()
	var lease *clientv3.LeaseGrantResponse
	err := persist(ctx, func(ctx context.Context) (err error) {
		lease, err = t.etcd.Grant(ctx, int64(Lease.Seconds()))
		return err
	})
	if err != nil {
		return err
	}
	t.session, err = concurrency.NewSession(t.etcd, concurrency.WithLease(lease.ID), concurrency.WithContext(t.life))
	if err != nil {
		return err
	}
	t.election = concurrency.NewElection(t.session, t.prefix+electionKey)
	go func() {
		<-t.session.Done()
		t.End(errUnrenewed)
	}()
	return nil
}

// leads is the fence. The election's key goes with the lease, before another daemon's can be the oldest.
func (t *Term) leads() clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(t.election.Key()), "=", t.election.Rev())
}

// renew is beside the session's own renewals, which do not tell when they were sent.
func (t *Term) renew(deadline time.Time) error {
	ctx, cancel := context.WithDeadline(t.life, deadline)
	defer cancel()
	var sent time.Time
	err := persist(ctx, func(ctx context.Context) error {
		sent = time.Now()
		_, err := t.etcd.KeepAliveOnce(ctx, t.session.Lease())
		return err
	})
	if err == nil {
		// One member can renew a lease, and only a quorum can answer this.
		_, err = t.commit(ctx, clientv3.OpGet(t.election.Key()))
	}
	if err == nil {
		t.renewed.Store(&sent)
	}
	return err
}

func (t *Term) keepRenewed() {
	for retry.Sleep(t.life, renewalPause, nil) == nil && t.Check() == nil {
		if err := t.renew(t.renewed.Load().Add(Lease - margin)); err != nil {
			t.End(errUnrenewed)
		}
	}
}

// Check fails unless the lease still holds. It goes by the clock, so it is right in the instant that a frozen daemon wakes.
func (t *Term) Check() error {
	renewed := *t.renewed.Load()
	// The monotonic clock stands still while the machine is suspended, and the wall clock does not.
	if max(time.Since(renewed), time.Since(renewed.Round(0))) > Lease-margin {
		t.End(errUnrenewed)
	}
	return context.Cause(t.life)
}

// End implements shared.Keys.
func (t *Term) End(cause error) { t.end(fmt.Errorf("%w: %w", shared.ErrDeposed, cause)) }

// Context ends with the term.
func (t *Term) Context() context.Context { return t.life }

// Resign ends the term, and lets a standby take over without waiting for the lease.
func (t *Term) Resign() {
	t.End(errors.New("it has resigned"))
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	_, _ = t.etcd.Revoke(ctx, t.session.Lease()) // or else it runs out
}
