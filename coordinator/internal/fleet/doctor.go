package fleet

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
)

// Reach says how each enrolled node is heard.
func (f *Fleet) Reach() (reach doctor.Reach) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range f.roster.Nodes() {
		switch overheard := f.roster.Overheard(n); {
		case n.Connected:
			if reach.Connected++; !overheard && n.Reported() {
				reach.OnlyUplink = append(reach.OnlyUplink, n.Name)
			}
		case overheard && n.MayBeEnrolled():
			reach.OnlyGossip = append(reach.OnlyGossip, n.Name)
		case n.Unreachable:
			reach.Unreachable = append(reach.Unreachable, n.Name)
		}
	}
	return reach
}

// Clocks asks each connected node for the time. ctx must have a deadline.
func (f *Fleet) Clocks(ctx context.Context) (readings []doctor.Reading) {
	const atOnce = 200
	f.locked(func() {
		for name := range f.links {
			readings = append(readings, doctor.Reading{Name: name})
		}
	})
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range readings {
		group.Go(func() error {
			r := &readings[i]
			r.Asked = time.Now()
			output, err := f.Ask(ctx, r.Name, wire.Request{Clock: true})
			if r.Answered, r.Err = time.Now(), err; err == nil {
				r.Time, r.Err = time.Parse(time.RFC3339Nano, strings.Join(output, ""))
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	return readings
}

// Probe writes to the store, and changes nothing in it.
func (f *Fleet) Probe() error { return f.store.Write(store.Contents{}) }
