package daemon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// grantRestores tells masters that their turn to put back drift has come. The rollout lists each again until it reports that it has.
// telling has the nodes that are being told.
func (d *Daemon) grantRestores(ctx context.Context, telling *sync.Map, nodes []string) {
	const timeout = time.Minute
	for _, name := range nodes {
		if _, busy := telling.LoadOrStore(name, true); busy {
			continue
		}
		d.tasks.Go(func() {
			defer telling.Delete(name)
			asking, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			if _, err := d.fleet.Ask(asking, name, wire.Request{Restore: true}); err != nil && ctx.Err() == nil {
				slog.Warn("cannot give a master its turn to restore", "node", name, "error", err)
			}
			pause := retry.Backoff{First: 2 * time.Second, Max: 2 * time.Second}
			_ = pause.Wait(ctx)
		})
	}
}
