package node

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/muster/muster/internal/retry"
)

// service keeps one background task going, and starts it afresh when its settings change.
type service[Settings any] struct {
	name string
	// start binds what the task needs, and returns the task.
	start   func(Settings) (func(context.Context) error, error)
	changed func()

	settings *Settings
	cancel   context.CancelFunc
	task     sync.WaitGroup

	mu      sync.Mutex
	up      bool
	trouble error
}

// set runs the task with these settings; nil stops it. Only one goroutine calls it.
func (s *service[Settings]) set(ctx context.Context, settings *Settings) {
	if reflect.DeepEqual(settings, s.settings) {
		return
	}
	if s.settings != nil {
		s.cancel()
		s.task.Wait()
		s.note(false, nil)
	}
	s.settings = settings
	if settings != nil {
		ctx, s.cancel = context.WithCancel(ctx)
		s.task.Go(func() { s.keep(ctx, *settings) })
	}
}

func (s *service[Settings]) keep(ctx context.Context, settings Settings) {
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: 10 * time.Second}
	for {
		run, err := s.start(settings)
		if err == nil {
			s.note(true, nil)
			err = run(ctx)
		}
		if ctx.Err() == nil {
			s.note(false, err)
		}
		if backoff.Wait(ctx) != nil {
			return
		}
	}
}

func (s *service[Settings]) note(up bool, trouble error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if trouble != nil && s.trouble == nil {
		slog.Error("cannot run", "service", s.name, "error", trouble)
	}
	s.up, s.trouble = up, trouble
	s.changed()
}

func (s *service[Settings]) status() (up bool, trouble error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.up, s.trouble
}
