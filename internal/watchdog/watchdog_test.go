package watchdog_test

import (
	"context"
	"testing"

	"github.com/muster/muster/internal/watchdog"
	"github.com/muster/muster/internal/watchdog/watchdogtest"
)

func TestEachStartPingsHoweverSoonItEnds(t *testing.T) {
	systemd := watchdogtest.Listen(t)
	t.Setenv("WATCHDOG_USEC", "3600000000")
	for range 3 {
		ctx, stop := context.WithCancel(t.Context())
		watchdog.Start(ctx, func() {})
		systemd.Expect("READY=1", "WATCHDOG=1")
		stop()
	}
}
