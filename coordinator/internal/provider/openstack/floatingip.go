package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const (
	kindFloatingIP        = "floating-ip"
	kindBalancerIP        = "load-balancer-ip"
	kindVirtualFloatingIP = "virtual-floating-ip"
)

var quotaFloatingIPs = neutronQuota("floating IPs", "floatingip")

// floatingIPKind gives the nodes, the load balancers and the virtual IPs their public addresses.
type floatingIPKind struct {
	*scope
	table     *table[floatingips.FloatingIP]
	routers   *routerKind
	balancers *balancerKind
}

func newFloatingIPs(s *scope, routers *routerKind, balancers *balancerKind) *floatingIPKind {
	return &floatingIPKind{s, declare(&table[floatingips.FloatingIP]{
		service: s.neutron, path: "floatingips", extension: "router", inProject: true,
		nodeKinds: []string{kindFloatingIP}, kinds: []string{kindBalancerIP, kindVirtualFloatingIP},
		identify: func(f *floatingips.FloatingIP) identity { return identity{f.ID, f.FloatingIP, f.Description} },
	}), routers, balancers}
}

func (k *floatingIPKind) list(ctx context.Context) error { return k.table.load(ctx) }

func (k *floatingIPKind) describe() {
	var interfaces []string
	for id, o := range k.found.objects {
		if o.Kind == kindInterface {
			interfaces = append(interfaces, id)
		}
	}
	for f, o := range k.table.owned(kindFloatingIP, kindBalancerIP, kindVirtualFloatingIP) {
		target := k.targetOf(f)
		o.Fields = []plan.Field{field("pool", f.FloatingNetworkID), field("target", target)}
		o.address, o.inUse, o.cost = parseAddress(f.FloatingIP), f.PortID != "", usage{quotaFloatingIPs: 1}
		o.Precious, o.created = true, f.CreatedAt // it cannot be had again
		o.holds = append([]string{target}, interfaces...)
	}
}

// targetOf returns the id of the load balancer that has a floating IP, or else that of its port.
func (k *floatingIPKind) targetOf(f *floatingips.FloatingIP) string {
	for _, b := range k.balancers.table.rows {
		if f.PortID != "" && b.VipPortID == f.PortID {
			return b.ID
		}
	}
	return f.PortID
}

func (k *floatingIPKind) want() error {
	if len(k.routers.pools) == 0 {
		return nil
	}
	for _, b := range k.balancers.all {
		if b.Existing == "" && b.FloatingIP {
			k.wantFloatingIP(keyOf(kindBalancerIP, b.Name), ref{key: b.key})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(k.spec.VirtualIPs)) {
		if k.spec.VirtualIPs[name].FloatingIP {
			k.wantFloatingIP(keyOf(kindVirtualFloatingIP, name), ref{key: keyOf(kindVirtualIP, name)})
		}
	}
	return nil
}

func (k *floatingIPKind) wantFor(node cluster.Node) error {
	if key := keyOf(kindFloatingIP, node.Name); len(k.routers.pools) > 0 && enabled(node.Role.FloatingIP) {
		k.wantFloatingIP(key, firstPort(k.spec, node))
		// Put on a port that a server has already, it makes Nova read all of that server's networking again.
		k.wanted.precedeServer(node, key)
	}
	return nil
}

// wantFloatingIP always allocates: a free address in the project may be one that somebody is keeping.
// The target is a port, or a load balancer.
func (k *floatingIPKind) wantFloatingIP(key plan.Key, target ref) {
	pool := k.routers.pools[0].ID
	for _, candidate := range k.routers.pools {
		if candidate.ID == k.found.has(key, "pool") {
			pool = candidate.ID
		}
	}
	w := k.wanted.add(key, fixed(field("pool", pool)), refField("target", target))
	w.Needs, w.cost = k.routers.routing, usage{quotaFloatingIPs: 1}
	w.create = func(ctx context.Context) (string, error) {
		portID, err := k.portOf(ctx, target)
		if err != nil {
			return "", err
		}
		var refusals []error
		for _, pool := range k.routers.pools {
			options := floatingips.CreateOpts{Description: k.mark.of(key), FloatingNetworkID: pool.ID, PortID: portID}
			made, id, err := k.table.create(ctx, key, func() (*floatingips.FloatingIP, error) {
				return floatingips.Create(ctx, k.neutron.client, options).Extract()
			})
			if err == nil {
				k.found.note(key, facts{address: parseAddress(made.FloatingIP)})
				return id, nil
			}
			refusals = append(refusals, fmt.Errorf("pool %s: %w", pool.Name, err))
			// Neutron answers 400 or 409 for a pool that is used up, and 404 for one with no route to the port.
			if !session.Is(err, http.StatusBadRequest, http.StatusNotFound, http.StatusConflict) {
				break
			}
		}
		return "", errors.Join(refusals...)
	}
	w.update = func(ctx context.Context, id string) error {
		portID, err := k.portOf(ctx, target)
		if err != nil {
			return err
		}
		return k.conn.Write(ctx, func() error {
			return floatingips.Update(ctx, k.neutron.client, id, floatingips.UpdateOpts{PortID: &portID}).Err
		})
	}
}

func (k *floatingIPKind) portOf(ctx context.Context, target ref) (string, error) {
	if target.key.Kind != kindBalancer {
		return k.found.resolve(target), nil
	}
	row, err := k.balancers.table.fetch(ctx, k.found.resolve(target))
	if row == nil {
		return "", cmp.Or(err, errVanished)
	}
	return row.VipPortID, nil
}

func (k *floatingIPKind) noteLosses(losses []*loss) {
	others := map[string][]string{}
	for i, f := range k.table.rows {
		if target := k.targetOf(&k.table.rows[i]); k.table.own[f.ID] == nil {
			others[target] = append(others[target], f.FloatingIP)
		}
	}
	for _, l := range losses {
		l.releases("floating IPs", others[l.ID])
	}
}
