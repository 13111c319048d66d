package manager

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// scripted fails for as long as it is told to, and notes when it is called.
type scripted struct {
	failures int
	calls    []time.Time
	wake     chan struct{}
	waited   bool
}

func (s *scripted) Ensure(context.Context) (time.Duration, error) {
	s.calls = append(s.calls, time.Now())
	if len(s.calls) <= s.failures {
		return time.Second, errors.New("not yet")
	}
	return time.Hour, nil
}

func (s *scripted) Wake() <-chan struct{} { return s.wake }
func (s *scripted) Wait()                 { s.waited = true }

func TestRunBacksOffAfterErrorsAndWakesEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &scripted{failures: 8, wake: make(chan struct{})}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { Run(ctx, "test", m) })
		time.Sleep(10 * time.Minute)
		m.wake <- struct{}{}
		time.Sleep(time.Hour + time.Second)
		cancel()
		running.Wait()

		if len(m.calls) != m.failures+3 || !m.waited {
			t.Fatalf("it was called %d times, and waited for: %t", len(m.calls), m.waited)
		}
		for i := range m.failures {
			longest := min(time.Second<<i, time.Minute)
			if pause := m.calls[i+1].Sub(m.calls[i]); pause < longest/2 || pause > longest {
				t.Errorf("pause %d is %s, want up to %s", i, pause, longest)
			}
		}
	})
}
