package node

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/firewall"
	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/prepare"
	"github.com/muster/muster/agent/internal/role"
	"github.com/muster/muster/agent/internal/sshd"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/agent/internal/units"
)

// bringUp returns every step, in order.
func bringUp(h host.Host) []steps.Step {
	prepared := prepare.Steps()
	hosts, software, users := prepared[0], prepared[1:len(prepared)-1], prepared[len(prepared)-1]
	preNetwork := role.PreNetwork()
	// A change to one of these is a change to the node's configuration.
	configuring := slices.Concat([]steps.Step{role.UpgradeInit()}, software,
		[]steps.Step{role.TLS(), role.Hiera(), role.PreConfig(), users, ignition.Step()})
	all := slices.Concat([]steps.Step{firewall.EarlyStep(h), role.UserData(), preNetwork, role.Network(h), hosts}, configuring,
		[]steps.Step{sshd.KeysStep(), firewall.Step(), prepare.MountOrder(), units.Step()},
		[]steps.Step{role.ConfigCommand(append(configuring, preNetwork)), sshd.Step()})
	return prepare.WithGrowth(all)
}

// tidy deals with what a killed agent left half done. The agent runs on regardless, so that it can be heard.
func (n *node) tidy(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := role.UndoInterrupted(ctx, n.host, n.dir); err != nil {
		slog.Error("cannot undo the interrupted network step", "error", err)
	}
	if err := hook.Sweep(n.host); err != nil {
		slog.Warn("cannot remove old hook scripts", "error", err)
	}
}
