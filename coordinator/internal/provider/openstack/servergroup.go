package openstack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const kindServerGroup = "server-group"

var quotaServerGroups = quota{"server groups", session.Nova, "maxServerGroups", "totalServerGroupsUsed", 0}

// serverGroupKind makes a server group for each role that gives a policy, or looks up the one that a role names.
type serverGroupKind struct {
	*scope
	table *table[servergroups.ServerGroup]
}

func newServerGroups(s *scope) *serverGroupKind {
	return &serverGroupKind{s, declare(&table[servergroups.ServerGroup]{
		service: s.nova, path: "os-server-groups", kinds: []string{kindServerGroup},
		identify: func(g *servergroups.ServerGroup) identity { return identity{g.ID, g.Name, g.Name} },
	})}
}

func (k *serverGroupKind) list(ctx context.Context) error { return k.table.load(ctx) }

func (k *serverGroupKind) describe() {
	for g, o := range k.table.owned(kindServerGroup) {
		o.Fields = []plan.Field{field("policy", strings.Join(g.Policies, ","))}
		o.inUse, o.cost = len(g.Members) > 0, usage{quotaServerGroups: 1}
	}
}

// wantFor adds a role's group with its first node.
func (k *serverGroupKind) wantFor(node cluster.Node) error {
	key, group := keyOf(kindServerGroup, node.Role.Name), node.Role.ServerGroup
	if group.Name != "" || group.Policy == "" || k.wanted.byKey[key] != nil {
		return nil
	}
	w := k.wanted.add(key, fixed(field("policy", group.Policy)))
	w.cost = usage{quotaServerGroups: 1}
	if strings.HasPrefix(group.Policy, "soft-") {
		w.version = microversion{"2.15", "a soft serverGroup.policy"}
	}
	w.create = func(ctx context.Context) (string, error) {
		options := servergroups.CreateOpts{Name: k.mark.of(key), Policies: []string{group.Policy}}
		return k.table.createID(ctx, key, func() (*servergroups.ServerGroup, error) {
			return servergroups.Create(ctx, k.nova.at(w.version.number), options).Extract()
		})
	}
	return nil
}

func (k *serverGroupKind) of(role *cluster.Role) (ref, error) {
	switch group := role.ServerGroup; {
	case group.Name != "":
		found, err := k.table.lookUp(group.Name, nil)
		if err != nil {
			return ref{}, err
		}
		return ref{id: found.ID}, nil
	case group.Policy == "":
		return ref{}, nil
	}
	return ref{key: keyOf(kindServerGroup, role.Name)}, nil
}

func (k *serverGroupKind) wantsAffinity(role *cluster.Role) bool {
	policy := role.ServerGroup.Policy
	if name := role.ServerGroup.Name; name != "" {
		if group, _ := k.table.lookUp(name, nil); group != nil {
			policy = strings.Join(group.Policies, ",")
		}
	}
	return policy == "affinity" || policy == "soft-affinity"
}

// check counts the servers that join a group, as Nova limits the members of each.
func (k *serverGroupKind) check(_ context.Context, changes []plan.Change, needed usage) error {
	for node, change := range madeServers(k.nodes, changes) {
		group, _ := k.of(node.Role) // one that cannot be found is the server's obstacle
		members := cmp.Or(k.table.row(k.found.resolve(group)), &servergroups.ServerGroup{}).Members
		if group != (ref{}) && !slices.Contains(members, change.ID) {
			name := "members of server group " + cmp.Or(node.Role.ServerGroup.Name, node.Role.Name)
			needed[quota{name, session.Nova, "maxServerGroupMembers", "", len(members)}]++
		}
	}
	return nil
}
