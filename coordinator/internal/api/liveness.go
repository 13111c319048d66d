package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/muster/muster/internal/retry"
)

// During a call that may take minutes, the daemon is probed at this interval, and has this long to answer.
const (
	probeInterval = 2 * time.Second
	probeTimeout  = 15 * time.Second
)

// ErrFrozen is wrapped in the error of a call to a daemon that takes connections and answers nothing.
var ErrFrozen = errors.New("the daemon does not answer")

// whileAlive makes a call, and gives it up once probe has timed out. That tells a frozen daemon from a slow cloud.
func whileAlive(ctx context.Context, probe func(context.Context) error, call func(context.Context) ([]byte, error)) ([]byte, error) {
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
	answer, err := call(ctx)
	if err != nil && errors.Is(context.Cause(ctx), ErrFrozen) {
		return nil, fmt.Errorf("%w: it has been silent for %s, so its process is stopped or hung; restart it", ErrFrozen, probeTimeout)
	}
	return answer, err
}

// probe asks what the daemon can answer without a lock.
func (c *Client) probe(ctx context.Context) error {
	_, err := c.public.Call(ctx, http.MethodGet, "/v1/page", nil)
	return err
}
