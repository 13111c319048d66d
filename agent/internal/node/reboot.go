package node

import (
	"context"
	"log/slog"
	"time"

	"github.com/muster/muster/agent/internal/reboot"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// announceTimeout is the most that announceReboot holds up a shutdown.
const announceTimeout = 5 * time.Second

// announceReboot tells the coordinator if the agent is stopping because the machine reboots, so that its silence is no failure.
// It returns once the coordinator has hung up in answer.
func (n *node) announceReboot(ctx context.Context) {
	if n.host.Kind() == wire.Process {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	rebooting, err := units.Rebooting(ctx, n.host)
	if err != nil {
		slog.Warn("cannot tell whether the machine is rebooting", "error", err)
	}
	if !rebooting {
		return
	}
	slog.Info("the machine is rebooting")
	n.locked(func() { n.rebooting = true })
	n.send.Ring()
	_ = retry.Sleep(ctx, announceTimeout, n.rebootAnnounced) // the shutdown goes on either way
}

// answerReboot asks systemd only once, as that stops answering while the machine shuts down.
func (n *node) answerReboot(ctx context.Context, request wire.RebootRequest) ([]string, error) {
	if request.Boot == n.boot && n.rebootBegun.Load() {
		return []string{wire.RebootBegun}, nil
	}
	answer, err := reboot.Answer(ctx, n.host, request)
	if answer == wire.RebootBegun && request.Boot == n.boot {
		n.rebootBegun.Store(true)
	}
	return []string{answer}, err
}
