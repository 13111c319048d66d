package daemon

import (
	"context"
	"log/slog"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/pkg/client"
)

// openPort listens for the stored spec's nodes. A failure does not stop the daemon, as only a running one can be given another address.
func (d *Daemon) openPort() {
	err := d.tryPort()
	if err == nil {
		return
	}
	slog.Error("no node can connect; the daemon keeps trying", "error", err)
	d.fleet.Events.Add(client.Event{Kind: events.Daemon, Message: err.Error()})
	d.tasks.Go(func() { d.retryPort(d.life) })
}

func (d *Daemon) retryPort(ctx context.Context) {
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second}
	for backoff.Wait(ctx) == nil {
		if d.tryPort() == nil {
			d.fleet.Events.Add(client.Event{Kind: events.Daemon, Message: "the trouble with the port for nodes is over"})
			return
		}
	}
}

// tryPort tells the fleet how it went. Without a cluster there is nothing to listen for.
func (d *Daemon) tryPort() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if state, _ := d.fleet.Desired(); state.Live() {
		err = d.gate.Listen(state.Spec())
	}
	d.fleet.SetPortError(err)
	return err
}
