package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/namesake"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/process"
	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// checkDestroy refuses a destroy that would pass over a cluster which this daemon does not hold, or mix one up with its own.
func (d *Daemon) checkDestroy(current desired.State, request client.PlanRequest, inUse bool) error {
	orphans := request.Orphans
	switch {
	case orphans == nil && request.Destroy && current.Bundle == nil:
		return d.checkNothingToDestroy()
	case orphans == nil:
		return nil
	case !request.Destroy || orphans.Bundle == nil:
		return errors.New("orphans needs destroy, and a bundle that says where to look")
	case current.Live() || (inUse && current.Mark == ""):
		return fmt.Errorf("this daemon holds the cluster %s: leave out -f to destroy that, or start a daemon with another --state-dir",
			current.Spec().Name)
	case orphans.Mark != "" && d.fleet.Held():
		return fleet.ErrHeld
	case orphans.Mark != "":
		if err := namesake.CheckMark(orphans.Mark); err != nil {
			return err
		}
	}
	return specfile.Check(orphans.Bundle)
}

// checkNothingToDestroy looks for signs of a cluster that need no cluster file to be found.
func (d *Daemon) checkNothingToDestroy() error {
	servers, err := process.MarkedServers(d.providers.stateDir)
	if err != nil {
		return err
	}
	if others := namesake.Find(servers, d.fleet.CA.ClusterID); len(others) > 0 {
		return &namesake.Error{Spec: &cluster.Spec{Provider: cluster.Provider{Process: &cluster.Process{}}}, Clusters: others}
	}
	if d.fleet.Held() {
		return errors.New("the backup is from before the first apply, so it does not say where to look: run muster destroy -f FILE")
	}
	return d.checkStoreKept()
}

// checkNamesakes looks at a surveyed proposal for a cluster that the stored spec does not have.
func (d *Daemon) checkNamesakes(p *proposal, request client.PlanRequest) error {
	current, _ := d.fleet.Desired()
	established := current.Live() && current.Spec().Provider.None == nil
	if established || (request.Bundle == nil && request.Orphans == nil) {
		return nil
	}
	var servers []provider.MarkedServer
	if census, can := p.view.Survey.(provider.Census); can {
		servers = census.MarkedServers()
	}
	others := namesake.Find(servers, d.mark(p.state))
	_, existing := p.view.Resources()
	switch {
	case p.state.Mark != "" && len(existing) > 0:
		return checkMarkFits(p, servers)
	case len(others) == 0:
	case len(existing) > 0 || (request.AllowNamesake && p.state.Live()):
		for _, other := range others {
			p.Notes = append(p.Notes, fmt.Sprintf("Another cluster has this name, and is left as it is (%s).", other))
		}
	case p.state.Mark != "":
		return fmt.Errorf("nothing carries the mark %s, but %w", p.state.Mark, &namesake.Error{Spec: p.state.Spec(), Clusters: others})
	default:
		return &namesake.Error{Spec: p.state.Spec(), Clusters: others}
	}
	if lost := d.checkStoreKept(); lost != nil && p.state.Live() {
		p.Notes = append(p.Notes, "The earlier store is lost. This plan founds a new cluster, which no earlier node can join.")
	}
	return nil
}

// checkMarkFits keeps a wrong mark from deleting a cluster of another name.
func checkMarkFits(p *proposal, named []provider.MarkedServer) error {
	hasServers := slices.ContainsFunc(p.view.Changes, func(c plan.Change) bool { return c.Kind == plan.Server && c.Destructive })
	fits := slices.ContainsFunc(named, func(s provider.MarkedServer) bool { return s.ClusterID == p.state.Mark })
	if hasServers && !fits {
		return fmt.Errorf("the servers with the mark %s belong to no cluster named %s: give that cluster's own file",
			p.state.Mark, p.state.Spec().Name)
	}
	return nil
}

// mark returns the cluster id that a state's resources carry.
func (d *Daemon) mark(state desired.State) string { return cmp.Or(state.Mark, d.fleet.CA.ClusterID) }
