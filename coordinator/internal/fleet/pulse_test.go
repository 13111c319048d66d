package fleet

import (
	"testing"

	"github.com/muster/muster/internal/watchdog"
	"github.com/muster/muster/internal/watchdog/watchdogtest"
)

func TestWedgedFleetStopsPinging(t *testing.T) {
	systemd := watchdogtest.Listen(t)
	var f Fleet
	watchdog.Start(t.Context(), f.Pulse)
	systemd.Expect("READY=1")
	systemd.CheckWedge("the fleet's lock", f.mu.Lock, f.mu.Unlock)
	systemd.CheckWedge("the store", f.writing.Lock, f.writing.Unlock)
}
