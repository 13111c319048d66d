package units

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
)

// lifelines are what an operator needs to reach a node and mend it.
var lifelines = []string{
	"network-pre.target", "network.target", "network-online.target",
	"ssh.service", "sshd.service", "ssh@.service", "sshd@.service",
	"getty.target", "systemd-user-sessions.service", "systemd-logind.service",
	"dbus.service", "dbus-broker.service", "muster-agent.service",
}

// CanWaitFor returns those of the services that a boot can hold back until a mount is there.
// It leaves out the early boot's, and any that the mount or a lifeline is ordered after.
func CanWaitFor(ctx context.Context, h host.Host, mount string, services []string) ([]string, error) {
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return nil, err
	}
	defer systemd.Close()
	if err := reload(ctx, systemd); err != nil { // their files may be new
		return nil, err
	}
	v := newView(ctx, systemd)
	vital := func(name string) bool { return name == mount || slices.Contains(lifelines, name) }
	var can []string
	for _, name := range services {
		// systemd describes only a template's instances.
		loadable := strings.Replace(name, "@.service", "@muster.service", 1)
		unit := v.status(loadable)
		later := v.reach(loadable, func(s status) []string { return s.before }, func(status) bool { return true })
		if !unit.early && !vital(name) && !vital(unit.id) && !slices.ContainsFunc(later, vital) {
			can = append(can, name)
		}
	}
	return can, v.err
}
