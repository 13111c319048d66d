package prepare

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/hostsfile"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// hostsInterval is how soon a block that something else has removed is put back.
const hostsInterval = 5 * time.Second

func hostsStep() steps.Step {
	var writing sync.Mutex // keeps a watch that is ending from undoing the next run
	write := func(ctx context.Context, h host.Host, entries []wire.HostsEntry) error {
		writing.Lock()
		defer writing.Unlock()
		if err := context.Cause(ctx); err != nil {
			return err
		}
		return writeHosts(h, entries)
	}
	return steps.Step{
		Name: "hosts",
		Needs: func(in steps.Input) any {
			if in.Directory == nil || len(in.Directory.Hosts)+len(in.Directory.Missing) == 0 {
				return nil
			}
			return wire.Directory{Hosts: in.Directory.Hosts, Missing: in.Directory.Missing}
		},
		Run: func(ctx context.Context, in steps.Input, job steps.Job) error {
			// A node that is up must not fall back because a newer one has no address.
			var memory struct {
				Written bool `json:"written"`
			}
			if err := job.Recall(&memory); err != nil {
				return err
			}
			directory := in.Directory
			for ; !memory.Written && len(directory.Missing) > 0; directory = job.Directory() {
				job.Waiting("waiting for the cloud to give an address to %s", strings.Join(directory.Missing, ", "))
				if err := retry.Sleep(ctx, time.Minute, job.Wake()); err != nil {
					return err
				}
			}
			job.Working()
			if err := write(ctx, in.Host, directory.Hosts); err != nil || memory.Written {
				return err
			}
			memory.Written = true
			return job.Remember(memory)
		},
		Watch: func(ctx context.Context, in steps.Input, report func([]wire.UnitReport)) {
			report(nil)
			if in.Host.Kind() == wire.Process {
				<-ctx.Done()
				return
			}
			for failing := false; ctx.Err() == nil; _ = retry.Sleep(ctx, hostsInterval, nil) {
				err := write(ctx, in.Host, in.Directory.Hosts)
				if err != nil && !failing && ctx.Err() == nil {
					slog.Warn("cannot restore the hosts block", "error", err)
				}
				failing = err != nil
			}
		},
	}
}

func writeHosts(h host.Host, entries []wire.HostsEntry) error {
	block, err := hostsfile.Block(entries)
	if err != nil {
		return err
	}
	fromTemplate := false
	_, err = host.EditFile(h, "/etc/hosts", func(old string) string {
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
