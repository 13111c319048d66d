package state

import (
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// Pools is what is known of the members of the file's load balancers. A daemon that starts asks the cloud again.
type Pools struct {
	// Members is by id.
	Members map[string]MemberState
	// Errors has, by a load balancer's name, why its members could not be changed.
	Errors map[string]string
}

// MemberState says whether a member takes new connections. With neither Enabled nor Disabled, a change has failed half way.
type MemberState struct {
	Enabled bool
	// Disabled is since when it has taken none.
	Disabled time.Time
}

// Wish is what should become of a node's members.
type Wish int

// The wishes.
const (
	// AsTheyAre is for a node that has yet to be ready. Its members are made disabled, and none is taken out for that reason.
	AsTheyAre Wish = iota
	InPools
	OutOfPools
)

// Pooling is a node's place behind the file's load balancers.
type Pooling struct {
	Wish Wish
	// Fit means that nothing but a turn keeps it out.
	Fit bool
	// Members are those that have been made.
	Members []Member
}

// Member is a node's place in one pool.
type Member struct{ Balancer, ID string }

// ServedRoles returns the roles behind a load balancer that have a node in service.
func (v *View) ServedRoles() map[string]bool {
	served := map[string]bool{}
	if !v.Desired.Live() || len(v.Desired.Spec().LoadBalancers) == 0 {
		return served
	}
	for _, n := range v.Roster.Nodes() {
		healthy := n.MayHaveServed() && !n.Unreachable && n.Summary.State != wire.Failed
		if healthy && n.Wanted() && !n.Adopted && !n.Turn.Disturbs() {
			served[n.RoleName] = true
		}
	}
	return served
}

// PoolsOf takes what ServedRoles has returned. While a role has no node in service, all of its nodes are in their pools:
// there is nobody to send the clients to, and a node may need its own load balancer to become ready.
func (v *View) PoolsOf(n *roster.Node, served map[string]bool) (p Pooling) {
	if !v.Desired.Live() || n.Adopted {
		return p
	}
	spec := v.Desired.Spec()
	for _, name := range spec.BalancersOf(n.RoleName) {
		for _, port := range spec.LoadBalancers[name].Ports {
			if id := v.Known[plan.MemberKey(n.Name, provider.FrontName(name, port))]; id != "" {
				p.Members = append(p.Members, Member{name, id})
			}
		}
	}
	p.Fit = !n.Ready.IsZero()
	switch {
	case !served[n.RoleName]:
		p.Wish, p.Fit = InPools, true
	case n.Turn.Disturbs():
		p.Wish = OutOfPools
	case p.Fit:
		p.Wish = InPools
	}
	return p
}
