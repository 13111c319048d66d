package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/pkg/cluster"
)

const (
	// servicePort is where pods expect the API, on the first service address.
	servicePort = 443
	// driverOVN has one method of balancing and no filter. It keeps the client's address, so the members' security groups apply.
	driverOVN = "ovn"
)

// front is a port of the load balancer, with the pool behind it.
type front struct {
	name             string
	port, memberPort int
	// sources are the ranges that may connect. With none, anyone may.
	sources        []string
	balancer, pool ref
}

func frontsOf(spec *cluster.Spec, cloud cluster.OpenStack) []front {
	if cloud.LoadBalancer == nil {
		return nil
	}
	api, config := sourcesOf(spec, cloud)
	fronts := []front{{name: "api", port: spec.APIPort, memberPort: spec.APIPort, sources: api}}
	if spec.BootstrapRole() != nil {
		fronts = append(fronts, front{name: "config", port: spec.Endpoint.Port, memberPort: spec.Endpoint.Port, sources: config})
	}
	if cloud.Kuryr != nil && spec.APIPort != servicePort {
		fronts = append(fronts, front{name: "service", port: servicePort, memberPort: spec.APIPort, sources: api})
	}
	return fronts
}

// sourcesOf repeats the masters' security group, which sees only the load balancer's own address.
func sourcesOf(spec *cluster.Spec, cloud cluster.OpenStack) (api, config []string) {
	if !enabled(cloud.LoadBalancer.Filter) || cloud.LoadBalancer.Provider == driverOVN {
		return nil, nil
	}
	home, clients := spec.Primary().CIDR, slices.Clone(cloud.Ingress.API)
	if kuryr := cloud.Kuryr; kuryr != nil {
		home, clients = kuryr.ServiceCIDR, append(clients, kuryr.PodCIDR)
	}
	inside := func(others ...netip.Prefix) (ranges []string) {
		for _, r := range append(others, home, spec.Primary().CIDR) {
			if r.Addr().Is6() == home.Addr().Is6() { // Octavia refuses the other family
				ranges = append(ranges, r.Masked().String())
			}
		}
		slices.Sort(ranges)
		return slices.Compact(ranges)
	}
	if len(cloud.Ingress.API) > 0 {
		api = inside(clients...)
	}
	return api, inside()
}

func sourcesField(ranges []string) plan.Field {
	return field("sources", cmp.Or(strings.Join(slices.Sorted(slices.Values(ranges)), ","), "anywhere"))
}

// explainFilter adds the way out to the refusal of an Octavia, or of a driver, that cannot filter.
func explainFilter(err error) error {
	if session.Is(err, http.StatusBadRequest, http.StatusNotImplemented) && strings.Contains(err.Error(), "allowed_cidrs") {
		return fmt.Errorf("the load balancer cannot filter by source: set loadBalancer.provider if its driver is ovn, "+
			"or else loadBalancer.filter to false, which lets in anyone who can reach it: %w", err)
	}
	return err
}

func (s *survey) wantFront(f *front) {
	listener, monitor := ref{key: keyOf(kindListener, f.name)}, keyOf(kindMonitor, f.name)
	f.balancer, f.pool = ref{key: balancerKey}, ref{key: keyOf(kindPool, f.name)}
	stem := s.cloud.Prefix + "-" + f.name + "-lb"

	w := s.want(listener.key, fixed(refField("loadBalancer", f.balancer)), fixed(field("port", strconv.Itoa(f.port))), sourcesField(f.sources))
	w.create = func(ctx context.Context) (string, error) {
		options := listeners.CreateOpts{
			Name: stem + "-listener", Description: s.mark.of(listener.key), LoadbalancerID: s.resolve(f.balancer),
			Protocol: listeners.ProtocolTCP, ProtocolPort: f.port, AllowedCIDRs: f.sources,
		}
		id, err := createPart(ctx, s.listeners, listener.key, f.balancer, func() (*listeners.Listener, error) {
			return listeners.Create(ctx, s.octavia, options).Extract()
		})
		return id, explainFilter(err)
	}
	w.update = func(ctx context.Context, id string) error {
		options := listeners.UpdateOpts{AllowedCIDRs: new(append([]string{}, f.sources...))}
		return explainFilter(s.changeBalancer(ctx, s.resolve(f.balancer), func() error {
			return s.conn.Insist(ctx, func() error { return listeners.Update(ctx, s.octavia, id, options).Err })
		}))
	}
	s.want(f.pool.key, fixed(refField("listener", listener))).create = func(ctx context.Context) (string, error) {
		options := pools.CreateOpts{
			Name: stem + "-pool", Description: s.mark.of(f.pool.key), ListenerID: s.resolve(listener),
			Protocol: pools.ProtocolTCP, LBMethod: pools.LBMethodRoundRobin,
		}
		if s.cloud.LoadBalancer.Provider == driverOVN {
			options.LBMethod = pools.LBMethodSourceIpPort
		}
		return createPart(ctx, s.pools, f.pool.key, f.balancer, func() (*pools.Pool, error) { return pools.Create(ctx, s.octavia, options).Extract() })
	}
	s.want(monitor, fixed(refField("pool", f.pool))).create = func(ctx context.Context) (string, error) {
		options := monitors.CreateOpts{Name: s.mark.of(monitor), PoolID: s.resolve(f.pool), Type: monitors.TypeTCP, Delay: 5, Timeout: 4, MaxRetries: 2}
		return createPart(ctx, s.monitors, monitor, f.balancer, func() (*monitors.Monitor, error) {
			return monitors.Create(ctx, s.octavia, options).Extract()
		})
	}
}

// lookUpFronts finds the pool behind each front's port on an existing load balancer.
func (s *survey) lookUpFronts(fronts []front) error {
	balancer, err := s.balancers.lookUp(s.cloud.LoadBalancer.Name, nil)
	if err != nil {
		return err
	}
	if s.kept[balancerKey] == nil {
		s.note(balancerKey, facts{address: parseAddress(balancer.VipAddress)})
	}
	var problems []error
	for i := range fronts {
		f := &fronts[i]
		f.balancer = ref{id: balancer.ID}
		for _, l := range s.listeners.rows {
			if l.ProtocolPort == f.port && len(l.Loadbalancers) > 0 && l.Loadbalancers[0].ID == balancer.ID {
				f.pool.id = cmp.Or(f.pool.id, l.DefaultPoolID)
			}
		}
		if f.pool.id == "" {
			problems = append(problems, fmt.Errorf("cannot use load balancer %q: it needs a listener on port %d with a default pool", s.cloud.LoadBalancer.Name, f.port))
		}
	}
	return errors.Join(problems...)
}
