package fleet

import (
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/pkg/cluster"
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
	// Spared have the ids of the bootstrap nodes' servers, which keep their image and flavor.
	Spared []string
}

// Servers returns them as they are now.
func (f *Fleet) Servers() Servers {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := Servers{Ordered: map[string]string{}, Committed: map[string]string{}}
	for _, n := range f.roster.Nodes() {
		if order := f.orderOf(n); order != nil && order.ServerID != "" {
			if s.Ordered[n.Name] = order.ServerID; n.Turn.Committed() {
				s.Committed[n.Name] = order.ServerID
			}
		}
		if n.Kind == cluster.Bootstrap && !n.Ready.IsZero() {
			s.Spared = append(s.Spared, n.Machine.ServerID)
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
		subjects[n.Name] = rollout.Subject{Node: f.rolloutNode(n, roles, now), Generation: n.Generation, WasReady: !n.Ready.IsZero()}
	}
	for _, node := range next.Nodes() {
		subject, exists := subjects[node.Name]
		if !exists {
			subject.Name, subject.Master, subject.Generation = node.Name, node.Role.Kind == cluster.Master, f.roster.LastGeneration(node.Name)
		}
		subject.Role = node.Role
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
