package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/userdata"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const (
	surveyTimeout = 10 * time.Minute
	keptProposals = 8
)

// proposal is a plan that has been shown, and can be approved.
type proposal struct {
	client.Plan
	// state has the revision that it gets if approved.
	state  desired.State
	view   apply.View
	orders map[string]rollout.Order
	// doomed is what the operator had agreed to lose when the plan was made.
	doomed []string
	made   time.Time
	// epoch is the daemon's when the survey began, or -1 if a run was changing the cloud.
	epoch int
}

// Plan implements handlers.Backend.
func (d *Daemon) Plan(ctx context.Context, request client.PlanRequest) (client.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	d.mu.Lock()
	current, work := d.fleet.Desired()
	p := &proposal{Plan: client.Plan{ID: rand.Text(), Revision: current.Revision, Changes: []client.Change{}}, epoch: d.epoch, made: time.Now(), doomed: work.Deletions}
	err := d.offerProven() // a plan right after an upgrade must not go by the earlier agent
	d.mu.Unlock()
	if err != nil {
		return client.Plan{}, err
	}
	if work.Pending {
		p.epoch = -1
	}
	inUse := current.Bundle != nil && (work.Pending || len(d.fleet.Known()) > 0 || (current.Live() && current.Spec().HasAdopted()))

	if d.fleet.Held() && request.Bundle == nil && !request.Destroy {
		return client.Plan{}, fleet.ErrHeld
	}
	if err := errors.Join(api.WithKind(client.ErrStore, d.store.Check()), d.checkDestroy(current, request, inUse)); err != nil {
		return client.Plan{}, err
	}
	if p.state, err = asked(current, request, d.fleet.Servers().Leaving); err != nil {
		return client.Plan{}, err
	} else if p.state.Bundle == nil {
		return client.Plan{Changes: p.Changes}, nil // there never was a cluster to destroy
	} else if p.state.Live() {
		err = d.checkSpec(current, p.state, inUse)
	}
	if err == nil && request.Upgrade != nil {
		err = d.planUpgrade(p, *request.Upgrade)
	}
	if err == nil && p.state.Live() && d.fleet.Held() {
		err = d.scout(ctx, p.state)
	}
	if err == nil {
		err = d.survey(ctx, p, request)
	}
	if err == nil && d.fleet.Held() {
		err = d.reviewHeld(ctx, p)
	}
	if err == nil {
		err = d.schedule(p, current, request)
	}
	if err == nil && p.state.Live() {
		err = d.reviewAgents(p, request.Upgrade != nil)
	}
	if err != nil {
		return client.Plan{}, err
	}
	if request.Bundle != nil && current.Live() {
		// Later commands may have overtaken a backup's edits. A file that has just the servers that exist undoes none.
		if d.fleet.Held() && !slices.ContainsFunc(p.view.Changes, func(c plan.Change) bool { return c.Kind == plan.Server }) {
			current.Edited = nil
		}
		p.Undoes = append(p.Undoes, current.Undone(p.state.Spec())...)
	}

	differences := desired.Differences(current, p.state)
	if p.state.Live() {
		if err := d.reviewFleet(ctx, p, current, request.Bundle != nil && len(differences) > 0); err != nil {
			return client.Plan{}, err
		}
	}
	closesPorts := current.ClosedByDefault != p.state.ClosedByDefault
	if len(differences) > 0 || current.Destroy != p.state.Destroy || current.Mark != p.state.Mark || closesPorts {
		p.state.Revision++
	}
	p.Cluster = p.state.Spec().Name
	p.Changes = slices.Concat(p.Changes, plan.Describe(differences...), plan.Describe(plan.WithoutSecrets(p.view.Changes)...))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.proposals = append(slices.Delete(d.proposals, 0, max(0, len(d.proposals)+1-keptProposals)), p)
	return p.Plan, nil
}

// checkSpec makes the refusals that need nothing from the cloud.
func (d *Daemon) checkSpec(current, next desired.State, inUse bool) error {
	if err := d.fleet.CheckOrigins(next); err != nil {
		return err
	}
	if inUse {
		if err := desired.CheckSuccession(current, next); err != nil {
			return err
		}
	}
	spec := next.Spec()
	checked := map[*cluster.Role]bool{}
	for _, node := range slices.Backward(next.Nodes()) {
		if !checked[node.Role] && !node.Adopted() {
			checked[node.Role] = true
			boot, err := d.boot(next.Bundle, wire.Identity{Node: node.Name, Generation: 1}, node.Role)
			if err == nil {
				err = userdata.CheckRoom(boot.UserData)
			}
			if err != nil {
				return fmt.Errorf("role %s: %w", node.Role.Name, err)
			}
		}
	}
	return d.gate.Check(spec)
}

// survey fills in the proposal's view, and makes the refusals that depend on it.
func (d *Daemon) survey(ctx context.Context, p *proposal, request client.PlanRequest) (err error) {
	cloud, target := d.target(p.state)
	target.Replacing, target.Deletions = d.condemned(request), p.doomed
	if request.Bundle != nil { // a command makes only the change that it names
		target.Stranded, target.OfferOptional = d.fleet.Stranded(p.state.Spec()), true
	}
	if p.view, err = apply.Look(ctx, cloud, target); err != nil {
		return err
	}
	if err := d.checkNamesakes(p, request); err != nil {
		return err
	}
	p.state.Place, p.state.UnmarkedRules = p.view.Place(), provider.UnmarkedRules(p.view.Survey)
	p.Notes = append(p.Notes, p.view.Notes(p.view.Changes)...)
	if _, err := plan.Tasks(p.view.Changes); err != nil || p.state.Destroy {
		return err
	}
	if err := p.state.CheckSources(p.view.Changes); err != nil {
		return err
	}
	return p.view.Check(ctx, p.view.Changes)
}
