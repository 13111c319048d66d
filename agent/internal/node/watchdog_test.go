package node

import (
	"context"
	"testing"

	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/watchdog"
	"github.com/muster/muster/internal/watchdog/watchdogtest"
)

func TestWedgedAgentStopsPinging(t *testing.T) {
	systemd := watchdogtest.Listen(t)
	n := &node{look: bell.New(), idle: make(chan struct{})}
	watchdog.Start(t.Context(), func() { n.checkAlive(t.Context()) })
	systemd.Expect("READY=1")
	systemd.CheckWedge("the lock, before enrolment,", n.mu.Lock, n.mu.Unlock)

	var stop context.CancelFunc
	start := func() {
		var ctx context.Context
		ctx, stop = context.WithCancel(t.Context())
		go (&loop{node: n}).run(ctx)
	}
	start()
	systemd.CheckWedge("the main loop", stop, start)
}
