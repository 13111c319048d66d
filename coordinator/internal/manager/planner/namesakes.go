package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/namesake"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// checkDestroy refuses a destroy that would pass over a cluster which this daemon does not hold, or mix one up with its own.
func (m *Planner) checkDestroy(p *proposal) error {
	orphans := p.request.Orphans
	switch {
	case orphans == nil && p.request.Destroy && p.current.Bundle == nil:
		return m.checkNothingToDestroy(p)
	case orphans == nil:
		return nil
	case !p.request.Destroy || orphans.Bundle == nil:
		return api.WithKind(client.ErrInvalid, errors.New("orphans needs destroy, and a bundle that says where to look"))
	case p.current.Live() || (p.inUse && p.current.Mark == ""):
		return fmt.Errorf("this daemon holds the cluster %s: leave out -f to destroy that, or start a daemon with another --state-dir",
			p.current.Spec().Name)
	case orphans.Mark != "" && p.restored:
		return state.ErrRestored
	case orphans.Mark != "":
		if err := namesake.CheckMark(orphans.Mark); err != nil {
			return api.WithKind(client.ErrInvalid, err)
		}
	}
	return specfile.Check(orphans.Bundle)
}

// checkNothingToDestroy looks for signs of a cluster that need no cluster file to be found.
func (m *Planner) checkNothingToDestroy(p *proposal) error {
	servers, err := m.LocalServers()
	if err != nil {
		return err
	}
	if others := namesake.Find(servers, m.State.CA.ClusterID); len(others) > 0 {
		return &namesake.Error{Spec: &cluster.Spec{Provider: cluster.Provider{Process: &cluster.Process{}}}, Clusters: others}
	}
	if p.restored {
		return errors.New("the backup is from before the first apply, so it does not say where to look: run muster destroy -f FILE")
	}
	return state.Read(m.State, (*state.View).CheckStoreKept)
}

// checkNamesakes looks at a surveyed proposal for a cluster that the stored spec does not have.
func (m *Planner) checkNamesakes(p *proposal) error {
	established := p.current.Live() && p.current.Spec().Provider.None == nil
	if established || (p.request.Bundle == nil && p.request.Orphans == nil) {
		return nil
	}
	var servers []provider.MarkedServer
	if census, can := p.view.Survey.(provider.Census); can {
		servers = census.MarkedServers()
	}
	others := namesake.Find(servers, m.Cloud.Mark(p.next))
	_, existing := p.view.Resources()
	switch {
	case p.next.Mark != "" && len(existing) > 0:
		return checkMarkFits(p, servers)
	case len(others) == 0:
	case len(existing) > 0 || (p.request.AllowNamesake && p.next.Live()):
		for _, other := range others {
			p.Notes = append(p.Notes, fmt.Sprintf("Another cluster has this name, and is left as it is (%s).", other))
		}
	case p.next.Mark != "":
		return fmt.Errorf("nothing carries the mark %s, but %w", p.next.Mark, &namesake.Error{Spec: p.next.Spec(), Clusters: others})
	default:
		return &namesake.Error{Spec: p.next.Spec(), Clusters: others}
	}
	if p.next.Live() && state.Read(m.State, (*state.View).CheckStoreKept) != nil {
		p.Notes = append(p.Notes, "The earlier store is lost. This plan founds a new cluster, which no earlier node can join.")
	}
	return nil
}

// checkMarkFits keeps a wrong mark from deleting a cluster of another name.
func checkMarkFits(p *proposal, named []provider.MarkedServer) error {
	hasServers := slices.ContainsFunc(p.view.Changes, func(c plan.Change) bool { return c.Kind == plan.Server && c.Destructive })
	fits := slices.ContainsFunc(named, func(s provider.MarkedServer) bool { return s.ClusterID == p.next.Mark })
	if hasServers && !fits {
		return fmt.Errorf("the servers with the mark %s belong to no cluster named %s: give that cluster's own file",
			p.next.Mark, p.next.Spec().Name)
	}
	return nil
}
