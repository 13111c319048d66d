package daemon

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/pkg/client"
)

// startSeeing serves the status page, and starts the record of events.
func (d *Daemon) startSeeing(address string) (err error) {
	if d.page, err = page.Listen(cmp.Or(address, page.DefaultAddress), d.api.Handler); err != nil {
		return err
	}
	context.AfterFunc(d.life, d.page.Close)
	d.fleet.Events.Add(client.Event{Kind: events.Daemon, Message: "started, version " + version.Version})
	d.tasks.Go(d.page.Serve)
	d.tasks.Go(func() { d.fleet.Events.Run(d.life) })
	d.tasks.Go(func() { d.chronicle(d.life) })
	return nil
}

// PageURL implements handlers.Backend.
func (d *Daemon) PageURL() string { return d.page.URL }

// chronicle turns changes of the nodes into events.
func (d *Daemon) chronicle(ctx context.Context) {
	// longestWait is for the phases that change with time alone.
	const longestWait = 10 * time.Second
	last := d.fleet.Status(ctx, 0)
	for d.fleet.Rest(ctx) == nil {
		waiting, cancel := context.WithTimeout(ctx, longestWait)
		status := d.fleet.Status(waiting, last.Version)
		cancel()
		for _, e := range events.Between(last.Nodes, status.Nodes) {
			d.fleet.Events.Add(e)
		}
		last = status
	}
}
