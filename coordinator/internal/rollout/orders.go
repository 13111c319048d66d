package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/text"
)

// Subject is a node as a plan finds it. Its Role is the one that the plan would store.
type Subject struct {
	Node
	Generation uint64
	// WasReady means that its present server has been ready, so that others may depend on it.
	WasReady bool
}

// Schedule is how a plan's changes to servers will be made.
type Schedule struct {
	Orders map[string]Order
	// Notes are for the operator.
	Notes []string
}

// Plan picks the changes that must wait for a turn. subjects has every node that exists or is wanted.
// It refuses to lose a master that nothing would take out of etcd's membership.
func Plan(changes []plan.Change, subjects map[string]Subject, waiversOf func(node string) Waivers) (Schedule, error) {
	s := Schedule{Orders: map[string]Order{}}
	masters, formed := 0, false
	for _, n := range subjects {
		if n.Master && n.Enrolled && !n.Adopted { // one that can run hooks
			masters++
		}
		formed = formed || (n.Master && n.Enrolled && n.WasReady)
	}
	var lost, unhooked []string
	for _, c := range changes {
		n, known := subjects[c.Name]
		if c.Kind != plan.Server || !known || n.Adopted || c.Action == plan.Update || c.Duplicate {
			continue
		}
		waivers := waiversOf(n.Name)
		order := Order{Action: Replace, Generation: n.Generation, ServerID: c.ID, Waivers: waivers}
		membership := formed && n.Hook(Leave).IsSet() && !waivers.SkipMembership
		waits := n.WasReady || (n.Enrolled && membership)
		switch {
		case c.Action == plan.Delete:
			order.Action, waits = Remove, waits && (membership || (n.Hook(Drain).IsSet() && !waivers.SkipDrain))
		case c.Action == plan.Create && n.Enrolled:
			waits = membership
		case c.Action == plan.Create:
			// One with a turn has joined already.
			order.Action, waits = Add, membership && !n.Turn.Open()
		}
		if waits || n.Turn.Committed() {
			s.Orders[n.Name] = order
		}
		if n.Master && n.Enrolled && !waivers.SkipMembership {
			if lost = append(lost, n.Name); !membership || masters == 1 {
				unhooked = append(unhooked, n.Name)
			}
		}
	}

	_, later := plan.Split(changes, func(c plan.Change) bool {
		order, ordered := s.Orders[c.Node]
		return ordered && order.Holds(c)
	})
	if at := slices.IndexFunc(later, func(c plan.Change) bool { return c.Node == "" && c.Action == plan.Replace }); at >= 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("Servers cannot go in batches while %s is replaced: all go at once, and no hook runs.", later[at].Key))
		s.Orders, unhooked = nil, lost
	} else if len(s.Orders) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("In batches, with their hooks: %s.", list(slices.Sorted(maps.Keys(s.Orders)))))
	}
	if len(unhooked) > 0 {
		return s, fmt.Errorf("the plan removes or replaces %s, and nothing would change etcd's membership: that takes the role's hooks leave and join, "+
			"and another master that is up to run them on; to go on without, pass --skip-membership", list(unhooked))
	}
	return s, nil
}

func list(names []string) string { return strings.Join(text.Abridge(names, 8), ", ") }
