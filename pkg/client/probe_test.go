package client

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/retry"
)

func TestALongCallLastsOnlyWhileTheDaemonAnswers(t *testing.T) {
	for name, test := range map[string]struct {
		freezesAfter time.Duration
		want         error
	}{
		"a slow cloud":             {time.Hour, nil},
		"frozen from the start":    {0, ErrFrozen},
		"frozen during the survey": {time.Minute, ErrFrozen},
	} {
		synctest.Test(t, func(t *testing.T) {
			freezes := time.Now().Add(test.freezesAfter)
			probe := func(ctx context.Context) error {
				if time.Now().After(freezes) {
					<-ctx.Done()
				}
				return ctx.Err()
			}
			survey := func(ctx context.Context) error { return retry.Sleep(ctx, 5*time.Minute, nil) }
			if err := whileAlive(t.Context(), probe, survey); !errors.Is(err, test.want) {
				t.Errorf("%s: got %v, want %v", name, err, test.want)
			}
		})
	}
}
