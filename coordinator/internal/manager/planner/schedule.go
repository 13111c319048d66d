package planner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/pkg/client"
)

// schedule works out which of a proposal's changes wait for their node's turn.
func (m *Planner) schedule(_ context.Context, p *proposal) error {
	if p.next.Destroy {
		return nil
	}
	var subjects map[string]rollout.Subject
	var leaving []string
	var deletions map[string]bool
	m.State.View(func(v *state.View) {
		subjects = subjectsOf(v, p.next)
		leaving = slices.Collect(maps.Values(awaitingRemoval(v)))
		deletions = plan.SetOf(v.Work.Deletions)
	})
	if err := desired.CheckHooksStay(p.current, p.next, leaving); err != nil {
		return err
	}
	named := plan.SetOf(slices.Concat(p.request.Replace, p.request.Remove))
	schedule, err := rollout.Plan(p.view.Changes, subjects, func(node string) rollout.Waivers {
		return waiversFor(p.request, subjects[node], named[node])
	})
	p.orders = schedule.Orders
	p.Notes = slices.Concat(p.Notes, schedule.Notes, reprieves(subjects, p.view.Changes))
	if err != nil || p.request.Bundle != nil {
		return api.WithKind(client.ErrConsentNeeded, err) // the operator can waive what a schedule is refused for
	}
	return nameLosses(p, deletions)
}

// subjectsOf returns the nodes that exist, and those that a spec would add, with that spec's roles.
func subjectsOf(v *state.View, next desired.State) map[string]rollout.Subject {
	subjects := map[string]rollout.Subject{}
	for _, n := range v.Roster.Nodes() {
		seen := status.ForRollout(v, n, next)
		seen.Pooled = len(next.Spec().BalancersOf(n.RoleName)) > 0
		subjects[n.Name] = rollout.Subject{
			Node:           seen,
			Generation:     n.Generation,
			WasReady:       n.MayHaveServed(),
			NeverSeenReady: n.Connected && n.Reported() && n.Ready.IsZero(),
			Leaving:        true,
		}
	}
	vanished := v.VanishedMembers()
	for _, node := range next.Nodes() {
		subject, exists := subjects[node.Name]
		if !exists {
			subject.Name = node.Name
			subject.Generation = v.Roster.LastGeneration(node.Name)
			subject.Enrolled = vanished[node.Name]
		}
		subject.Role = node.Role
		subject.Quorum = node.Role.Traits().Quorum
		subject.QuorumName = node.Role.Traits().QuorumName(node.Role.Name)
		subject.Leaving = false
		subjects[node.Name] = subject
	}
	return subjects
}

// waiversFor returns what the operator has said to do without for a node, now or with the order that it has already.
func waiversFor(request client.PlanRequest, n rollout.Subject, named bool) rollout.Waivers {
	earlier := cmp.Or(n.Order, &rollout.Order{})
	scaled := request.Scale != nil && n.Role != nil && strings.EqualFold(n.Role.Name, request.Scale.Role) && earlier.Action != rollout.Replace
	if n.Order != nil && request.Bundle == nil && !named && !scaled {
		return earlier.Waivers // a command waives nothing for the nodes of another
	}
	return rollout.Waivers{
		SkipDrain:      request.SkipDrain || earlier.SkipDrain,
		SkipMembership: request.SkipMembership || earlier.SkipMembership,
	}
}

// reprieves has a note for each node whose order the plan calls off.
func reprieves(subjects map[string]rollout.Subject, changes []plan.Change) (notes []string) {
	changed := map[string]bool{}
	for _, c := range changes {
		changed[c.Node] = changed[c.Node] || c.Kind == plan.Server
	}
	for name, n := range subjects {
		if n.Order != nil && n.Order.ServerID != "" && n.Order.Action != rollout.ResizeServer && n.HasServer && !changed[name] {
			notes = append(notes, name+" was waiting to lose its server, and now keeps it. Its drain hook may have run.")
		}
	}
	slices.Sort(notes)
	return notes
}

// nameLosses lists the losses that scale, remove or replace stands for by itself: the servers that it names, and the deletions
// that were approved before. A volume or an address is never among the former. It refuses the loss of any other node's resource,
// so that the command's --yes does not cover that.
func nameLosses(p *proposal, approved map[string]bool) error {
	replaced, leaving := plan.SetOf(p.request.Replace), map[string]bool{}
	for _, node := range p.current.Nodes() {
		leaving[node.Name] = true
	}
	for _, node := range p.next.Nodes() {
		delete(leaving, node.Name)
	}
	for _, c := range p.view.Changes {
		switch {
		case !c.Destructive:
		case approved[plan.Loss(c.ID, c.Means)], c.Kind == plan.Server && (leaving[c.Node] || replaced[c.Node]):
			p.Named = append(p.Named, c.ID)
		case !leaving[c.Node]:
			return fmt.Errorf("this would also %s %s (%s): review that with muster apply first", c.Verb(), c.Key, c.Reason)
		}
	}
	return nil
}
