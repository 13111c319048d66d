package firewall

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// changing is held for each change of the firewall, as two steps and their watches make them.
var changing sync.Mutex

// followTimeout allows for a set of 10,000 addresses in firewalld, on a busy node.
const followTimeout = 5 * time.Minute

// follow keeps the sets up to date as nodes come and go. It is a step's watch, so the node stays ready meanwhile.
func follow(ctx context.Context, in step.Input, report func([]wire.UnitReport)) {
	report(nil)
	sets := setsOf(grantsOf(in.Assignment.Openings, in.Assignment.Networks))
	if len(sets) == 0 || in.Host.Kind() == wire.Process {
		<-ctx.Done()
		return
	}
	backoff := retry.Backoff{First: time.Second, Max: time.Minute}
	for failing := false; ctx.Err() == nil; {
		changed := in.Hosts.Changed()
		err := refill(ctx, in, sets)
		if err != nil && !failing && ctx.Err() == nil {
			slog.Warn("cannot give the firewall the roles' newest addresses", "error", err)
		}
		failing = err != nil
		if failing {
			_ = backoff.Wait(ctx)
			continue
		}
		backoff.Reset()
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// refill changes only the sets that a step has made, and only if their members have changed.
func refill(ctx context.Context, in step.Input, sets []set) error {
	changing.Lock()
	defer changing.Unlock()
	// A watch that is ending must not undo the next run.
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, followTimeout)
	defer cancel()
	hosts := in.Hosts.Table()
	return errors.Join(refillTable(ctx, in.Host, sets, hosts), refillFirewalld(ctx, in.Host, sets, hosts))
}
