package workloads

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// census has each role's wanted nodes, in the spec's order.
type census map[string][]*roster.Node

func censusOf(v *state.View) census {
	roles := census{}
	for _, n := range v.Roster.Nodes() {
		if n.Wanted() {
			roles[n.RoleName] = append(roles[n.RoleName], n)
		}
	}
	return roles
}

// members returns a role's, and reports whether each has its addresses. An adopted server counts from when it has joined.
func (c census) members(role string) (members []workload.Member, whole bool) {
	for _, n := range c[role] {
		member, addressed := workload.MemberOf(cluster.Node{Name: n.Name, Role: n.Role, Index: n.Index}, n.Server.Addresses)
		if addressed {
			members = append(members, member)
		} else if !n.Adopted {
			return nil, false
		}
	}
	return members, true
}

// membersOf returns the members of the roles that templates read. A role keeps its list until the next is whole,
// so that ten new nodes are one change, and not ten.
func membersOf(v *state.View, roles census) map[string][]workload.Member {
	var all map[string][]workload.Member
	for _, read := range v.Templates.Reads {
		for _, role := range read {
			if _, done := all[role]; done {
				continue
			}
			members, known := roles.members(role)
			if !known {
				members, known = v.Desired.Inputs.Members[role]
			}
			if known {
				all = with(all, role, members)
			}
		}
	}
	return all
}

// with adds to a map that stays nil while it is empty, as one from the store is.
func with[T any](m map[string]T, key string, value T) map[string]T {
	if m == nil {
		m = map[string]T{}
	}
	m[key] = value
	return m
}

// awaited returns what each role has to wait for. next are the inputs that are about to be stored.
func awaited(v *state.View, roles census, next desired.Inputs) (all map[string]string) {
	unaddressed := once(func(role string) string {
		_, whole := roles.members(role)
		if whole && reflect.DeepEqual(next.Members[role], v.Desired.Inputs.Members[role]) {
			return ""
		}
		return workload.AddressesOf(role)
	})
	unready := once(func(role string) string {
		if !reflect.DeepEqual(next.Published[role], v.Desired.Inputs.Published[role]) {
			return "what role " + role + " has published"
		}
		return unreadyOf(v, role, roles[role])
	})
	changing := once(func(role string) string {
		if slices.ContainsFunc(roles[role], func(n *roster.Node) bool { return hasChanges(v, n) }) {
			return changesOf(role)
		}
		return ""
	})
	for _, role := range v.Desired.Spec().Roles {
		var causes []string
		for _, other := range role.After {
			causes = append(causes, unready(other))
		}
		if role.Manager() != role.Name {
			causes = append(causes, changing(role.ManagedBy))
		}
		for _, other := range v.Templates.Reads[role.Name] {
			causes = append(causes, unaddressed(other))
		}
		if role.Setup.IsSet() { // its scripts get the members in their variables
			causes = append(causes, unaddressed(role.Name))
		}
		if cause := cmp.Or(causes...); cause != "" {
			all = with(all, role.Name, cause)
		}
	}
	return all
}

// once spares the roles that wait for the same one a second look at its nodes.
func once(ask func(role string) string) func(string) string {
	answers := map[string]string{}
	return func(role string) string {
		if _, asked := answers[role]; !asked {
			answers[role] = ask(role)
		}
		return answers[role]
	}
}

// unreadyOf says why a role is not ready and up to date, or nothing. It names the node that has failed, if one has.
func unreadyOf(v *state.View, role string, nodes []*roster.Node) (cause string) {
	for _, n := range nodes {
		phase := status.OfNode(v, n).Phase
		switch {
		case n.Adopted && n.PublicKey == nil:
		case phase == client.Failed || phase == client.Unreachable || phase == client.Stopped:
			return fmt.Sprintf("role %s to be ready: %s is %s", role, n.Name, phase)
		case phase != client.Ready || n.InDoubt():
			cause = "role " + role + " to be ready"
		case hasChanges(v, n):
			cause = cmp.Or(cause, changesOf(role))
		}
	}
	return cause
}

func hasChanges(v *state.View, n *roster.Node) bool {
	return (n.Behind() && !n.Off) || n.Turn.Open() || v.Order(n) != nil
}

func changesOf(role string) string { return "role " + role + " to take its changes" }
