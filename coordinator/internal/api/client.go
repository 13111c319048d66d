package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/pkg/client"
)

// A plan reads a whole cloud. Other calls are answered from memory, or after one call to the cloud.
const (
	planTimeout = client.DefaultTimeout
	callTimeout = time.Minute
)

// Client is the CLI's. It has every route, with the daemon's own types.
type Client struct{ public *client.Client }

// NewClient does not connect yet.
func NewClient(stateDir string) *Client { return &Client{client.New(stateDir)} }

func (c *Client) raw(ctx context.Context, timeout time.Duration, method, path string, in any) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	call := func(ctx context.Context) ([]byte, error) { return c.public.Call(ctx, method, "/v1"+path, in) }
	if timeout > callTimeout {
		return whileAlive(ctx, c.probe, call)
	}
	return call(ctx)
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
