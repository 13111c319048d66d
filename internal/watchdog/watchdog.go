// Package watchdog tells systemd that a program has started, and then that it still works.
package watchdog

import (
	"context"
	"log/slog"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/muster/muster/internal/retry"
)

// pingsPerPeriod leaves room for a probe that is only slow.
const pingsPerPeriod = 4

// Start says that the program is ready. Under WatchdogSec= it then pings each time probe returns, until ctx ends.
// probe should pass through the program's main loops and locks, and wait for nothing outside the process.
func Start(ctx context.Context, probe func()) {
	notify(daemon.SdNotifyReady)
	period, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		slog.Warn("cannot read systemd's watchdog settings", "error", err)
	}
	if period == 0 {
		return
	}
	go func() {
		// The first ping does not wait: an agent starts afresh around each trial, perhaps sooner than a pause ends.
		for stopped := ctx.Err(); stopped == nil; stopped = retry.Sleep(ctx, period/pingsPerPeriod, nil) {
			probe()
			notify(daemon.SdNotifyWatchdog)
		}
	}()
}

func notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		slog.Warn("cannot notify systemd", "state", state, "error", err)
	}
}
