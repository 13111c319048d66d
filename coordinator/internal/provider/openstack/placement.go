package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

// zoneOf returns the availability zone that the file gives a node's server, if any.
func zoneOf(node cluster.Node) string {
	zone, _, _ := strings.Cut(zoneByIndex(node.Role.AvailabilityZone, node), ":") // an administrator may write ZONE:HOST
	return zone
}

// madeServers yields each node that gets a new server, with that change.
func madeServers(nodes []cluster.Node, changes []plan.Change) iter.Seq2[cluster.Node, plan.Change] {
	made := map[string]plan.Change{}
	for _, change := range changes {
		if change.Kind == plan.Server && (change.Action == plan.Create || change.Action == plan.Replace) {
			made[change.Name] = change
		}
	}
	return func(yield func(cluster.Node, plan.Change) bool) {
		for _, node := range nodes {
			if change, ok := made[node.Name]; ok && !yield(node, change) {
				return
			}
		}
	}
}

// check refuses a zone that is not in service.
func (k *serverKind) check(ctx context.Context, changes []plan.Change, _ usage) error {
	var placed []cluster.Node
	for node := range madeServers(k.nodes, changes) {
		if zoneOf(node) != "" {
			placed = append(placed, node)
		}
	}
	if len(placed) == 0 {
		return nil
	}
	available, told, err := k.nova.zones(ctx, "the availability zones")
	problems := []error{err}
	for _, node := range placed {
		if told && !slices.Contains(available, zoneOf(node)) {
			err := fmt.Errorf("cannot use availability zone %q: choose from %q", zoneOf(node), available)
			problems = append(problems, atKey(k.spec, node.Role, "availabilityZone", err))
		}
	}
	return errors.Join(problems...)
}

// turnOf has the quorum members in one server group made one after another. Nova weighs a host by the members that are on it
// already, so it does not spread those that it schedules together.
//
// They share a turn and not a chain of needs, so that one which fails, or waits for its rollout, holds up no other.
func (k *serverKind) turnOf(role *cluster.Role, recipe *recipe) *semaphore.Weighted {
	group := cmp.Or(recipe.serverGroup, ref{id: role.SchedulerHints["group"]})
	if group == (ref{}) || k.design.Roles[role.Name].Quorum == "" {
		return nil
	}
	if k.turns[group] == nil {
		k.turns[group] = semaphore.NewWeighted(1)
	}
	return k.turns[group]
}

// notes names the members of a quorum that one host's failure would take together.
func (k *serverKind) notes(changes []plan.Change) (notes []string) {
	hosts := map[string]string{}
	for _, v := range k.table.rows {
		hosts[v.ID] = v.HostID
	}
	for _, change := range changes {
		if change.Action == plan.Delete || change.Action == plan.Replace {
			delete(hosts, change.ID)
		}
	}
	type seat struct{ host, quorum string }
	sharing := map[seat][]string{}
	for _, node := range k.nodes {
		kept, quorum := k.found.kept[keyOf(plan.Server, node.Name)], k.design.Roles[node.Role.Name].Quorum
		if kept != nil && hosts[kept.ID] != "" && quorum != "" && !k.serverGroups.wantsAffinity(node.Role) {
			at := seat{hosts[kept.ID], quorum}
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
