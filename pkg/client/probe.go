package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/retry"
)

// While a call waits, the daemon is probed at this interval, and has this long to answer.
const (
	probeInterval = 2 * time.Second
	probeTimeout  = 15 * time.Second
)

type exchange func(context.Context) ([]byte, error)

// whileAlive makes a call, and gives it up once probe has timed out. That tells a frozen daemon from a slow cloud.
func whileAlive(ctx context.Context, probe, call exchange) ([]byte, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() {
		for retry.Sleep(ctx, probeInterval, nil) == nil {
			probing, cancel := context.WithTimeout(ctx, probeTimeout)
			_, err := probe(probing)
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
