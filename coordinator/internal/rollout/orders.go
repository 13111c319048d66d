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
	// WasReady means that its present server has been ready, or may have been, so that others may depend on it.
	WasReady bool
	// NeverSeenReady means that it is connected, and that neither its own word nor any record has it ready.
	// After a restore that goes with WasReady, since the backup may have missed it.
	NeverSeenReady bool
	// Leaving means that the plan's spec does not have it.
	Leaving bool
}

// Schedule is how a plan's changes to servers will be made.
type Schedule struct {
	Orders map[string]Order
	// Notes are for the operator.
	Notes []string
}

// Plan picks the changes that must wait for a turn. subjects has every node that exists or is wanted.
// It refuses to lose a quorum member that nothing would take out of the membership.
func Plan(changes []plan.Change, subjects map[string]Subject, waiversOf func(node string) Waivers) (Schedule, error) {
	s := Schedule{Orders: map[string]Order{}}
	// These are by the quorum's name.
	hookRunners, staying, formed := map[string]int{}, map[string]int{}, map[string]bool{}
	// managing has the roles with a node that stays, and could run the hook leave for another role's.
	managing := map[string]bool{}
	for _, n := range subjects {
		if n.Role != nil && n.WasReady && !n.Leaving && !n.Adopted {
			managing[n.Role.Name] = true
		}
		if n.Quorum && n.Enrolled && !n.Adopted {
			hookRunners[n.QuorumName]++
		}
		if n.Quorum && !n.Leaving && !n.Adopted {
			staying[n.QuorumName]++
		}
		formed[n.QuorumName] = formed[n.QuorumName] || (n.Quorum && n.Enrolled && n.WasReady)
	}
	var lost, unhooked []string
	for _, c := range slices.Concat(changes, serverless(changes, subjects)) {
		n, known := subjects[c.Name]
		if c.Kind != plan.Server || !known || n.Adopted || (c.Action == plan.Update && c.Means != plan.Resize) || c.Duplicate {
			continue
		}
		waivers := waiversOf(n.Name)
		order := Order{Action: Replace, Generation: n.Generation, ServerID: c.ID, Rebuild: c.Means == plan.Rebuild, Waivers: waivers}
		if c.Means == plan.Resize { // only a turn confirms it, so even a node that was never ready waits for one
			order.Action = ResizeServer
			// A member that has served is not given up by a resize. It may only be cut off, so it still needs the quorum.
			order.SkipMembership = waivers.SkipMembership && (!n.WasReady || n.NeverSeenReady)
			s.Orders[n.Name] = order
			continue
		}
		membership := n.Hook(Leave).IsSet() && !waivers.SkipMembership && ((n.Quorum && formed[n.QuorumName]) || managing[n.Role.ManagedBy])
		waits := n.WasReady || (n.Enrolled && membership)
		switch {
		case c.Action == plan.Delete && n.Quorum:
			order.Action, waits = Remove, n.WasReady || (n.member() && membership)
		case c.Action == plan.Delete:
			drains := (n.Hook(Drain).IsSet() || n.Pooled) && !waivers.SkipDrain
			order.Action, waits = Remove, (n.WasReady && drains) || (n.Enrolled && membership)
		case c.Action == plan.Create && n.Enrolled:
			waits = membership
		case c.Action == plan.Create:
			order.Action, waits = Add, n.Quorum && membership && !n.Joined
		}
		if waits || n.Turn.Committed() {
			s.Orders[n.Name] = order
		}
		if c.Action == plan.Replace && n.Quorum && n.WasReady && hookRunners[n.QuorumName] == 1 && n.Role != nil && n.Role.Setup.Invite.IsSet() {
			return s, fmt.Errorf("the plan replaces %s, the only member of its quorum: the service would be lost, and no node could invite "+
				"the new server; first add members with muster scale %s 3", n.Name, n.Role.Name)
		}
		if n.member() && (n.Enrolled || c.Action == plan.Delete) && !waivers.SkipMembership {
			alone := staying[n.QuorumName] == 0 || (n.Enrolled && hookRunners[n.QuorumName] == 1)
			lost = append(lost, n.Name)
			if !membership || alone {
				unhooked = append(unhooked, n.Name)
			}
		}
	}

	_, later := plan.Split(changes, func(c plan.Change) bool {
		order, ordered := s.Orders[c.Node]
		return ordered && order.Holds(c)
	})
	if at := slices.IndexFunc(later, func(c plan.Change) bool { return c.Node == "" && c.Action == plan.Replace }); at >= 0 {
		if slices.ContainsFunc(later, func(c plan.Change) bool { return c.Means == plan.Resize }) {
			return s, fmt.Errorf("servers cannot be resized while %s is replaced: make the two changes in two applies", later[at].Key)
		}
		s.Notes = append(s.Notes, fmt.Sprintf("Servers cannot go in batches while %s is replaced: all go at once, and no hook runs.", later[at].Key))
		s.Orders, unhooked = nil, lost
	} else if len(s.Orders) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("In batches, with their hooks: %s.", list(slices.Sorted(maps.Keys(s.Orders)))))
	}
	if len(unhooked) > 0 {
		first, membership := subjects[unhooked[0]], "the quorum's membership"
		if first.QuorumName == "" {
			membership = "etcd's membership"
		}
		return s, fmt.Errorf("the plan removes or replaces %s, and nothing would change %s: that takes the role's hooks leave and join, "+
			"and another %s that is up to run them on; to go on without, pass --skip-membership", list(unhooked), membership, first.memberNoun())
	}
	for _, c := range changes {
		order, ordered := s.Orders[c.Node]
		ordered = ordered && order.Action != ResizeServer
		if n := subjects[c.Node]; c.Destructive && c.Kind == plan.Volume && !c.Duplicate && n.Quorum && n.Enrolled && !n.Leaving && !ordered && !waiversOf(n.Name).SkipMembership {
			return s, fmt.Errorf("the plan would %s %s under a running %s, with no hook: "+
				"change the role's image or flavor too, so that each volume goes in its server's turn, or pass --skip-membership", c.Action, c.Key, n.memberNoun())
		}
	}
	return s, nil
}

// serverless returns a deletion for each member that goes and has no server left: it has to leave the membership all the same.
func serverless(changes []plan.Change, subjects map[string]Subject) (deletions []plan.Change) {
	for name, n := range subjects {
		key := plan.Key{Kind: plan.Server, Name: name}
		member := n.member() || (n.Enrolled && n.Hook(Leave).IsSet())
		if n.Leaving && member && !slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Key == key }) {
			deletions = append(deletions, plan.Change{Action: plan.Delete, Key: key, Node: name})
		}
	}
	slices.SortFunc(deletions, func(a, b plan.Change) int { return strings.Compare(a.Name, b.Name) })
	return deletions
}

func list(names []string) string { return text.List(names, 8) }
