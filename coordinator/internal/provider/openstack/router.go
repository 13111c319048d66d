package openstack

import (
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

const kindRouter = "router"

var (
	routerKey    = keyOf(kindRouter, "main")
	quotaRouters = neutronQuota("routers", "router")
)

// routerKind makes the cluster's router, or looks one up.
type routerKind struct {
	*scope
	table    *table[routers.Router]
	networks *networkKind

	// router is zero unless the networks that muster makes are joined to one.
	router ref
	// routing has the router and its interfaces, for which servers, floating IPs and the load balancer wait.
	routing []plan.Key
	// pools are the networks that floating IPs come from.
	pools []*network
}

func newRouters(s *scope, networks *networkKind) *routerKind {
	k := &routerKind{scope: s, networks: networks}
	k.table = declare(&table[routers.Router]{service: s.neutron, path: "routers", extension: "router", kinds: []string{kindRouter},
		identify: func(r *routers.Router) identity { return identity{r.ID, r.Name, r.Description} }})
	s.neutron.require("router", "remove externalNetwork, floatingIPPools, router and kuryr",
		k.routed() || len(s.cloud.FloatingIPPools) > 0 || s.cloud.ExternalNetwork != "")
	return k
}

func (k *routerKind) list(ctx context.Context) error { return k.table.load(ctx) }

func (k *routerKind) describe() {
	for r, o := range k.table.owned(kindRouter) {
		o.Fields = []plan.Field{field("name", r.Name), field("gateway", r.GatewayInfo.NetworkID)}
		o.cost = usage{quotaRouters: 1}
	}
}

// routed reports whether the networks that muster makes are joined to a router.
func (k *routerKind) routed() bool {
	return k.cloud.Router != "" || (k.spec.Primary().Create && k.cloud.ExternalNetwork != "") ||
		slices.ContainsFunc(k.design.Networks, func(n Network) bool { return n.Gateway.IsValid() })
}

func (k *routerKind) want() error {
	var gateway string
	if k.cloud.ExternalNetwork != "" {
		external, err := k.networks.lookUpExternal(k.cloud.ExternalNetwork)
		if err != nil {
			return err
		}
		gateway = external.ID
		if len(k.cloud.FloatingIPPools) == 0 {
			k.pools = append(k.pools, external)
		}
	}
	for _, name := range k.cloud.FloatingIPPools {
		pool, err := k.networks.lookUpExternal(name)
		if err != nil {
			return err
		}
		k.pools = append(k.pools, pool)
	}
	if !k.routed() {
		return nil
	}
	if k.cloud.Router == "" {
		k.wantRouter(gateway)
		k.router, k.routing = ref{key: routerKey}, []plan.Key{routerKey}
	} else {
		found, err := k.table.lookUp(k.cloud.Router, nil)
		if err != nil {
			return err
		}
		k.router, gateway = ref{id: found.ID}, found.GatewayInfo.NetworkID
	}
	for _, pool := range k.pools {
		if k.spec.Primary().Create && pool.ID != gateway {
			return fmt.Errorf("cannot take floating IPs from %q, as the router's gateway is not on it: name only the gateway's network, or use an existing network with a router to each pool", pool.Name)
		}
	}
	return nil
}

func (k *routerKind) wantRouter(gateway string) {
	name := k.cloud.Prefix + "-router"
	w := k.wanted.add(routerKey, field("name", name), field("gateway", gateway))
	w.cost = usage{quotaRouters: 1}
	w.create = func(ctx context.Context) (string, error) {
		options := routers.CreateOpts{Name: name, Description: k.mark.of(routerKey)}
		if gateway != "" {
			options.GatewayInfo = &routers.GatewayInfo{NetworkID: gateway}
		}
		return k.table.createID(ctx, routerKey, func() (*routers.Router, error) { return routers.Create(ctx, k.neutron.client, options).Extract() })
	}
	w.update = func(ctx context.Context, id string) error {
		options := routers.UpdateOpts{Name: name}
		if old := k.found.has(routerKey, "gateway"); old != gateway {
			if err := k.releaseFloatingIPs(ctx, func(f floatingips.FloatingIP) bool { return f.FloatingNetworkID == old }); err != nil {
				return err
			}
			options.GatewayInfo = &routers.GatewayInfo{NetworkID: gateway}
		}
		return k.conn.RetryOnConflict(ctx, func() error { return routers.Update(ctx, k.neutron.client, id, options).Err })
	}
}

// releaseFloatingIPs takes some of the cluster's addresses off their ports, as Neutron keeps a route that one uses.
// The next survey finds them loose, and they are attached again.
func (k *routerKind) releaseFloatingIPs(ctx context.Context, affected func(floatingips.FloatingIP) bool) error {
	for _, f := range tableOf[floatingips.FloatingIP](k.found).rows {
		if f.PortID == "" || k.found.object(f.ID) == nil || !affected(f) {
			continue
		}
		err := k.conn.Write(ctx, func() error {
			return session.IgnoreGone(floatingips.Update(ctx, k.neutron.client, f.ID, floatingips.UpdateOpts{PortID: new("")}).Err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
