package fleet

import (
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// orderOf returns the order that is still to be carried out for a node, or nil.
func (f *Fleet) orderOf(n *roster.Node) *rollout.Order {
	order, found := f.work.Orders[n.Name]
	if !found || n.Adopted || order.Generation != n.Generation {
		return nil
	}
	// A later spec may have changed its mind about a node whose turn was under way.
	if !n.Wanted() {
		order.Action = rollout.Remove
	} else if order.Action == rollout.Remove {
		order.Action = rollout.Replace
	}
	return &order
}

// awaitsRemoval reports whether an unwanted node has hooks to come, even if its server is gone.
func (f *Fleet) awaitsRemoval(n *roster.Node) bool {
	return f.orderOf(n) != nil && n.Turn.Stage != rollout.Cloud
}

// liveOrders leaves out the orders whose nodes have another server by now. That need not have raised the generation:
// a create that is tried again keeps it. The cloud must have been surveyed since the orders were given.
func (f *Fleet) liveOrders() map[string]rollout.Order {
	live := map[string]rollout.Order{}
	for _, n := range f.roster.Nodes() {
		if order := f.orderOf(n); order != nil && (!n.Wanted() || n.Server.ServerID == "" || n.Server.ServerID == order.ServerID) {
			live[n.Name] = f.work.Orders[n.Name]
		}
	}
	return live
}

// turnUnder returns a node's turn once a plan with these orders is approved, whose spec wants the node or not.
func (f *Fleet) turnUnder(orders map[string]rollout.Order, n *roster.Node, wanted bool, now time.Time) rollout.Turn {
	turn := n.Turn
	if turn.Stage == rollout.Cloud && f.orderOf(n) == nil && n.PublicKey != nil {
		turn = rollout.After(turn, now) // its new server runs, and another would need a whole turn
	} else if turn.Committed() && wanted != n.Wanted() {
		turn = rollout.Turn{Stage: rollout.Leave, Began: now, Operation: rollout.OpReplace} // the hooks so far were for the other end
	}
	order, found := orders[n.Name]
	return turn.UnderNewPlan(found && order.Generation == n.Generation, now)
}

// Waits reports whether a change has to wait for its node's turn.
func (f *Fleet) Waits(c plan.Change) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.roster.Node(c.Node)
	if n == nil || n.Turn.Stage == rollout.Cloud {
		return false
	}
	order := f.orderOf(n)
	return order != nil && order.Holds(c)
}

// Servers sorts out the servers that a survey treats specially.
type Servers struct {
	// Ordered are to go. Committed are those among them that no later plan can save. Each is by node.
	Ordered, Committed map[string]string
	// Orders are those that have yet to be carried out, and Leaving has the role of each node that waits to be removed.
	Orders  map[string]rollout.Order
	Leaving map[string]string
	// Spared have the ids of the bootstrap nodes' servers, which keep their image and flavor.
	Spared []string
	// Generations has, by node, the lowest that can still enrol.
	Generations map[string]uint64
}

// Servers returns them as they are now.
func (f *Fleet) Servers() Servers {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := Servers{Ordered: map[string]string{}, Committed: map[string]string{}, Orders: map[string]rollout.Order{}, Leaving: map[string]string{},
		Generations: map[string]uint64{}}
	doomed := plan.SetOf(f.work.Deletions)
	for _, n := range f.roster.Nodes() {
		if s.Generations[n.Name] = n.Generation; n.Spent {
			s.Generations[n.Name]++
		}
		// A server that waits for no turn has no order, and goes all the same.
		if id := f.known[plan.Key{Kind: plan.Server, Name: n.Name}]; id != "" && doomed[id] {
			s.Ordered[n.Name] = id
		}
		if order := f.orderOf(n); order != nil {
			if s.Orders[n.Name] = *order; !n.Wanted() {
				s.Leaving[n.Name] = n.RoleName
			}
			if order.ServerID != "" {
				if s.Ordered[n.Name] = order.ServerID; n.Turn.Committed() {
					s.Committed[n.Name] = order.ServerID
				}
			}
		}
		if n.Kind == setting.Bootstrap && n.MayHaveServed() {
			s.Spared = append(s.Spared, n.Server.ServerID)
		}
	}
	return s
}

// Subjects returns the nodes that exist, and those that a spec would add, with that spec's roles.
func (f *Fleet) Subjects(next desired.State) map[string]rollout.Subject {
	f.mu.Lock()
	defer f.mu.Unlock()
	subjects, roles, now := map[string]rollout.Subject{}, rolesOf(next), time.Now()
	for _, n := range f.roster.Nodes() {
		subjects[n.Name] = rollout.Subject{Node: f.rolloutNode(n, roles, now), Generation: n.Generation,
			WasReady: n.MayHaveServed(), Leaving: true}
	}
	vanished := f.vanishedMasters()
	for _, node := range next.Nodes() {
		subject, exists := subjects[node.Name]
		if !exists {
			subject.Name, subject.Quorum, subject.Generation = node.Name, node.Role.Kind == setting.Master, f.roster.LastGeneration(node.Name)
			subject.Enrolled = vanished[node.Name]
		}
		subject.Role, subject.Leaving = node.Role, false
		subjects[node.Name] = subject
	}
	return subjects
}

func rolesOf(state desired.State) map[string]*cluster.Role {
	roles := map[string]*cluster.Role{}
	if state.Live() {
		for i, role := range state.Spec().Roles {
			roles[role.Name] = &state.Spec().Roles[i]
		}
	}
	return roles
}
