package openstack

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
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
	k.table = declare(k.memberTable(k.queries))
	return k
}

// memberQuery asks for the members of a pool: all of them, or those with a name.
type memberQuery struct{ pool, name string }

// memberTable has the members that some queries give: Octavia has no list of all members.
func (k *memberKind) memberTable(queries func() []memberQuery) *table[pools.Member] {
	t := &table[pools.Member]{service: k.octavia, path: "lbaas/pools", nodeKinds: []string{kindMember}, listsScope: true,
		identify: func(m *pools.Member) identity { return identity{m.PoolID + membersOf + m.ID, m.Name, m.Name} }}
	t.list = func(ctx context.Context) (all []pools.Member, err error) {
		for _, q := range queries() {
			var filter url.Values
			if q.name != "" {
				filter = url.Values{"name": {q.name}}
			}
			members, err := collection[pools.Member](k.octavia.client, "lbaas/pools/"+q.pool+"/members").List(ctx, filter)
			if session.IgnoreGone(err) != nil {
				return nil, err
			}
			for _, m := range members {
				m.PoolID = q.pool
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

// queries cover the cluster's own pools, and those of the load balancers that the spec names.
// Members that are left in any other pool are found by their recorded ids.
func (k *memberKind) queries() (all []memberQuery) {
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
		key, own := k.mark.read(p.Description)
		joined := slices.ContainsFunc(p.Loadbalancers, func(b pools.LoadBalancerID) bool { return slices.Contains(named, b.ID) })
		if k.request.Only == nil && (own || joined) {
			all = append(all, memberQuery{pool: p.ID})
		} else if own {
			// Members come and go in a rollout, so one may not be recorded.
			for _, node := range slices.Sorted(maps.Keys(k.request.Only)) {
				all = append(all, memberQuery{p.ID, k.mark.of(plan.MemberKey(node, key.Name))})
			}
		}
	}
	return all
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
		if isPending(m.ProvisioningStatus) && o.Broken == "" {
			o.Unfinished = "is still " + m.ProvisioningStatus
		}
		remove := o.remove
		o.remove = func(ctx context.Context) error {
			if err := remove(ctx); err != nil {
				return err
			}
			return k.await(ctx, o.ID, mayYetGo)
		}
	}
	for _, m := range k.table.rows {
		k.balancers.guard(kindMember, k.table.identify(&m), m.PoolID, k.fronts.balancerOf[m.PoolID])
	}
}

// wantFor follows a node's allocated address, not its server.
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
		if wish := k.wishFor(node, f); wish == provider.OutOfPools || (wish == provider.AsTheyAre && k.found.kept[key] == nil) {
			continue
		}
		w := k.fronts.wantPart(f, key, fixed(refField("pool", f.pool)), fixed(field("address", address)), fixed(field("port", strconv.Itoa(f.MemberPort))))
		w.Needs = append(w.Needs, port)
		w.update = func(ctx context.Context, id string) error { return k.await(ctx, id, isPending) }
		w.create = func(ctx context.Context) (string, error) {
			if k.wishFor(node, f) != provider.InPools { // a plan knows nothing yet of a node that it adds
				return "", nil
			}
			return k.balancers.monitored(ctx, f.of, func() (string, error) { return k.create(ctx, key, f, k.found.address(port)) })
		}
	}
	return nil
}

func (k *memberKind) wishFor(node cluster.Node, f *front) provider.Wish {
	if !f.of.FollowsReadiness {
		return provider.InPools
	}
	return k.request.WishFor(node.Name)
}

func (k *memberKind) create(ctx context.Context, key plan.Key, f *front, address netip.Addr) (string, error) {
	pool := k.found.resolve(f.pool)
	options := pools.CreateMemberOpts{
		Name: k.mark.of(key), Address: addressText(address), ProtocolPort: f.MemberPort, SubnetID: k.found.resolve(k.balancers.networks.primary.subnet),
	}
	t := k.memberTable(func() []memberQuery { return []memberQuery{{pool, options.Name}} })
	id, err := createPart(ctx, k.balancers, t, key, f.balancer, func() (*pools.Member, error) {
		made, err := pools.CreateMember(ctx, k.octavia.client, pool, options).Extract()
		if err == nil {
			made.PoolID = pool
		} else if session.Is(err, http.StatusConflict) {
			// A run that was called off may have made it since the survey.
			if late, _ := t.find(ctx, key); late != nil {
				return late, nil
			}
		}
		return made, err
	})
	if err != nil {
		return id, err
	}
	return id, k.await(ctx, id, isPending)
}

// await watches the member itself, since a node's turn begins as soon as it has gone, and the next as soon as it is back.
func (k *memberKind) await(ctx context.Context, id string, busy func(status string) bool) error {
	status, err := k.balancers.watch(ctx, func() (string, error) {
		m, err := k.table.fetch(ctx, id)
		return cmp.Or(m, &pools.Member{}).ProvisioningStatus, err
	}, busy)
	if status == "ERROR" {
		return errors.New("it went to ERROR, and Octavia tells only the cloud's administrator why")
	}
	return err
}
