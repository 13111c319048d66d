package step

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/wire"
)

func TestKeepNeverOverlapsAStepOrChangesTheState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var keeping, calls atomic.Int32
		runner, err := NewRunner(&disk{}, []Step{{
			Name:  "only",
			Needs: func(in Input) any { return in.Assignment.Role },
			Run: func(context.Context, Input, Job) error {
				if keeping.Load() > 0 {
					t.Error("the step runs beside Keep")
				}
				return nil
			},
			Keep: func(ctx context.Context, _ Input, _ <-chan struct{}, report func(*wire.Drift)) {
				keeping.Add(1)
				defer keeping.Add(-1)
				report(&wire.Drift{Count: int(calls.Add(1))})
				<-ctx.Done()
				time.Sleep(time.Second) // a write that is under way
			},
		}}, func() {})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		go func() {
			for i, a := range []wire.Assignment{{Role: "a"}, {Role: "b"}, {Role: "b", Retries: 1}} {
				runner.Update(Input{Assignment: &a})
				time.Sleep(time.Minute)
				if s := runner.Status(); s.State != wire.Ready || s.Drift == nil || s.Drift.Count != i+1 || keeping.Load() != 1 {
					t.Errorf("assignment %d: %+v, with %d calls of Keep running", i, s, keeping.Load())
				}
			}
		}()
		runner.Run(ctx)
	})
}
