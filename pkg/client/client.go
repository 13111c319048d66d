// Package client talks to a muster daemon through its API, which docs/api.md describes.
//
// Every call ends at its context's deadline or, without one, after DefaultTimeout. It ends sooner if the daemon is frozen.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"syscall"
	"time"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/unixsock"
)

// DefaultTimeout is long enough for a plan, which reads a whole cloud.
const DefaultTimeout = 11 * time.Minute

// Client is safe for concurrent use.
type Client struct {
	// place is the state directory or, for a remote client, the coordinators' addresses.
	place  string
	remote bool
	http   *http.Client
}

// Socket returns the path of the API in a state directory.
func Socket(stateDir string) string { return filepath.Join(stateDir, "muster.sock") }

// New returns a client of the daemon on a state directory. It does not connect yet.
func New(stateDir string) *Client {
	return &Client{place: stateDir, http: unixsock.Client(Socket(stateDir))}
}

// Call makes any request, such as GET /v1/hosts, and returns the body of the answer. A body that is not nil is sent as JSON.
func (c *Client) Call(ctx context.Context, method, path string, body any) ([]byte, error) {
	var answer []byte
	err := c.Stream(ctx, method, path, body, func(r io.Reader) (err error) {
		answer, err = io.ReadAll(r)
		return err
	})
	return answer, err
}

// Stream is Call for an answer that read takes as it comes, such as that of POST /v1/exec.
func (c *Client) Stream(ctx context.Context, method, path string, body any, read func(io.Reader) error) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
		defer cancel()
	}
	// The daemon answers the probe without a lock.
	probe := func(ctx context.Context) error {
		return c.send(ctx, http.MethodGet, "/v1/page", nil, func(io.Reader) error { return nil })
	}
	err := whileAlive(ctx, probe, func(ctx context.Context) error { return c.send(ctx, method, path, body, read) })
	if _, refused := errors.AsType[*Error](err); c.remote && err != nil && !refused && !errors.Is(err, ErrNoDaemon) {
		// The daemon breaks off the calls of a credential that ends, and says why at the next.
		if denial := probe(ctx); errors.Is(denial, ErrDenied) {
			return denial
		}
	}
	return err
}

func (c *Client) send(ctx context.Context, method, path string, body any, read func(io.Reader) error) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	base := "http://muster"
	if c.remote {
		base = "https://muster"
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, &encoded)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	switch {
	case errors.Is(err, ErrNoDaemon):
		return errors.Unwrap(err)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%w on %s: start one with muster up, muster serve or systemctl start muster@CLUSTER, "+
			"or pass another --cluster or --state-dir", ErrNoDaemon, c.place)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot open %s: %w; run as the daemon's user or, "+
			"for muster@.service, join the group muster and log in again", Socket(c.place), fs.ErrPermission)
	case err != nil:
		return fmt.Errorf("the daemon on %s did not answer: %w", c.place, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return refusalIn(response, data)
}

func call[Out any](ctx context.Context, c *Client, method, path string, body any) (out Out, err error) {
	data, err := c.Call(ctx, method, path, body)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	return out, err
}

// Status returns the fleet. Given the Version of an earlier answer, it first waits up to two seconds for a change; given 0, it does not.
func (c *Client) Status(ctx context.Context, seen uint64) (Status, error) {
	return call[Status](ctx, c, http.MethodGet, fmt.Sprint("/v1/status?seen=", seen), nil)
}

// Plan works out what a request would change, and changes nothing.
func (c *Client) Plan(ctx context.Context, request PlanRequest) (Plan, error) {
	return call[Plan](ctx, c, http.MethodPost, "/v1/plans", request)
}

// Approve has the daemon carry out a plan, and returns the spec's revision at once. Status shows the work.
func (c *Client) Approve(ctx context.Context, planID string, approval Approval) (revision int, err error) {
	approved, err := call[struct{ Revision int }](ctx, c, http.MethodPost, "/v1/plans/"+url.PathEscape(planID)+"/approve", approval)
	return approved.Revision, err
}

// Events returns those after a sequence number, oldest first. With wait, and none yet, it first waits up to 20 seconds for one.
func (c *Client) Events(ctx context.Context, after uint64, wait bool) ([]Event, error) {
	return call[[]Event](ctx, c, http.MethodGet, fmt.Sprintf("/v1/events?after=%d&wait=%t", after, wait), nil)
}

// While a call waits, the daemon is probed at this interval, and has this long to answer.
const (
	probeInterval = 2 * time.Second
	probeTimeout  = 15 * time.Second
)

type exchange func(context.Context) error

// whileAlive makes a call, and gives it up once probe has timed out. That tells a frozen daemon from a slow cloud.
func whileAlive(ctx context.Context, probe, call exchange) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() {
		for retry.Sleep(ctx, probeInterval, nil) == nil {
			probing, cancel := context.WithTimeout(ctx, probeTimeout)
			err := probe(probing)
			cancel()
			if errors.Is(err, context.DeadlineExceeded) {
				giveUp(ErrFrozen) // this does nothing if the deadline was the call's own
			}
		}
	}()
	err := call(ctx)
	if err != nil && errors.Is(context.Cause(ctx), ErrFrozen) {
		return fmt.Errorf("%w: it has been silent for %s, so its process is stopped or hung; restart it", ErrFrozen, probeTimeout)
	}
	return err
}
