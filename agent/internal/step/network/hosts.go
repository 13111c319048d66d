package network

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/hostsfile"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// hostsInterval is how soon a block that something else has removed is put back.
const hostsInterval = 5 * time.Second

// Hosts returns the step "hosts", which writes the block once.
// Its watch follows the changes, so a node stays ready while others come and go.
func Hosts() step.Step {
	var writing sync.Mutex // keeps a watch that is ending from undoing the next run
	write := func(ctx context.Context, in step.Input) (changed <-chan struct{}, err error) {
		writing.Lock()
		defer writing.Unlock()
		block, changed, err := in.Hosts.Block()
		err = cmp.Or(context.Cause(ctx), err)
		if err == nil {
			err = writeHosts(in.Host, block)
		}
		return changed, err
	}
	return step.Step{
		Name: "hosts",
		// The node's own names are in place before any later step runs for a change of them.
		Needs: func(in step.Input) any {
			if in.Directory == nil || in.Hosts == nil {
				return nil
			}
			return []any{in.Assignment.Hostnames(in.Identity.Node), in.Directory.Addresses}
		},
		Run: func(ctx context.Context, in step.Input, job step.Job) error {
			// A node that is up must not fall back because a newer one has no address.
			var memory struct {
				Written bool `json:"written"`
			}
			if err := job.Recall(&memory); err != nil {
				return err
			}
			for directory := in.Directory; !memory.Written && len(directory.Missing) > 0; directory = job.Directory() {
				job.Waiting("waiting for the cloud to give an address to %s", strings.Join(directory.Missing, ", "))
				if err := retry.Sleep(ctx, time.Minute, job.Wake()); err != nil {
					return err
				}
			}
			job.Working()
			if _, err := write(ctx, in); err != nil || memory.Written {
				return err
			}
			memory.Written = true
			return job.Remember(memory)
		},
		Watch: func(ctx context.Context, in step.Input, report func([]wire.UnitReport)) {
			report(nil)
			for failing := false; ctx.Err() == nil; {
				changed, err := write(ctx, in)
				if err != nil && !failing && ctx.Err() == nil {
					slog.Warn("cannot keep the hosts block", "error", err)
				}
				pause := hostsInterval
				failing = err != nil
				if !failing && in.Host.Kind() == wire.Process {
					pause = time.Hour // nothing else writes there
				}
				_ = retry.Sleep(ctx, pause, changed)
			}
		},
	}
}

func writeHosts(h host.Host, block string) error {
	fromTemplate := false
	_, err := host.EditShared(h, "/etc/hosts", func(old string) string {
		fromTemplate = strings.Contains(old, "manage_etc_hosts")
		return hostsfile.Splice(old, block)
	})
	if err != nil || !fromTemplate {
		return err
	}
	// cloud-init writes the file anew at each boot, before the agent runs and before the units that need the names.
	for _, template := range host.List(h, "/etc/cloud/templates", "hosts.*.tmpl") {
		if _, err := host.EditFile(h, template, func(old string) string { return hostsfile.Splice(old, block) }); err != nil {
			return err
		}
	}
	return nil
}
