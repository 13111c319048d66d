package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// planUpgrade makes a proposal want another agent.
func (d *Daemon) planUpgrade(p *proposal, request client.Upgrade) error {
	target, err := d.agents.Find(cmp.Or(request.To, d.agents.Installed().Agent().ID()))
	if err != nil {
		return err
	} else if err := d.agents.Check(target); err != nil {
		return fmt.Errorf("cannot hand out the agent %s: %w: start the daemon with that agent once, which mends it", target.Version, err)
	}
	to, current := target.Agent(), d.agents.Current().Agent()
	use := d.fleet.AgentUse(to)
	running, left := map[string][]string{}, len(use.Unheard)
	for _, n := range d.fleet.Status(d.life, 0).Nodes {
		if n.AgentVersion != "" && !slices.Contains(use.Unheard, n.Name) {
			running[n.AgentVersion], left = append(running[n.AgentVersion], n.Name), left+1
		}
	}
	for _, version := range slices.Sorted(maps.Keys(running)) {
		p.Notes = append(p.Notes, fmt.Sprintf("On agent %s now: %s.", version, strings.Join(text.Abridge(running[version], 8), ", ")))
	}
	if len(use.Unheard) > 0 {
		names := strings.Join(text.Abridge(use.Unheard, 8), ", ")
		p.Notes = append(p.Notes, fmt.Sprintf("Not heard since the restore, so on any agent: %s.", names))
	}
	left -= len(use.Nodes)
	from := cmp.Or(p.state.Agent, current)
	if from.ID() == to.ID() && (left == 0 || p.state.Agent != nil) {
		return nil
	}
	p.state = p.state.Upgraded(to, current)
	p.state.Revision++
	p.Changes = append(p.Changes, client.Change{Action: string(plan.Update), Kind: "agent", Name: to.Version,
		Reason: text.Count(left, "node") + " to try it, in batches; their units keep running",
		Fields: []client.FieldChange{{Name: "release", From: describeAgent(from), To: describeAgent(to)}}})
	return nil
}

func describeAgent(a *wire.Agent) string { return fmt.Sprintf("%s (%s)", a.Version, a.ID()) }

// checkOnOffer guards against an agent that was pruned while its plan waited for an answer.
func (d *Daemon) checkOnOffer(current, next desired.State) (err error) {
	if next.Agent != nil && next.Agent.ID() != current.Agent.ID() {
		_, err = d.agents.Find(next.Agent.ID())
	}
	return err
}

// Agents implements handlers.Backend.
func (d *Daemon) Agents() (all []api.Agent) {
	state, _ := d.fleet.Desired()
	current := d.agents.Current()
	for _, r := range d.agents.All() {
		a := r.Agent()
		all = append(all, api.Agent{Version: r.Version, ID: a.ID(), Architectures: r.Architectures(), Nodes: append([]string{}, d.fleet.AgentUse(a).Nodes...),
			Installed: r.Same(d.agents.Installed()), Wanted: a.ID() == cmp.Or(state.Agent, current.Agent()).ID(), ForNewServers: r.Same(current)})
	}
	return all
}

// tendAgents keeps the releases on offer in step with the fleet, until ctx ends.
func (d *Daemon) tendAgents(ctx context.Context) {
	backoff := retry.Backoff{First: 2 * time.Second, Max: 10 * time.Minute}
	for backoff.Wait(ctx) == nil {
		d.mu.Lock()
		err := d.offerProven()
		if err == nil {
			err = d.pruneAgents()
		}
		d.mu.Unlock()
		if err != nil {
			slog.Error("cannot update the agents on offer", "error", err)
		} else {
			backoff.Reset()
		}
	}
}

// offerProven gives new servers the wanted agent once it has worked on some node, because they have no other to return to.
// A new cluster gets the installed one. It changes nothing while servers are being made. The caller holds mu.
func (d *Daemon) offerProven() error {
	state, work := d.fleet.Desired()
	if !work.Pending && !state.Live() {
		return d.agents.Choose(d.agents.Installed())
	}
	if work.Pending || state.Agent == nil || state.Agent.ID() == d.agents.Current().Agent().ID() || !d.fleet.AgentUse(state.Agent).Proven {
		return nil
	}
	wanted, err := d.agents.Find(state.Agent.ID())
	if err != nil {
		return err
	}
	return d.agents.Choose(wanted)
}

func (d *Daemon) pruneAgents() error {
	if d.fleet.Held() { // the roster may lack nodes that need one
		return nil
	}
	pruned, err := d.agents.Prune(func(a *wire.Agent) bool { return d.fleet.AgentUse(a).Needed })
	for _, r := range pruned {
		d.fleet.Events.Add(client.Event{Kind: events.Daemon, Message: "nothing needs the agent " + describeAgent(r.Agent()) + ", so it is no longer on offer"})
	}
	return err
}
