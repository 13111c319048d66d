package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"

	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

const (
	// driverOVN has one method of balancing, no filter and no idle time-outs. It keeps the client's address, so the members'
	// security groups apply.
	driverOVN = "ovn"
	// These tags on a load balancer record what its driver has answered with 501, so that no later plan asks for it again.
	noMonitorsTag = ownPrefix + "no-monitors"
	noTimeoutsTag = ownPrefix + "no-timeouts"
)

// driver is what a load balancer's provider driver can do.
type driver struct {
	name string
	tags []string
}

func (d driver) filters() bool     { return d.name != driverOVN }
func (d driver) hasMonitors() bool { return !slices.Contains(d.tags, noMonitorsTag) }
func (d driver) hasTimeouts() bool {
	return d.name != driverOVN && !slices.Contains(d.tags, noTimeoutsTag)
}

// surveyedDriver is that of the load balancer that exists. Before there is one, Octavia does not say which is its default.
func (s *survey) surveyedDriver() driver {
	named := s.cloud.LoadBalancer.Provider
	for _, b := range s.balancers.rows {
		if b.ID == s.id(balancerKey) && (named == "" || named == b.Provider) {
			return driver{b.Provider, b.Tags}
		}
	}
	return driver{name: named}
}

// currentDriver asks the load balancer, which may have been made since the survey.
func (s *survey) currentDriver(ctx context.Context) (driver, error) {
	b, err := s.balancers.fetch(ctx, s.id(balancerKey))
	if err != nil || b == nil {
		return driver{}, cmp.Or(err, errVanished)
	}
	return driver{b.Provider, b.Tags}, nil
}

// tagBalancer keeps the tags of others.
func (s *survey) tagBalancer(ctx context.Context, tag string) error {
	id := s.id(balancerKey)
	return s.changeBalancer(ctx, id, func() error {
		return s.conn.Insist(ctx, func() error {
			current, err := s.balancers.get(ctx, id)
			if err != nil || current == nil || slices.Contains(current.Tags, tag) {
				return err
			}
			return loadbalancers.Update(ctx, s.octavia, id, loadbalancers.UpdateOpts{Tags: new(append(current.Tags, tag))}).Err
		})
	})
}

// explainRole adds the usual cause to a refusal by Octavia's policy. A full quota gets a 403 too.
func explainRole(err error) error {
	if !session.Is(err, http.StatusForbidden) || strings.Contains(strings.ToLower(err.Error()), "quota") {
		return err
	}
	return fmt.Errorf("%w: Octavia may want the role load-balancer_member, as it does by default up to 2024.1; "+
		"ask the cloud's administrator for it, and make any application credential anew", err)
}
