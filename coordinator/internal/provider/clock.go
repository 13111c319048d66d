package provider

import (
	"context"
	"time"
)

// Clocked is a Provider whose cloud has a clock of its own.
type Clocked interface {
	// Clock returns the cloud's time, which may be rounded down to a second.
	Clock(ctx context.Context) (time.Time, error)
}
