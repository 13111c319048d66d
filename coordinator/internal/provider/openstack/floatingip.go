package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

func (s *survey) haveFloatingIPs() {
	var interfaces []string
	for id, o := range s.objects {
		if o.Kind == kindInterface {
			interfaces = append(interfaces, id)
		}
	}
	for f, o := range s.floatingIPs.owned() {
		target := f.PortID
		for _, b := range s.balancers.rows {
			if f.PortID != "" && b.VipPortID == f.PortID {
				target = b.ID
			}
		}
		o.Fields = []plan.Field{field("pool", f.FloatingNetworkID), field("target", target)}
		o.address, o.inUse, o.cost = parseAddress(f.FloatingIP), f.PortID != "", usage{quotaFloatingIPs: 1}
		o.Precious, o.created = true, f.CreatedAt // it cannot be had again
		o.holds = append([]string{target}, interfaces...)
	}
}

// wantFloatingIP always allocates: a free address in the project may be one that somebody is keeping.
// The target is a port, or the load balancer.
func (s *survey) wantFloatingIP(key plan.Key, target ref, l *layout) {
	pool := l.pools[0].ID
	for _, candidate := range l.pools {
		if candidate.ID == s.has(key, "pool") {
			pool = candidate.ID
		}
	}
	w := s.want(key, fixed(field("pool", pool)), refField("target", target))
	w.Needs, w.cost = l.routing, usage{quotaFloatingIPs: 1}
	w.create = func(ctx context.Context) (string, error) {
		portID, err := s.portOf(ctx, target)
		if err != nil {
			return "", err
		}
		var refusals []error
		for _, pool := range l.pools {
			options := floatingips.CreateOpts{Description: s.mark.of(key), FloatingNetworkID: pool.ID, PortID: portID}
			made, id, err := s.floatingIPs.create(ctx, key, func() (*floatingips.FloatingIP, error) {
				return floatingips.Create(ctx, s.neutron, options).Extract()
			})
			if err == nil {
				s.note(key, facts{address: parseAddress(made.FloatingIP)})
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
		portID, err := s.portOf(ctx, target)
		if err != nil {
			return err
		}
		return s.conn.Write(ctx, func() error {
			return floatingips.Update(ctx, s.neutron, id, floatingips.UpdateOpts{PortID: &portID}).Err
		})
	}
}

// releaseFloatingIPs takes some of the cluster's addresses off their ports, as Neutron keeps a route that one uses.
// The next survey finds them loose, and they are attached again.
func (s *survey) releaseFloatingIPs(ctx context.Context, affected func(floatingips.FloatingIP) bool) error {
	for _, f := range s.floatingIPs.rows {
		if f.PortID == "" || s.object(f.ID) == nil || !affected(f) {
			continue
		}
		err := s.conn.Write(ctx, func() error {
			return session.IgnoreGone(floatingips.Update(ctx, s.neutron, f.ID, floatingips.UpdateOpts{PortID: new("")}).Err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) portOf(ctx context.Context, target ref) (string, error) {
	if target.key != balancerKey {
		return s.resolve(target), nil
	}
	balancer, err := s.balancers.fetch(ctx, s.resolve(target))
	if err != nil {
		return "", err
	}
	if balancer == nil {
		return "", errVanished
	}
	return balancer.VipPortID, nil
}
