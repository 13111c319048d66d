package daemon

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// asked returns the state that a request asks for, at the current revision. leaving has the nodes that wait to be removed.
func asked(current desired.State, request client.PlanRequest, leaving map[string]string) (next desired.State, err error) {
	given := []bool{request.Bundle != nil, request.Destroy, request.Scale != nil, request.Upgrade != nil, len(request.Remove) > 0, len(request.Replace) > 0, request.Adopt != nil}
	switch {
	case len(slices.DeleteFunc(given, func(set bool) bool { return !set })) != 1:
		return next, errors.New("a plan needs one of bundle, destroy, scale, upgrade, remove, replace and adopt")
	case request.Orphans != nil:
		return desired.State{Revision: current.Revision, Bundle: request.Orphans.Bundle, Destroy: true, Mark: request.Orphans.Mark}, nil
	case request.Destroy:
		return current.Destroyed(), nil
	case request.Bundle != nil:
		if err := specfile.Check(request.Bundle); err != nil {
			return next, err
		}
		next = current.With(request.Bundle)
		next.ClosedByDefault = next.Spec().Provider.OpenStack != nil
		return next, nil
	case !current.Live():
		return next, fleet.ErrNoCluster
	case request.Upgrade != nil:
		return current, nil
	case request.Scale != nil:
		next, err = current.Scaled(request.Scale.Role, request.Scale.Count)
	case len(request.Remove) > 0:
		next, err = current.Without(slices.DeleteFunc(slices.Clone(request.Remove), func(name string) bool { return leaving[name] != "" }))
	case request.Adopt != nil:
		next, err = current.Adopting(request.Adopt.Role, request.Adopt.Node)
	default:
		nodes, err := desired.Pick(current.Nodes(), request.Replace)
		if at := slices.IndexFunc(nodes, cluster.Node.Adopted); at >= 0 {
			err = fmt.Errorf("%s is an adopted server, which muster never deletes, rebuilds or reboots: muster remove forgets it", nodes[at].Name)
		}
		return current, err
	}
	if err == nil {
		err = specfile.Check(next.Bundle)
	}
	return next, err
}

// condemned returns the servers that a plan replaces although nothing about them differs, by node.
// A command keeps the replacements that are waiting; a file drops those that have not begun.
func (d *Daemon) condemned(request client.PlanRequest) map[string]string {
	servers := d.fleet.Servers()
	if request.Bundle != nil {
		return servers.Committed
	}
	known := d.fleet.Known()
	for _, name := range request.Replace {
		servers.Ordered[name] = known[plan.Key{Kind: plan.Server, Name: name}]
	}
	return servers.Ordered
}

// schedule works out which of a proposal's changes wait for their node's turn.
func (d *Daemon) schedule(p *proposal, current desired.State, request client.PlanRequest) error {
	if p.state.Destroy {
		return nil
	}
	servers := d.fleet.Servers()
	if err := desired.CheckHooksStay(current, p.state, slices.Collect(maps.Values(servers.Leaving))); err != nil {
		return err
	}
	_, work := d.fleet.Desired()
	changed := map[string]bool{}
	for _, c := range p.view.Changes {
		changed[c.Node] = changed[c.Node] || c.Kind == plan.Server
	}
	subjects, named := d.fleet.Subjects(p.state), plan.SetOf(slices.Concat(request.Replace, request.Remove))
	waivers := func(node string) rollout.Waivers {
		earlier, waits := servers.Orders[node]
		role := subjects[node].Role
		scaled := request.Scale != nil && role != nil && strings.EqualFold(role.Name, request.Scale.Role) && earlier.Action != rollout.Replace
		if waits && request.Bundle == nil && !named[node] && !scaled {
			return earlier.Waivers // a command waives nothing for the nodes of another
		}
		// The operator need not say it twice.
		return rollout.Waivers{SkipDrain: request.SkipDrain || earlier.SkipDrain, SkipMembership: request.SkipMembership || earlier.SkipMembership}
	}
	s, err := rollout.Plan(p.view.Changes, subjects, waivers)
	p.orders, p.Notes = s.Orders, append(p.Notes, s.Notes...)
	for _, node := range slices.Sorted(maps.Keys(servers.Orders)) {
		if !changed[node] && servers.Orders[node].ServerID != "" && subjects[node].HasServer {
			p.Notes = append(p.Notes, fmt.Sprintf("%s was waiting to lose its server, and now keeps it. Its drain hook may have run.", node))
		}
	}
	if err != nil || request.Bundle != nil {
		return err
	}
	p.Named = namedLosses(p.view.Changes, work.Deletions)
	return checkOnlyAsked(p, current, plan.SetOf(request.Replace), plan.SetOf(work.Deletions))
}

// checkOnlyAsked keeps the --yes of scale, remove or replace from covering a loss that the command did not name.
func checkOnlyAsked(p *proposal, current desired.State, replaced, doomed map[string]bool) error {
	leaving := map[string]bool{}
	for _, node := range current.Nodes() {
		leaving[node.Name] = true
	}
	for _, node := range p.state.Nodes() {
		delete(leaving, node.Name)
	}
	for _, c := range p.view.Changes {
		if c.Destructive && !leaving[c.Node] && (c.Kind != plan.Server || !replaced[c.Node]) && !doomed[c.ID] {
			return fmt.Errorf("this would also %s %s (%s): review that with muster apply first", c.Action, c.Key, c.Reason)
		}
	}
	return nil
}
