package units

import (
	"context"
	"slices"

	"github.com/muster/muster/agent/internal/host"
)

// rebootTargets end a shutdown after which the machine comes back by itself.
var rebootTargets = []string{"reboot.target", "kexec.target", "soft-reboot.target"}

// Rebooting says whether systemd has begun a reboot.
func Rebooting(ctx context.Context, h host.Host) (bool, error) {
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return false, err
	}
	defer systemd.Close()
	v := newView(ctx, systemd)
	queued := slices.ContainsFunc(rebootTargets, func(name string) bool { return v.status(name).queued })
	return queued, v.err
}
