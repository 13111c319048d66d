package daemon

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/watchdog"
	"github.com/muster/muster/internal/watchdog/watchdogtest"
)

func TestWedgedDaemonStopsPinging(t *testing.T) {
	systemd := watchdogtest.Listen(t)
	agent := filepath.Join(t.TempDir(), "muster-agent")
	if err := os.WriteFile(agent, []byte("#!/bin/sh\necho muster-agent version 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	d, err := Start(Options{StateDir: t.TempDir(), Agent: agent})
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	watchdog.Start(t.Context(), d.Pulse)
	systemd.Expect("READY=1")
	systemd.CheckWedge("the daemon's lock", d.mu.Lock, d.mu.Unlock)
}
