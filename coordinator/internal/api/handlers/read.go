package handlers

import (
	"context"
	"encoding/json"
	"fmt"
	"github.com/muster/muster/coordinator/internal/dirlock"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const (
	// statusWait bounds a wait for news, as some reasons change with time alone.
	statusWait  = 2 * time.Second
	eventsWait  = 20 * time.Second
	logsTimeout = 45 * time.Second
)

func (d *Daemon) status(ctx context.Context, q api.StatusQuery) (client.Status, error) {
	_ = retry.Sleep(ctx, statusWait, d.State.Changed(q.Seen))
	now := state.Read(d.State, status.Of)
	if !callerOf(ctx).role.Covers(api.Operator) { // labels are metadata, which may be secret
		now.Roles, now.Labels = slices.Sorted(maps.Keys(now.Labels)), nil
	}
	return now, nil
}

// page is what clients probe to tell whether the daemon is frozen, so it must wait for nothing.
func (d *Daemon) page(ctx context.Context, _ api.None) (api.PageAddress, error) {
	if callerOf(ctx).way != bySocket { // its key would show more than a reader may see
		return api.PageAddress{}, nil
	}
	return api.PageAddress{URL: d.PageURL}, nil
}

func (d *Daemon) config(context.Context, api.None) ([]byte, error) {
	if stored := d.State.Desired(); stored.Live() {
		return stored.Spec().YAML()
	}
	return nil, state.ErrNoCluster
}

func (d *Daemon) events(ctx context.Context, q api.EventsQuery) ([]client.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, eventsWait)
	defer cancel()
	if !q.Wait {
		cancel()
	}
	for {
		found := d.State.Events.After(ctx, q.After)
		if len(found) > 0 {
			q.After = found[len(found)-1].Sequence
		}
		found = slices.DeleteFunc(found, func(e client.Event) bool { return q.Node != "" && e.Node != q.Node })
		if q.Last > 0 {
			found = found[max(0, len(found)-q.Last):]
		}
		if len(found) > 0 || ctx.Err() != nil {
			return found, nil
		}
	}
}

func (d *Daemon) logs(ctx context.Context, q api.LogsQuery) ([]string, error) {
	request := wire.LogsRequest{Unit: q.Unit, Lines: q.Lines}
	if err := request.Check(); err != nil {
		return nil, api.WithKind(client.ErrInvalid, err)
	}
	ctx, cancel := context.WithTimeout(ctx, logsTimeout)
	defer cancel()
	lines, err := d.State.Ask(ctx, q.Node, wire.Request{Logs: &request})
	return append([]string{}, lines...), err
}

func (d *Daemon) timeline(context.Context, api.None) ([]api.BringUp, error) {
	all, now := []api.BringUp{}, time.Now()
	for _, n := range state.Read(d.State, status.Snapshot) {
		all = append(all, why.Spans(&n, now))
	}
	return all, nil
}

func (d *Daemon) playbooks(ctx context.Context, q api.PlaybookQuery) (api.Runs, error) {
	runs, err := d.Profile.Playbooks(ctx, q)
	for _, run := range runs.Runs {
		if q.Begin && len(run.Installs) > 0 {
			err = d.audit(ctx, err, "", "began the %s playbook for %s", run.Playbook, api.ListInstalls(run.Installs))
		}
	}
	return runs, err
}

// lockPlaybooks holds the lock for a caller that cannot open the state directory, from its one answer until the caller leaves.
func (d *Daemon) lockPlaybooks(ctx context.Context, _ api.None, send func(context.Context, api.None) error) error {
	lock, err := dirlock.Playbooks(d.StateDir)
	if err != nil {
		return api.WithKind(client.ErrConflict, err)
	}
	defer lock.Close()
	ctx, cancel := context.WithTimeout(ctx, api.LockPlaybooks.Timeout)
	defer cancel()
	if send(ctx, api.None{}) == nil {
		<-ctx.Done()
	}
	return nil
}

func (d *Daemon) installed(ctx context.Context, hosts []api.Install) (api.None, error) {
	err := d.Profile.Installed(hosts)
	return api.None{}, d.audit(ctx, err, "", "installed %s", api.ListInstalls(hosts))
}

func (d *Daemon) inventory(ctx context.Context, q api.InventoryQuery) ([]byte, error) {
	built, err := d.Profile.Inventory(ctx, q)
	if err != nil {
		return nil, err
	} else if q.Host != "" {
		if variables, ok := built.Host(q.Host); ok {
			return variables, nil
		}
		return nil, api.WithKind(client.ErrNotFound, fmt.Errorf("the inventory has no host %q: muster nodes lists them", q.Host))
	}
	switch q.Format {
	case "list":
		return built.List(), nil
	case "json":
		return built.JSON(), nil
	case "yaml":
		return built.YAML(), nil
	case "ini":
		return built.INI()
	case "files":
		return json.Marshal(built.RoleFiles())
	case "known-hosts":
		return built.KnownHostsFile(), nil
	case "ssh-config":
		return built.SSHConfig(), nil
	}
	return nil, api.WithKind(client.ErrInvalid, fmt.Errorf("there is no inventory format %q: use json, yaml or ini, or through the API list, files, known-hosts or ssh-config", q.Format))
}
