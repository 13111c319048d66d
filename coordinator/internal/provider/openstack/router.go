package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

var routerKey = keyOf(kindRouter, "main")

// routed reports whether the networks that muster makes are joined to a router.
func (s *survey) routed() bool {
	return s.cloud.Router != "" || s.cloud.Kuryr != nil || (s.spec.Primary().Create && s.cloud.ExternalNetwork != "")
}

func (s *survey) lookUpExternal(name string) (*network, error) {
	found, err := s.networks.lookUp(name, func(n *network) bool { return n.External })
	if errors.As(err, &notFound{}) {
		return nil, fmt.Errorf("cannot find external network %q: openstack network list --external shows those that there are", name)
	}
	return found, err
}

// wantRouting fills in the layout's routing and pools.
func (s *survey) wantRouting(l *layout, blueprints []blueprint) error {
	var gateway string
	if s.cloud.ExternalNetwork != "" {
		external, err := s.lookUpExternal(s.cloud.ExternalNetwork)
		if err != nil {
			return err
		}
		if gateway = external.ID; len(s.cloud.FloatingIPPools) == 0 {
			l.pools = append(l.pools, external)
		}
	}
	for _, name := range s.cloud.FloatingIPPools {
		pool, err := s.lookUpExternal(name)
		if err != nil {
			return err
		}
		l.pools = append(l.pools, pool)
	}
	if !s.routed() {
		return nil
	}
	router := ref{key: routerKey}
	if s.cloud.Router == "" {
		s.wantRouter(gateway)
		l.routing = append(l.routing, routerKey)
	} else {
		found, err := s.routers.lookUp(s.cloud.Router, nil)
		if err != nil {
			return err
		}
		router, gateway = ref{id: found.ID}, found.GatewayInfo.NetworkID
	}
	for _, pool := range l.pools {
		if s.spec.Primary().Create && pool.ID != gateway {
			return fmt.Errorf("cannot take floating IPs from %q, as the router's gateway is not on it: name only the gateway's network, or use an existing network with a router to each pool", pool.Name)
		}
	}
	for _, b := range blueprints {
		if b.gateway.IsValid() && !b.unrouted {
			l.routing = append(l.routing, s.wantInterface(router, b, l.segments[b.name]))
		}
	}
	return nil
}

func (s *survey) haveRouters() {
	for r, o := range s.routers.owned() {
		o.Fields = []plan.Field{field("name", r.Name), field("gateway", r.GatewayInfo.NetworkID)}
		o.cost = usage{quotaRouters: 1}
	}
}

func (s *survey) wantRouter(gateway string) {
	name := s.cloud.Prefix + "-router"
	w := s.want(routerKey, field("name", name), field("gateway", gateway))
	w.cost = usage{quotaRouters: 1}
	w.create = func(ctx context.Context) (string, error) {
		options := routers.CreateOpts{Name: name, Description: s.mark.of(routerKey)}
		if gateway != "" {
			options.GatewayInfo = &routers.GatewayInfo{NetworkID: gateway}
		}
		return s.routers.createID(ctx, routerKey, func() (*routers.Router, error) { return routers.Create(ctx, s.neutron, options).Extract() })
	}
	w.update = func(ctx context.Context, id string) error {
		options := routers.UpdateOpts{Name: name}
		if old := s.has(routerKey, "gateway"); old != gateway {
			if err := s.releaseFloatingIPs(ctx, func(f floatingips.FloatingIP) bool { return f.FloatingNetworkID == old }); err != nil {
				return err
			}
			options.GatewayInfo = &routers.GatewayInfo{NetworkID: gateway}
		}
		return s.conn.Insist(ctx, func() error { return routers.Update(ctx, s.neutron, id, options).Err })
	}
}

// haveInterface describes a port that was made for a router. It is made first because Neutron's own would have no mark.
func (s *survey) haveInterface(p *port, o *object) {
	if p.DeviceID == "" {
		o.Unfinished = "is not on the router yet"
		return
	}
	o.Fields = append(o.Fields, field("router", p.DeviceID))
	o.holds = append(o.holds, p.DeviceID)
	s.guardRoutes(p, o)
	o.remove = func(ctx context.Context) error {
		err := s.releaseFloatingIPs(ctx, func(f floatingips.FloatingIP) bool {
			return !slices.ContainsFunc(s.ports.rows, func(target port) bool { return target.ID == f.PortID && target.NetworkID != p.NetworkID })
		})
		if err != nil {
			return err
		}
		err = s.conn.Insist(ctx, func() error {
			if err := s.clearRoutes(ctx, p); err != nil {
				return err
			}
			return session.IgnoreGone(routers.RemoveInterface(ctx, s.neutron, p.DeviceID, routers.RemoveInterfaceOpts{PortID: p.ID}).Err)
		})
		if err != nil {
			return err
		}
		// Some Neutron drivers only release a port that they did not make.
		return s.ports.remove(ctx, p.ID)
	}
}

func (s *survey) wantInterface(router ref, b blueprint, on segment) plan.Key {
	key := keyOf(kindInterface, b.name)
	w := s.want(key, fixed(refField("router", router)), fixed(refField("subnet", on.subnet)), fixed(field("address", b.gateway.String())))
	w.cost = usage{quotaPorts: 1}
	w.update = func(ctx context.Context, id string) error {
		return s.conn.Insist(ctx, func() error {
			current, err := s.ports.get(ctx, id)
			if err != nil || (current != nil && current.DeviceID != "") {
				return err
			}
			return routers.AddInterface(ctx, s.neutron, s.resolve(router), routers.AddInterfaceOpts{PortID: id}).Err
		})
	}
	w.create = func(ctx context.Context) (string, error) {
		options := ports.CreateOpts{
			Name: b.stem + "-subnet-router-port", Description: s.mark.of(key), NetworkID: s.resolve(on.network),
			FixedIPs: []ports.IP{{SubnetID: s.resolve(on.subnet), IPAddress: b.gateway.String()}}, SecurityGroups: &[]string{},
		}
		if !s.extensions["security-group"] {
			options.SecurityGroups = nil
		}
		_, id, err := s.createPort(ctx, key, options)
		if err != nil {
			return "", err
		}
		return id, w.update(ctx, id)
	}
	return key
}
