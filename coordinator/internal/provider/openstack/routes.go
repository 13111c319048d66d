package openstack

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
)

// muster adds no route. Those that others add, such as a cloud controller's to each node's pods, keep an interface on its router.

// rangeOf returns the range of a router port's subnet.
func (s *survey) rangeOf(p *port) netip.Prefix {
	id := s.fixedIP(p).SubnetID
	for _, subnet := range s.subnets.rows {
		if subnet.ID == id {
			cidr, _ := netip.ParsePrefix(subnet.CIDR) // the zero range holds no address
			return cidr
		}
	}
	return netip.Prefix{}
}

// guardRoutes names the routes through an interface. They go with it from the cluster's router, and are never taken from another.
func (s *survey) guardRoutes(p *port, o *object) {
	at := slices.IndexFunc(s.routers.rows, func(r routers.Router) bool { return r.ID == p.DeviceID })
	if at < 0 {
		return
	}
	cidr := s.rangeOf(p)
	var names []string
	for _, route := range s.routers.rows[at].Routes {
		if cidr.Contains(parseAddress(route.NextHop)) {
			names = append(names, route.DestinationCIDR+" via "+route.NextHop)
		}
	}
	if s.objects[p.DeviceID] != nil {
		o.loses("routes", names)
	} else if len(names) > 0 {
		o.obstacle = fmt.Errorf("router %s, which muster did not make, has routes through it (%s): remove each first, with "+
			"openstack router unset --route destination=RANGE,gateway=ADDRESS %[1]s", p.DeviceID, listOf(names))
	}
}

// clearRoutes removes the routes through an interface, if the router is the cluster's. It makes one attempt.
func (s *survey) clearRoutes(ctx context.Context, p *port) error {
	if s.object(p.DeviceID) == nil {
		return nil
	}
	current, err := s.routers.get(ctx, p.DeviceID)
	if err != nil || current == nil {
		return err
	}
	cidr := s.rangeOf(p)
	left := slices.DeleteFunc(slices.Clone(current.Routes), func(r routers.Route) bool { return cidr.Contains(parseAddress(r.NextHop)) })
	if len(left) == len(current.Routes) {
		return nil
	}
	options := routers.UpdateOpts{Routes: &left}
	if current.RevisionNumber > 0 {
		options.RevisionNumber = &current.RevisionNumber
	}
	return routers.Update(ctx, s.neutron, p.DeviceID, options).Err
}
