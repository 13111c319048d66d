package daemon

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/version"
)

// Backup implements handlers.Backend.
func (d *Daemon) Backup() ([]byte, error) {
	if err := d.checkStoreKept(); err != nil { // it would push a good backup out of the operator's rotation
		return nil, err
	}
	d.mu.Lock() // keeps the spec and the agents on offer as the snapshot has them
	defer d.mu.Unlock()
	state, _ := d.fleet.Desired()
	saveErr := errors.Join(d.fleet.Save(), d.fleet.Events.Save())
	snapshot, err := d.store.Snapshot()
	if err != nil {
		return nil, err
	} else if saveErr != nil { // a full disk is when a backup is needed most
		slog.Warn("the backup lacks the latest news from the nodes", "error", saveErr)
	}
	m := backup.Manifest{Muster: version.Version, Taken: time.Now().UTC(), ClusterID: d.fleet.CA.ClusterID, Revision: state.Revision}
	if state.Live() {
		m.Cluster = state.Spec().Name
	}
	var file bytes.Buffer
	err = backup.Write(&file, m, snapshot, d.providers.stateDir)
	return file.Bytes(), err
}

// recognise reads the cloud once for a state that comes from a backup. Each plan does so again.
func (d *Daemon) recognise(ctx context.Context) {
	backoff := retry.Backoff{First: 5 * time.Second, Max: 5 * time.Minute}
	for state, _ := d.fleet.Desired(); d.fleet.Held() && state.Bundle != nil; {
		slog.Warn("the state comes from a backup: nothing is changed until muster apply")
		looking, cancel := context.WithTimeout(ctx, surveyTimeout)
		cloud, target := d.target(state)
		view, err := apply.Look(looking, cloud, target)
		cancel()
		if err == nil {
			d.mu.Lock()
			if err = d.fleet.Recognise(view); d.fleet.Held() {
				d.fleet.Observe(view)
			}
			d.mu.Unlock()
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		slog.Error("no node is let in until the cloud can be read", "error", err)
		if backoff.Wait(ctx) != nil {
			return
		}
	}
}

// listLag is how long OpenStack's lists may take to show the last calls of the daemon that ran before this one.
const listLag = 15 * time.Second

// scout reads the cloud ahead of a plan for a state that comes from a backup. That state has no ids of what was made since,
// and what one list leaves out would be made a second time. So it takes two readings to miss a resource, and before
// a plan that changes servers the lists get the time to catch up.
func (d *Daemon) scout(ctx context.Context, state desired.State) error {
	cloud, target := d.target(state)
	view, err := apply.Look(ctx, cloud, target)
	if err != nil {
		return err
	}
	if err := d.fleet.Recognise(view); err != nil {
		return err
	}
	changesServers := slices.ContainsFunc(view.Changes, func(c plan.Change) bool { return c.Kind == plan.Server })
	wait := listLag - time.Since(d.started)
	if !changesServers || wait <= 0 || state.Spec().Provider.OpenStack == nil {
		return nil
	}
	return retry.Sleep(ctx, wait, nil)
}

// reviewHeld adds to a surveyed proposal what it means for a state that comes from a backup.
func (d *Daemon) reviewHeld(ctx context.Context, p *proposal) error {
	if err := d.fleet.Recognise(p.view); err != nil {
		return err
	}
	if p.state.Live() {
		d.fleet.AwaitUplinks(ctx)
	}
	review, err := d.fleet.Review(p.state)
	p.Changes, p.Notes, p.Undoes = append(p.Changes, plan.Describe(review.Changes...)...), append(p.Notes, review.Notes...), append(p.Undoes, review.Undoes...)
	return err
}
