package openstack

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const kindMember = "member"

// membersOf joins a pool's id and a member's into the member's id in muster, which is also its path under the pools.
const membersOf = "/members/"

// memberKind puts nodes in the load balancer's pools.
type memberKind struct {
	*scope
	balancers *balancerKind
	fronts    *frontKind
	table     *table[pools.Member]
}

func newMembers(s *scope, balancers *balancerKind, fronts *frontKind) *memberKind {
	k := &memberKind{scope: s, balancers: balancers, fronts: fronts}
	k.table = declare(k.memberTable(k.poolsWithMembers))
	return k
}

// memberTable has the members of the pools that poolIDs gives: Octavia has no list of all members.
func (k *memberKind) memberTable(poolIDs func() []string) *table[pools.Member] {
	t := &table[pools.Member]{service: k.octavia, path: "lbaas/pools", nodeKinds: []string{kindMember},
		identify: func(m *pools.Member) identity { return identity{m.PoolID + membersOf + m.ID, m.Name, m.Name} }}
	t.list = func(ctx context.Context) (all []pools.Member, err error) {
		for _, pool := range poolIDs() {
			members, err := collection[pools.Member](k.octavia.client, "lbaas/pools/"+pool+"/members").List(ctx, nil)
			if session.IgnoreGone(err) != nil {
				return nil, err
			}
			for _, m := range members {
				m.PoolID = pool
				all = append(all, m)
			}
		}
		return all, nil
	}
	t.get = func(ctx context.Context, id string) (*pools.Member, error) {
		m, err := session.Collection[pools.Member]{Client: k.octavia.client, Path: t.path, One: "member"}.Get(ctx, id)
		if m != nil {
			m.PoolID, _, _ = strings.Cut(id, membersOf)
		}
		return m, err
	}
	return t
}

// poolsWithMembers returns the cluster's own pools, and those of the load balancer that the spec names.
// Members that are left in any other pool are found by their recorded ids.
func (k *memberKind) poolsWithMembers() (ids []string) {
	var named []string
	for _, b := range k.balancers.table.rows {
		if spec := k.cloud.LoadBalancer; spec != nil && spec.Name != "" && (spec.Name == b.Name || spec.Name == b.ID) {
			named = append(named, b.ID)
		}
	}
	for _, p := range k.fronts.pools.rows {
		if k.mark.owns(p.Description) || slices.ContainsFunc(p.Loadbalancers, func(b pools.LoadBalancerID) bool { return slices.Contains(named, b.ID) }) {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

func (k *memberKind) list(ctx context.Context) error {
	if err := k.fronts.list(ctx); err != nil {
		return err
	}
	return k.balancers.listParts(ctx, k.table.load)
}

func (k *memberKind) describe() {
	for m, o := range k.table.owned(kindMember) {
		o.Fields = []plan.Field{field("pool", m.PoolID), field("address", addressText(parseAddress(m.Address))), field("port", strconv.Itoa(m.ProtocolPort))}
		k.balancers.describePart(o, m.ProvisioningStatus, k.fronts.balancerOf[m.PoolID], m.PoolID, m.SubnetID)
	}
	for _, m := range k.table.rows {
		k.balancers.guard(kindMember, k.table.identify(&m), m.PoolID, k.fronts.balancerOf[m.PoolID])
	}
}

// wantFor follows a node's allocated address, not its server: the monitor sees when it serves.
func (k *memberKind) wantFor(node cluster.Node) error {
	if !slices.Contains(k.design.Balancer.Members, node.Role.Name) {
		return nil
	}
	primary := k.balancers.networks.primary
	port := keyOf(kindPort, node.Name, primary.name)
	address := "(that of the new port)"
	if current := k.found.address(port); primary.cidr.Contains(current) {
		address = current.String()
	}
	if chosen := node.FixedIP(primary.name); chosen.IsValid() {
		address = chosen.String()
	}
	for _, f := range k.fronts.all {
		key := keyOf(kindMember, node.Name, f.Name)
		w := k.wanted.add(key, fixed(refField("pool", f.pool)), fixed(field("address", address)), fixed(field("port", strconv.Itoa(f.MemberPort))))
		w.Needs = append(w.Needs, port)
		w.create = func(ctx context.Context) (string, error) {
			pool := k.found.resolve(f.pool)
			options := pools.CreateMemberOpts{
				Name: k.mark.of(key), Address: addressText(k.found.address(port)), ProtocolPort: f.MemberPort, SubnetID: k.found.resolve(primary.subnet),
			}
			return createPart(ctx, k.balancers, k.memberTable(func() []string { return []string{pool} }), key, f.balancer, func() (*pools.Member, error) {
				made, err := pools.CreateMember(ctx, k.octavia.client, pool, options).Extract()
				if err == nil {
					made.PoolID = pool
				}
				return made, err
			})
		}
	}
	return nil
}
