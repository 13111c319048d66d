package api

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
	"syscall"
	"time"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/internal/unixsock"
)

// A plan reads a whole cloud. Other calls are answered from memory, or after one call to the cloud.
const (
	planTimeout = 11 * time.Minute
	callTimeout = time.Minute
)

// Client talks to the daemon of one state directory.
type Client struct {
	stateDir string
	http     *http.Client
}

// NewClient does not connect yet.
func NewClient(stateDir string) *Client { return &Client{stateDir, unixsock.Client(Socket(stateDir))} }

func (c *Client) raw(ctx context.Context, timeout time.Duration, method, path string, in any) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://muster/v1"+path, &body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("no daemon is running on %s: start one with muster serve or systemctl start muster@CLUSTER, or pass another --cluster or --state-dir", c.stateDir)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot open %s: permission denied; run as the daemon's user or, for muster@.service, join the group muster and log in again", Socket(c.stateDir))
	case err != nil:
		return nil, fmt.Errorf("the daemon on %s did not answer: %w", c.stateDir, errors.Unwrap(err))
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		failure := Message{fmt.Sprintf("the daemon answered %s: is it older than this command?", response.Status)}
		_ = json.Unmarshal(data, &failure) // an unknown route has no JSON
		err = errors.New(failure.Message)
	}
	return data, err
}

func decode[Out any](data []byte, err error) (out Out, _ error) {
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	return out, err
}

// Plan changes nothing.
func (c *Client) Plan(ctx context.Context, request PlanRequest) (Plan, error) {
	return decode[Plan](c.raw(ctx, planTimeout, http.MethodPost, "/plans", request))
}

// Approve has the daemon carry out a plan, and returns at once.
func (c *Client) Approve(ctx context.Context, id string, approval Approval) (Approved, error) {
	return decode[Approved](c.raw(ctx, callTimeout, http.MethodPost, "/plans/"+url.PathEscape(id)+"/approve", approval))
}

// Status waits a moment for a version other than seen. With 0 it does not wait.
func (c *Client) Status(ctx context.Context, seen uint64) (fleet.Status, error) {
	return decode[fleet.Status](c.raw(ctx, callTimeout, http.MethodGet, fmt.Sprint("/status?seen=", seen), nil))
}

// Config returns the stored spec as YAML.
func (c *Client) Config(ctx context.Context) ([]byte, error) {
	return c.raw(ctx, callTimeout, http.MethodGet, "/config", nil)
}

// DNS returns the cluster's names for a name server.
func (c *Client) DNS(ctx context.Context, format string) ([]byte, error) {
	return c.raw(ctx, callTimeout, http.MethodGet, "/dns/"+url.PathEscape(format), nil)
}

// Why returns a node's story.
func (c *Client) Why(ctx context.Context, node string) (why.Story, error) {
	return decode[why.Story](c.raw(ctx, callTimeout, http.MethodGet, "/nodes/"+url.PathEscape(node)+"/why", nil))
}

// Retry has a node run its failed step again, or gives its token more time.
func (c *Client) Retry(ctx context.Context, node string) (Message, error) {
	return decode[Message](c.raw(ctx, callTimeout, http.MethodPost, "/nodes/"+url.PathEscape(node)+"/retry", nil))
}

// MarkNew has a node forget that it was installed.
func (c *Client) MarkNew(ctx context.Context, node string) (Message, error) {
	return decode[Message](c.raw(ctx, callTimeout, http.MethodPost, "/nodes/"+url.PathEscape(node)+"/mark-new", nil))
}

// Hosts returns every node's lines of a hosts file.
func (c *Client) Hosts(ctx context.Context, allowPartial bool) ([]byte, error) {
	return c.raw(ctx, callTimeout, http.MethodGet, fmt.Sprint("/hosts?allowPartial=", allowPartial), nil)
}
