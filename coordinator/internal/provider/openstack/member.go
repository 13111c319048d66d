package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const kindMember = plan.Member

// membersOf joins a pool's id and a member's into the member's id in muster, which is also its path under the pools.
const membersOf = "/members/"

// memberKind puts nodes in the load balancers' pools.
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

// poolsWithMembers returns the cluster's own pools, and those of the load balancers that the spec names.
// Members that are left in any other pool are found by their recorded ids.
func (k *memberKind) poolsWithMembers() (ids []string) {
	var named []string
	for _, b := range k.balancers.table.rows {
		isNamed := func(given *balancer) bool {
			return given.Existing != "" && (given.Existing == b.Name || given.Existing == b.ID)
		}
		if slices.ContainsFunc(k.balancers.all, isNamed) {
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

// wantFor follows a node's allocated address, not its server. Whether a member is enabled is left to EnableMembers.
func (k *memberKind) wantFor(node cluster.Node) error {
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
		if !slices.Contains(f.of.Members, node.Role.Name) {
			continue
		}
		key := plan.MemberKey(node.Name, f.Name)
		w := k.fronts.wantPart(f, key, fixed(refField("pool", f.pool)), fixed(field("address", address)), fixed(field("port", strconv.Itoa(f.MemberPort))))
		w.Needs = append(w.Needs, port)
		w.create = func(ctx context.Context) (string, error) {
			pool := k.found.resolve(f.pool)
			options := pools.CreateMemberOpts{
				Name: k.mark.of(key), Address: addressText(k.found.address(port)), ProtocolPort: f.MemberPort, SubnetID: k.found.resolve(primary.subnet),
			}
			if f.of.FollowsReadiness && k.request.Serves != nil && !k.request.Serves(node.Name) {
				options.AdminStateUp = new(false)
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

// listFrom is the number of members from which a list of their pool is cheaper than a look at each.
const listFrom = 8

// EnableMembers implements provider.Pooler.
func (c *cloud) EnableMembers(ctx context.Context, request provider.Cluster, balancerID string, enabled map[string]bool) error {
	s, err := c.open(ctx, request)
	if err != nil {
		return err
	}
	if err := s.octavia.connect(ctx); err != nil {
		return err
	}
	k := each[*memberKind](s.kinds)[0]
	current, err := k.read(ctx, slices.Sorted(maps.Keys(enabled)))
	if err != nil {
		return fmt.Errorf("cannot read the members: %w", err)
	}
	// Those that return go first, so that a pool is never emptier than it has to be.
	slices.SortStableFunc(current, func(a, b pools.Member) int { return cmp.Compare(btoi(a.AdminStateUp), btoi(b.AdminStateUp)) })
	for _, m := range current {
		wanted := enabled[k.table.identify(&m).id]
		if m.AdminStateUp == wanted || !k.mark.owns(m.Name) {
			continue
		}
		if err := k.enable(ctx, balancerID, m, wanted); err != nil {
			return err
		}
	}
	// An earlier call may have ended before its change had taken effect.
	_, err = k.balancers.settle(ctx, balancerID)
	return err
}

// read returns those of some members that exist.
func (k *memberKind) read(ctx context.Context, ids []string) ([]pools.Member, error) {
	var poolIDs []string
	for _, id := range ids {
		pool, _, _ := strings.Cut(id, membersOf)
		poolIDs = append(poolIDs, pool)
	}
	t := k.memberTable(func() []string { return slices.Compact(poolIDs) })
	if len(ids) >= listFrom {
		rows, err := session.Fetch(ctx, k.conn, func() ([]pools.Member, error) { return t.list(ctx) })
		if err != nil {
			return nil, err
		}
		wanted := plan.SetOf(ids)
		t.rows = slices.DeleteFunc(rows, func(m pools.Member) bool { return !wanted[t.identify(&m).id] })
	}
	err := t.confirm(ctx, ids)
	return t.rows, err
}

func (k *memberKind) enable(ctx context.Context, balancerID string, m pools.Member, enabled bool) error {
	// One in ERROR would refuse the change for minutes, and not say why.
	if err := k.balancers.await(ctx, balancerID); err != nil {
		return err
	}
	return k.balancers.change(ctx, balancerID, func() error {
		return k.conn.Write(ctx, func() error {
			return session.IgnoreGone(pools.UpdateMember(ctx, k.octavia.client, m.PoolID, m.ID, pools.UpdateMemberOpts{AdminStateUp: &enabled}).Err)
		})
	})
}
