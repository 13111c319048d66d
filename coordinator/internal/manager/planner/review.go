package planner

import (
	"context"
	"net/netip"
	"slices"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/review"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// review completes the plan as the operator sees it.
func (m *Planner) review(_ context.Context, p *proposal) error {
	current, next, isFile := p.current, p.next, p.request.Bundle != nil
	if next.Live() && p.request.Upgrade == nil {
		if err := m.Upgrader.Review(next, p.templates, p.view.Changes, &p.Plan); err != nil {
			return err
		}
	}
	if isFile && current.Live() && !p.request.Undo {
		// Later commands may have overtaken a backup's edits. A file that has just the servers that exist undoes none.
		if p.restored && !slices.ContainsFunc(p.view.Changes, func(c plan.Change) bool { return c.Kind == plan.Server }) {
			current.Edited = nil
		}
		p.Undoes = append(p.Undoes, current.Undone(next.Spec())...)
	}
	if current.Live() && next.Live() {
		p.Problems = review.Problems(state.Read(m.State, status.Of), p.view.Server)
		if p.restored {
			const message = "repair and rollouts are off until an apply accepts the restored state"
			p.Problems = append(p.Problems, client.Problem{ID: "restored", Message: message})
		}
	}

	differences := desired.Differences(current, next)
	readdresses := len(p.templates.Reads) > 0 && len(p.view.Changes) > 0
	if readdresses || (len(differences) > 0 && (isFile || p.request.RotateSecret != "" || len(p.templates.Reads) > 0)) {
		expected, err := m.expectedTemplates(p)
		if err != nil {
			return err
		}
		p.Impacts = desired.Impacts(current, next, expected, m.keepingServers(p.view.Changes))
		p.Notes = append(p.Notes, state.Read(m.State, func(v *state.View) []string { return noteStopped(v, p.Impacts) })...)
	}
	if len(differences) > 0 || current.Destroy != next.Destroy || current.Mark != next.Mark || current.ClosedByDefault != next.ClosedByDefault {
		p.next.Revision++
	}
	p.next.Previous = previousUnder(p, len(differences) > 0)
	p.Cluster = next.Spec().Name
	p.Changes = append(p.Changes, plan.Describe(slices.Concat(differences, plan.WithoutSecrets(p.view.Changes))...)...)
	return nil
}

// noteStopped names the nodes that an apply will not wait for.
func noteStopped(v *state.View, impacts []client.Impact) (notes []string) {
	for _, impact := range impacts {
		stopped := slices.DeleteFunc(slices.Clone(impact.Nodes), func(name string) bool {
			n := v.Roster.Node(name)
			return n == nil || !n.Off
		})
		if len(stopped) > 0 {
			notes = append(notes, "Stopped, and so changed only once started: "+text.List(stopped, 8)+".")
		}
	}
	return notes
}

// expectedTemplates returns the templates that the roles will have once the cloud has given each node its addresses.
func (m *Planner) expectedTemplates(p *proposal) (*desired.Templates, error) {
	if len(p.templates.Reads) == 0 {
		return p.templates, nil
	}
	losesPort := map[string]bool{}
	for _, c := range p.view.Changes {
		losesPort[c.Node] = losesPort[c.Node] || (c.Kind == plan.Port && c.Action == plan.Replace)
	}
	reported := map[string]map[string]netip.Addr{}
	m.State.View(func(v *state.View) {
		for _, n := range v.Roster.Nodes() {
			if n.Adopted {
				reported[n.Name] = n.Server.Addresses
			}
		}
	})
	return desired.Compile(p.next.Expecting(func(node cluster.Node) map[string]netip.Addr {
		if node.Adopted() || losesPort[node.Name] {
			return reported[node.Name]
		}
		return p.view.Server(node.Name).Addresses
	}), p.templates)
}

// keepingServers returns what each node that keeps its server runs on, where that is known.
func (m *Planner) keepingServers(changes []plan.Change) map[string]desired.Running {
	running := map[string]desired.Running{}
	m.State.View(func(v *state.View) {
		for _, n := range v.Roster.Nodes() {
			if n.Wanted() && n.PublicKey != nil && !n.SettingsUnknown() {
				running[n.Name] = desired.Running{Template: n.Template, InService: n.InService(), Particulars: n.Particulars()}
			}
		}
	})
	for _, c := range changes {
		if c.Kind == plan.Server && c.Action != plan.Update && !c.Duplicate {
			delete(running, c.Name) // a new server starts on the new settings
		}
	}
	return running
}
