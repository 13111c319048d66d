package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// freshFor is how long a plan's own survey can stand in for a new one.
const freshFor = 10 * time.Second

// Approve implements handlers.Backend.
func (d *Daemon) Approve(id string, approval client.Approval, user string) (api.Approved, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := slices.IndexFunc(d.proposals, func(p *proposal) bool { return p.ID == id })
	if at < 0 || d.life.Err() != nil {
		return api.Approved{}, api.WithKind(client.ErrConflict, errors.New("the daemon no longer holds that plan: run the command again"))
	}
	p := d.proposals[at]
	current, work := d.fleet.Desired()
	if p.Revision != current.Revision {
		return api.Approved{}, api.WithKind(client.ErrConflict, fmt.Errorf("the plan was made against revision %d, and the spec is now at %d: run the command again", p.Revision, current.Revision))
	}
	doomed, err := allowedLosses(p.Plan, approval)
	if err != nil {
		return api.Approved{}, err
	}
	p = p.withOnly(doomed)
	agreed := plan.SetOf(work.Deletions)
	covered := !slices.ContainsFunc(doomed, func(id string) bool { return !agreed[id] })
	// A replacement leaves the revision as it is, and a plan that knows nothing of it would call it off.
	if seen := plan.SetOf(slices.Concat(p.doomed, doomed)); !p.state.Destroy && slices.ContainsFunc(work.Deletions, func(id string) bool { return id != "" && !seen[id] }) {
		return api.Approved{}, api.WithKind(client.ErrConflict, errors.New("a replacement was approved after this plan was made: run the command again"))
	}
	if len(p.Undoes) > 0 && !approval.UndoEdits {
		return api.Approved{}, api.WithKind(client.ErrConsentNeeded, errors.New("the plan undoes what a command changed in the stored spec, and that was not allowed"))
	}
	if err := d.checkOnOffer(current, p.state); err != nil {
		return api.Approved{}, err
	}
	d.proposals = slices.Delete(d.proposals, at, at+1)
	approved := api.Approved{Revision: p.state.Revision}
	if work.Pending && p.state.Revision == current.Revision && covered && maps.Equal(p.orders, work.Orders) && d.fleet.Status(d.life, 0).Work.Failed == 0 {
		return approved, nil // the run under way is this plan's, and has given up on nothing
	}

	if p.state.Live() {
		if err := d.gate.Listen(p.state.Spec()); err != nil {
			return api.Approved{}, err
		}
	}
	if !current.Live() { // a new cluster starts on the installed agent
		if err := d.agents.Choose(d.agents.Installed()); err != nil {
			return api.Approved{}, err
		}
	}
	if d.stopRun != nil {
		d.stopRun()
	}
	err = d.fleet.Approve(p.state, doomed, p.orders)
	if err == nil {
		event := client.Event{Kind: events.Command, User: user, Message: fmt.Sprintf("approved revision %d: %s", p.state.Revision, p.Summary())}
		if user == "" {
			event = client.Event{Kind: events.Daemon, Message: "repair will " + p.Summary()}
		}
		d.fleet.Events.Add(event)
		_ = d.fleet.Events.Save() // the approval stands; the log tries again, and reports failures
	}
	if _, work = d.fleet.Desired(); err == nil && p.epoch == d.epoch && time.Since(p.made) < freshFor {
		d.startRun(&p.view)
	} else if work.Pending {
		d.startRun(nil) // the new plan, or the earlier one if the new could not be stored
	}
	return approved, err
}

// startRun carries out the stored plan. The caller holds mu, or is alone.
func (d *Daemon) startRun(first *apply.View) {
	ctx, cancel := context.WithCancel(d.life)
	done := make(chan struct{})
	d.epoch++
	d.stopRun = func() {
		cancel()
		<-done
	}

	state, work := d.fleet.Desired()
	job := apply.Job{Deletions: work.Deletions, First: first, Waits: d.fleet.Waits, Journal: fleet.Journal{
		Fleet:    d.fleet,
		Agent:    d.agents.Current().Agent().ID(),
		Stopping: func() bool { return ctx.Err() != nil },
		Make: func(id wire.Identity, role *cluster.Role) (provider.Boot, error) {
			return d.boot(state.Bundle, id, role)
		},
	}}
	job.Provider, job.Cluster = d.target(state)
	d.tasks.Go(func() {
		defer close(done)
		defer cancel()
		failure := apply.Converge(ctx, job)
		if ctx.Err() != nil {
			return
		}
		if failure != nil {
			slog.Error("the plan failed", "revision", state.Revision, "error", failure)
		}
		if err := d.fleet.Conclude(failure); err != nil {
			slog.Error("cannot record the plan's end", "error", err)
		}
	})
}
