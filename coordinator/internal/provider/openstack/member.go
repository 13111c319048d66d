package openstack

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// membersOf joins a pool's id and a member's into the member's id in muster, which is also its path under the pools.
const membersOf = "/members/"

// memberTable has the members of the pools that poolIDs gives: Octavia has no list of all members.
func (s *survey) memberTable(poolIDs func() []string) *table[pools.Member] {
	api := session.Collection[pools.Member]{Client: s.octavia, Path: "lbaas/pools", One: "member"}
	t := newTable(s, api, nil, func(m *pools.Member) identity { return identity{m.PoolID + membersOf + m.ID, m.Name, m.Name} }, kindMember)
	t.list = func(ctx context.Context) (all []pools.Member, err error) {
		for _, pool := range poolIDs() {
			members, err := collection[pools.Member](s.octavia, "lbaas/pools/"+pool+"/members").List(ctx, nil)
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
		m, err := api.Get(ctx, id)
		if m != nil {
			m.PoolID, _, _ = strings.Cut(id, membersOf)
		}
		return m, err
	}
	return t
}

// poolsWithMembers returns the cluster's own pools, and those of the load balancer that the spec names.
// Members that are left in any other pool are found by their recorded ids.
func (s *survey) poolsWithMembers() (ids []string) {
	var named []string
	for _, b := range s.balancers.rows {
		if spec := s.cloud.LoadBalancer; spec != nil && spec.Name != "" && (spec.Name == b.Name || spec.Name == b.ID) {
			named = append(named, b.ID)
		}
	}
	for _, p := range s.pools.rows {
		_, ours := s.mark.read(p.Description)
		if ours || slices.ContainsFunc(p.Loadbalancers, func(b pools.LoadBalancerID) bool { return slices.Contains(named, b.ID) }) {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

// wantMembers follows a node's allocated address, not its server: the monitor sees when it serves.
func (s *survey) wantMembers(node cluster.Node, fronts []front, l *layout) {
	if node.Role.Kind != setting.Master && node.Role.Kind != setting.Bootstrap {
		return
	}
	port := keyOf(kindPort, node.Name, l.primary.name)
	address := "(that of the new port)"
	if current := s.address(port); l.primary.cidr.Contains(current) {
		address = current.String()
	}
	if chosen := node.FixedIP(l.primary.name); chosen.IsValid() {
		address = chosen.String()
	}
	for _, f := range fronts {
		key := keyOf(kindMember, node.Name, f.name)
		w := s.want(key, fixed(refField("pool", f.pool)), fixed(field("address", address)), fixed(field("port", strconv.Itoa(f.memberPort))))
		w.Needs = append(w.Needs, port)
		w.create = func(ctx context.Context) (string, error) {
			pool := s.resolve(f.pool)
			options := pools.CreateMemberOpts{
				Name: s.mark.of(key), Address: addressText(s.address(port)), ProtocolPort: f.memberPort, SubnetID: s.resolve(l.primary.subnet),
			}
			return createPart(ctx, s.memberTable(func() []string { return []string{pool} }), key, f.balancer, func() (*pools.Member, error) {
				made, err := pools.CreateMember(ctx, s.octavia, pool, options).Extract()
				if err == nil {
					made.PoolID = pool
				}
				return made, err
			})
		}
	}
}
