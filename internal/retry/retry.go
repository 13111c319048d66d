// Package retry paces repeated attempts.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff gives pauses that double from First up to Max. It is not safe for concurrent use.
type Backoff struct {
	First, Max time.Duration

	last time.Duration
}

// Next returns the next pause, less up to half of it, so that a fleet does not retry in step.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Max)
	return b.last - rand.N(b.last/2+1)
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.last = 0 }

// Wait sleeps for the next pause. It fails only when ctx ends.
func (b *Backoff) Wait(ctx context.Context) error { return Sleep(ctx, b.Next(), nil) }

// Sleep returns after d, or when wake (which may be nil) fires. It fails only when ctx ends.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wake:
	}
	return context.Cause(ctx)
}
