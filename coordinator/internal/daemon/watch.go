package daemon

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	pollInterval = 45 * time.Second
	// consolesPerPoll keeps the calls per poll from growing with the node count.
	consolesPerPoll = 5
	consoleTimeout  = 30 * time.Second
	// whySurveyTimeout and consoleTimeout together stay within the minute that muster why waits.
	whySurveyTimeout = 20 * time.Second
)

// watchCloud asks the cloud about nodes that are not up, so that their reasons stay true. It changes nothing there.
func (d *Daemon) watchCloud(ctx context.Context) {
	backoff := retry.Backoff{First: pollInterval, Max: 30 * time.Minute}
	for backoff.Wait(ctx) == nil {
		if err := d.poll(ctx); err == nil {
			backoff.Reset()
		} else if ctx.Err() == nil {
			slog.Warn("cannot read the cloud", "error", err)
		}
	}
}

func (d *Daemon) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	state, _ := d.fleet.Desired()
	notUp := func(n client.Node) bool {
		return !n.Adopted && n.Phase != client.Ready && n.Phase != client.Configuring
	}
	if !state.Live() || !slices.ContainsFunc(d.fleet.Status(ctx, 0).Nodes, notUp) {
		return nil
	}

	if err := d.observeCloud(ctx); err != nil {
		return err
	}
	overdue := d.fleet.Overdue()
	for _, i := range rand.Perm(len(overdue))[:min(len(overdue), consolesPerPoll)] {
		if console := d.console(ctx, &overdue[i]); console.Err == nil {
			finding, _ := why.ReadConsole(console.Log)
			d.fleet.Explain(overdue[i].Identity(), finding.Message)
		}
	}
	return nil
}

// observeCloud brings the nodes' servers up to date, unless a run is doing so.
func (d *Daemon) observeCloud(ctx context.Context) error {
	d.mu.Lock()
	state, work := d.fleet.Desired()
	epoch := d.epoch
	d.mu.Unlock()
	if !state.Live() || work.Pending {
		return nil
	}
	cloud, target := d.target(state)
	survey, err := apply.Look(ctx, cloud, target)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if epoch == d.epoch {
		d.fleet.Observe(survey)
	}
	return nil
}

func (d *Daemon) console(ctx context.Context, n *roster.Node) *why.Console {
	ctx, cancel := context.WithTimeout(ctx, consoleTimeout)
	defer cancel()
	state, _ := d.fleet.Desired()
	log, err := d.providers.get(state.Spec().Provider).Console(ctx, n.Server.ServerID)
	return &why.Console{Log: log, Err: err}
}

// Why implements handlers.Backend.
func (d *Daemon) Why(ctx context.Context, name string) (api.Story, error) {
	n, status, err := d.fleet.Node(name)
	if err != nil {
		return api.Story{}, err
	}
	var stale error
	if n.Wanted() && !n.Adopted && !n.Connected {
		// Its server may have stopped, or started again, since the last poll.
		looking, cancel := context.WithTimeout(ctx, whySurveyTimeout)
		stale = d.observeCloud(looking)
		cancel()
		n, status, err = d.fleet.Node(name)
		if err != nil {
			return api.Story{}, err
		}
	}
	var console *why.Console
	if why.NeedsConsole(&n) {
		console = d.console(ctx, &n)
	}
	story := why.Tell(&n, status, console)
	if stale != nil {
		story.Evidence = append(story.Evidence, "cannot read the cloud, so its server may have changed: "+text.Line(stale.Error(), 400))
	}
	return story, nil
}

// Fleet implements handlers.Backend.
func (d *Daemon) Fleet() *fleet.Fleet { return d.fleet }
