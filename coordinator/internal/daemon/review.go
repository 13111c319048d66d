package daemon

import (
	"context"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/review"
	"github.com/muster/muster/pkg/client"
)

// reviewFleet adds to a proposal what is wrong with the fleet now and, if it brings new settings, which nodes they touch.
func (d *Daemon) reviewFleet(ctx context.Context, p *proposal, current desired.State, newSettings bool) (err error) {
	if current.Live() {
		p.Problems = review.Problems(d.fleet.Status(ctx, 0), p.view.Server)
	}
	if current.Live() && d.fleet.Held() {
		p.Problems = append(p.Problems, client.Problem{ID: "restored", Message: "repair and rollouts are off until an apply accepts the restored state"})
	}
	if !newSettings {
		return nil
	}
	running := d.fleet.Running()
	for _, c := range p.view.Changes {
		if c.Kind == plan.Server && c.Action != plan.Update && !c.Duplicate {
			delete(running, c.Name) // a new server starts on the new settings
		}
	}
	templates, err := desired.Compile(p.state, nil)
	if err != nil {
		return err
	}
	p.Impacts = desired.Impacts(current, p.state, templates, running)
	return nil
}
