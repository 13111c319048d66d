package state

import (
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// PoolsSeen is what the cloud last showed of a node's members. A recorded id alone proves nothing: a kill may have come in between.
type PoolsSeen struct {
	// Granted is the wish that was found to hold, at Since. It is AsTheyAre while nothing is certain.
	Granted provider.Wish
	Since   time.Time
	// Error is why the last try failed.
	Error string
	// Spoilt means that a change of a member has failed since they were last as they should be.
	Spoilt bool
}

// Pooling is a node's place behind the file's load balancers. The zero value is that of a node with none.
type Pooling struct {
	Wish provider.Wish
	// Fit means that nothing but a turn keeps it out.
	Fit bool
	// Members has the key of each, and Made counts those that have an id.
	Members []plan.Key
	Made    int
	// Drain is the longest drainTime of its load balancers.
	Drain time.Duration
}

// Recorded reports whether the ids are as the wish would have them.
func (p Pooling) Recorded() bool {
	return (p.Wish != provider.InPools || p.Made == len(p.Members)) && (p.Wish != provider.OutOfPools || p.Made == 0)
}

// ServedRoles returns the roles that have a node in service, if the file has load balancers.
func (v *View) ServedRoles() map[string]bool {
	served := map[string]bool{}
	if !v.Desired.Live() || len(v.Desired.Spec().LoadBalancers) == 0 {
		return served
	}
	for _, n := range v.Roster.Nodes() {
		healthy := n.MayHaveServed() && !n.Unreachable && !n.Off && n.Summary.State != wire.Failed
		if healthy && n.Wanted() && !n.Adopted && !n.Turn.Disturbs(v.Order(n) != nil) {
			served[n.RoleName] = true
		}
	}
	return served
}

// PoolsOf takes what ServedRoles has returned. While a role has no node in service, all of its nodes are in their pools:
// there is nobody to send the clients to, and a node may need its own load balancer to become ready.
func (v *View) PoolsOf(n *roster.Node, served map[string]bool) (p Pooling) {
	if v.Desired.Live() && !n.Adopted {
		spec := v.Desired.Spec()
		for _, name := range spec.BalancersOf(n.RoleName) {
			p.Drain = max(p.Drain, spec.LoadBalancers[name].Drain())
			for _, port := range spec.LoadBalancers[name].Ports {
				p.Members = append(p.Members, plan.MemberKey(n.Name, provider.FrontName(name, port)))
			}
		}
	}
	for _, key := range p.Members {
		if v.Known[key] != "" {
			p.Made++
		}
	}
	p.Fit = n.Wanted() && !n.Off && (!n.Ready.IsZero() || !served[n.RoleName])
	switch {
	case n.Off, n.Turn.Disturbs(v.Order(n) != nil) && (served[n.RoleName] || !n.Wanted()):
		p.Wish = provider.OutOfPools
	case p.Fit:
		p.Wish = provider.InPools
	}
	return p
}
