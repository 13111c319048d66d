package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// holdsQuorum reports whether the loss of a host with two of the role's servers could stop the cluster.
func holdsQuorum(role *cluster.Role) bool { return role.Kind == setting.Master || role.IsEtcdHost() }

// placeInTurn has the masters of one server group made one after another. Nova weighs a host by the members that are on it
// already, so it does not spread those that it schedules together.
//
// They share a turn and not a chain of needs, so that one which fails, or waits for its rollout, holds up no other.
func (s *survey) placeInTurn(node cluster.Node, recipe *recipe) {
	group := cmp.Or(recipe.serverGroup, ref{id: node.Role.SchedulerHints["group"]})
	if group == (ref{}) || !holdsQuorum(node.Role) {
		return
	}
	if s.groupTurns[group] == nil {
		s.groupTurns[group] = make(chan struct{}, 1)
	}
	s.wants[keyOf(plan.Server, node.Name)].turn = s.groupTurns[group]
}

// awaitTurn returns what ends the turn. The wait is bounded by the deadlines of the tasks that go first.
func (s *survey) awaitTurn(ctx context.Context, task plan.Task) (end func(), err error) {
	w := s.wants[task.Key]
	if w == nil || w.turn == nil || task.Action == plan.Delete {
		return func() {}, nil
	}
	select {
	case w.turn <- struct{}{}:
		return func() { <-w.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// sharedHostNotes names the masters, and the etcd hosts, that one host's failure would take together.
func (s *survey) sharedHostNotes(changes []plan.Change) (notes []string) {
	hosts := map[string]string{}
	for _, v := range s.servers.rows {
		hosts[v.ID] = v.HostID
	}
	for _, change := range changes {
		if change.Action == plan.Delete || change.Action == plan.Replace {
			delete(hosts, change.ID)
		}
	}
	type seat struct {
		host string
		etcd bool
	}
	sharing := map[seat][]string{}
	for _, node := range s.nodes {
		kept := s.kept[keyOf(plan.Server, node.Name)]
		if kept != nil && hosts[kept.ID] != "" && holdsQuorum(node.Role) && !s.wantsAffinity(node.Role) {
			at := seat{hosts[kept.ID], node.Role.IsEtcdHost()}
			sharing[at] = append(sharing[at], node.Name)
		}
	}
	for _, names := range sharing {
		if len(names) > 1 {
			notes = append(notes, fmt.Sprintf("The servers %s are on one host, and would fail together: give their role an anti-affinity "+
				"serverGroup or several zones, or replace one if it has that already.", strings.Join(names, ", ")))
		}
	}
	slices.Sort(notes)
	return notes
}

func (s *survey) wantsAffinity(role *cluster.Role) bool {
	policy := role.ServerGroup.Policy
	if name := role.ServerGroup.Name; name != "" {
		if group, _ := s.serverGroups.lookUp(name, nil); group != nil {
			policy = strings.Join(group.Policies, ",")
		}
	}
	return policy == "affinity" || policy == "soft-affinity"
}
