package firewall

import (
	"context"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/units"
)

// EarlyStep returns the step "ports". It opens the ports in the image's firewalld, so that gossip and the endpoint need
// not wait for the other steps. A host that shows no sign of firewalld now has no such step.
func EarlyStep(h host.Host) step.Step {
	likely := h.Has("firewall-cmd") &&
		(host.Exists(h, "/run/firewalld") || len(host.List(h, "/etc/systemd/system/multi-user.target.wants", firewalldUnit)) > 0)
	return step.Step{
		Name: "ports",
		Needs: func(in step.Input) any {
			a := in.Assignment
			return step.NeedsIf(likely && !a.Prepare.Firewall.Skip && len(a.Ports)+len(a.Openings) > 0, withOpenings(a, a.Ports, a.Networks))
		},
		Watch: follow,
		Run: func(ctx context.Context, in step.Input, job step.Job) error {
			// The steps in between may mend firewalld, so only the firewall step fails for it.
			if err := openEarly(ctx, in); err != nil {
				job.Note("left to the firewall step: %v", err)
			}
			return context.Cause(ctx)
		},
	}
}

func openEarly(ctx context.Context, in step.Input) error {
	if running, err := units.IsRunning(ctx, in.Host, firewalldUnit); !running {
		return err
	}
	// It may still be starting.
	if err := units.Start(ctx, in.Host, firewalldUnit); err != nil {
		return err
	}
	changing.Lock()
	defer changing.Unlock()
	return openInFirewalld(ctx, in, false)
}
