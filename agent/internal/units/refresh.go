package units

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
)

// Retire stops units that the config no longer has, and waits, since their files are about to go.
func Retire(ctx context.Context, h host.Host, names []string) error {
	// Services go last, or a socket or timer would start them again.
	for _, services := range []bool{false, true} {
		for _, name := range names {
			if isTemplate(name) || isService(name) != services {
				continue
			}
			if err := Stop(ctx, h, name); err != nil {
				return err
			}
		}
	}
	return connected(ctx, h, func(systemd host.Systemd) error {
		for _, name := range names {
			_ = systemd.ResetFailedUnitContext(ctx, name) // refused for a unit that is not loaded, which has nothing to reset
		}
		return nil
	})
}

// Refresh reloads systemd after files were put back, and queues what each unit in stale needs. Its value there says
// whether the unit may have read other contents. No other unit is touched.
func Refresh(ctx context.Context, h host.Host, units []step.Unit, stale map[string]bool) error {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return err
	}
	defer systemd.Close()
	if err := reload(ctx, systemd); err != nil {
		return err
	}
	v := newView(ctx, systemd)
	for _, u := range staleUnits(h, units, stale, v) {
		verb, queue := remedy(u, v.status(u.Name), stale[u.Name])
		if v.err != nil || queue == nil {
			continue
		}
		_ = systemd.ResetFailedUnitContext(ctx, u.Name) // as above
		if _, refusal := queue(systemd, ctx, u.Name, "replace", nil); refusal != nil {
			err = errors.Join(err, fmt.Errorf("cannot %s %s: %w", verb, u.Name, refusal))
		}
	}
	return errors.Join(err, v.err)
}

// staleUnits returns those of the config's units, and of the ones that it pulls in, that stale names.
func staleUnits(h host.Host, units []step.Unit, stale map[string]bool, v *view) []step.Unit {
	return slices.DeleteFunc(withPulled(h, config{units: units}, nil, v), func(u step.Unit) bool {
		_, affected := stale[u.Name]
		return !affected || isTemplate(u.Name)
	})
}

// Disturbs reports whether Refresh would restart or stop a unit that is running.
func Disturbs(ctx context.Context, h host.Host, units []step.Unit, stale map[string]bool) (disturbs bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	err = query(ctx, h, func(v *view) {
		disturbs = slices.ContainsFunc(staleUnits(h, units, stale, v), func(u step.Unit) bool {
			s := v.status(u.Name)
			_, queue := remedy(u, s, stale[u.Name])
			return queue != nil && !s.stopped() && !s.crashed()
		})
	})
	return disturbs, err
}

func remedy(u step.Unit, s status, misread bool) (verb string, queue queueJob) {
	broken := s.active == "failed" || s.crashed()
	switch {
	case !s.stopped() && (u.Masked || (disabled(u) && len(s.requiredBy) == 0)):
		return "stop", host.Systemd.StopUnitContext
	case s.oneShot && !broken && s.began > 0:
		// It has had its run, which may be what changed the file.
	case wanted(u) && (s.stopped() || broken), misread && !s.stopped() && !isTarget(u.Name):
		return "restart", host.Systemd.RestartUnitContext
	}
	return "", nil
}
