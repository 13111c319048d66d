package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

const kindInterface = "router-interface"

// interfaceKind joins networks to the router. Each interface is a port that muster makes first, as Neutron's own would have no mark.
//
// muster adds no route. Those that others add, such as a cloud controller's to each node's pods, keep an interface on its router.
type interfaceKind struct {
	*scope
	networks *networkKind
	routers  *routerKind
}

func (k *interfaceKind) describe() {
	for p, o := range tableOf[port](k.found).owned(kindInterface) {
		p.describe(o, k.spec)
		if p.DeviceID == "" {
			o.Unfinished = "is not on the router yet"
			continue
		}
		o.Fields = append(o.Fields, field("router", p.DeviceID))
		o.holds = append(o.holds, p.DeviceID)
		o.remove = func(ctx context.Context) error { return k.remove(ctx, p) }
		// Routes go with an interface from the cluster's router, and are never taken from another.
		if names := k.routesThrough(p); len(names) > 0 && k.found.objects[p.DeviceID] == nil {
			o.obstacle = fmt.Errorf("router %s, which muster did not make, has routes through it (%s): remove each first, with "+
				"openstack router unset --route destination=RANGE,gateway=ADDRESS %[1]s", p.DeviceID, listOf(names))
		}
	}
}

func (k *interfaceKind) want() error {
	for _, b := range k.networks.blueprints() {
		if k.routers.routed() && b.Gateway.IsValid() && !b.unrouted {
			k.routers.routing = append(k.routers.routing, k.wantInterface(k.routers.router, b, k.networks.segments[b.Name]))
		}
	}
	return nil
}

func (k *interfaceKind) wantInterface(router ref, b blueprint, on segment) plan.Key {
	key := keyOf(kindInterface, b.Name)
	w := k.wanted.add(key, fixed(refField("router", router)), fixed(refField("subnet", on.subnet)), fixed(field("address", b.Gateway.String())))
	w.cost = usage{quotaPorts: 1}
	w.update = func(ctx context.Context, id string) error {
		return k.conn.RetryOnConflict(ctx, func() error {
			current, err := tableOf[port](k.found).get(ctx, id)
			if err != nil || (current != nil && current.DeviceID != "") {
				return err
			}
			return routers.AddInterface(ctx, k.neutron.client, k.found.resolve(router), routers.AddInterfaceOpts{PortID: id}).Err
		})
	}
	w.create = func(ctx context.Context) (string, error) {
		options := ports.CreateOpts{
			Name: b.stem + "-subnet-router-port", Description: k.mark.of(key), NetworkID: k.found.resolve(on.network),
			FixedIPs: []ports.IP{{SubnetID: k.found.resolve(on.subnet), IPAddress: b.Gateway.String()}}, SecurityGroups: &[]string{},
		}
		if !k.neutron.extensions["security-group"] {
			options.SecurityGroups = nil
		}
		_, id, err := createPort(ctx, tableOf[port](k.found), key, options)
		if err != nil {
			return "", err
		}
		return id, w.update(ctx, id)
	}
	return key
}

func (k *interfaceKind) remove(ctx context.Context, p *port) error {
	all := tableOf[port](k.found)
	err := k.routers.releaseFloatingIPs(ctx, func(f floatingips.FloatingIP) bool {
		return !slices.ContainsFunc(all.rows, func(target port) bool { return target.ID == f.PortID && target.NetworkID != p.NetworkID })
	})
	if err != nil {
		return err
	}
	err = k.conn.RetryOnConflict(ctx, func() error {
		if err := k.clearRoutes(ctx, p); err != nil {
			return err
		}
		return session.IgnoreGone(routers.RemoveInterface(ctx, k.neutron.client, p.DeviceID, routers.RemoveInterfaceOpts{PortID: p.ID}).Err)
	})
	if err != nil {
		return err
	}
	// Some Neutron drivers only release a port that they did not make.
	return all.remove(ctx, p.ID)
}

func (k *interfaceKind) noteLosses(losses []*loss) {
	for _, l := range losses {
		if p := tableOf[port](k.found).own[l.ID]; l.Kind == kindInterface && l.obstacle == nil {
			l.loses("routes", k.routesThrough(p))
		}
	}
}

// leadsThrough reports whether a route's next hop is on the subnet of a router's port.
func (k *interfaceKind) leadsThrough(route routers.Route, p *port) bool {
	subnet := k.networks.subnets.row(p.fixedIP(k.spec).SubnetID)
	if subnet == nil {
		return false
	}
	cidr, _ := netip.ParsePrefix(subnet.CIDR) // the zero range holds no address
	return cidr.Contains(parseAddress(route.NextHop))
}

func (k *interfaceKind) routesThrough(p *port) (names []string) {
	for _, route := range cmp.Or(k.routers.table.row(p.DeviceID), &routers.Router{}).Routes {
		if k.leadsThrough(route, p) {
			names = append(names, route.DestinationCIDR+" via "+route.NextHop)
		}
	}
	return names
}

// clearRoutes removes the routes through an interface, if the router is the cluster's. It makes one attempt.
func (k *interfaceKind) clearRoutes(ctx context.Context, p *port) error {
	if k.found.object(p.DeviceID) == nil {
		return nil
	}
	current, err := k.routers.table.get(ctx, p.DeviceID)
	if err != nil || current == nil {
		return err
	}
	left := slices.DeleteFunc(slices.Clone(current.Routes), func(r routers.Route) bool { return k.leadsThrough(r, p) })
	if len(left) == len(current.Routes) {
		return nil
	}
	options := routers.UpdateOpts{Routes: &left}
	if current.RevisionNumber > 0 {
		options.RevisionNumber = &current.RevisionNumber
	}
	return routers.Update(ctx, k.neutron.client, p.DeviceID, options).Err
}
