package units

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

const (
	// stoppedPath goes with the boot, which starts every unit.
	stoppedPath    = "/run/muster-units.stopped"
	stoppedTimeout = 5 * time.Second
)

// stoppedUnits are those that someone had stopped before the node took up new settings. They may be at work on a
// unit's data, so only a retry starts it. What a step or a hook stops along the way is started as usual.
type stoppedUnits struct {
	// Retries is that of the assignment at the time.
	Retries int      `json:"retries"`
	Names   []string `json:"names"`
}

// keepStopped is the step's Keep, which ends just before any step runs.
func keepStopped(ctx context.Context, in step.Input, _ <-chan struct{}, _ func(*wire.Drift)) {
	if in.Host.Kind() == wire.Process {
		return
	}
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stoppedTimeout)
	defer cancel()
	if err := saveStopped(ctx, in); err != nil {
		slog.Warn("cannot note which units are stopped, so new settings may start them", "error", err)
	}
}

func saveStopped(ctx context.Context, in step.Input) error {
	r, err := loadRecord(in.Host)
	if err != nil {
		return err
	}
	stopped := stoppedUnits{Retries: in.Assignment.Retries}
	err = query(ctx, in.Host, func(v *view) {
		c := configOf(in)
		c.units = withPulled(in.Host, c, r.pulled(), v)
		for _, d := range newHealth(in.Host, c, r.Units).judge(v) {
			if d.inactive == wire.UnitStopped || v.status(d.name).stopping() {
				stopped.Names = append(stopped.Names, d.name)
			}
		}
	})
	if err != nil {
		return err
	}
	return host.WriteJSON(in.Host, stoppedPath, stopped)
}

// leftStopped returns the units that this run of the step must not start.
func leftStopped(in step.Input) ([]string, error) {
	var stopped stoppedUnits
	if err := host.ReadJSON(in.Host, stoppedPath, &stopped); err != nil {
		return nil, fmt.Errorf("cannot read %s (without it, stopped units are started): %w", stoppedPath, err)
	}
	if stopped.Retries != in.Assignment.Retries {
		return nil, nil
	}
	return stopped.Names, nil
}
