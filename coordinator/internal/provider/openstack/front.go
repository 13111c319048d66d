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
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const (
	// servicePort is where pods expect the API, on the first service address.
	servicePort = 443
	// idleMilliseconds outlasts a watch or a quiet kubectl exec, which Octavia's default of 50 seconds cuts off.
	idleMilliseconds = int(time.Hour / time.Millisecond)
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
		return fmt.Errorf("the load balancer cannot filter by source: choose another loadBalancer.provider, "+
			"or set loadBalancer.filter to false, which lets in anyone who can reach it: %w", err)
	}
	return err
}

// idleField takes a longer time, which someone else must have set, for muster's own.
func idleField(milliseconds int) plan.Field {
	return field("idleTimeout", (time.Duration(min(milliseconds, idleMilliseconds)) * time.Millisecond).String())
}

// setListener calls set with what the load balancer's driver can do: a filter, and an idle time-out unless that is nil.
func (s *survey) setListener(ctx context.Context, f *front, set func(sources []string, idle *int) error) error {
	d, err := s.currentDriver(ctx)
	if err != nil {
		return err
	}
	var sources []string
	if d.filters() {
		sources = f.sources
	}
	if !d.hasTimeouts() {
		return explainFilter(set(sources, nil))
	}
	err = set(sources, new(idleMilliseconds))
	unknown := session.Is(err, http.StatusBadRequest) && strings.Contains(err.Error(), "timeout_")
	if !unknown && !session.Is(err, http.StatusNotImplemented) {
		return explainFilter(err)
	}
	if err := set(sources, nil); err != nil {
		return explainFilter(err)
	}
	return s.tagBalancer(ctx, noTimeoutsTag)
}

func (s *survey) wantListener(f *front, d driver, name string) ref {
	key := keyOf(kindListener, f.name)
	w := s.want(key, fixed(refField("loadBalancer", f.balancer)), fixed(field("port", strconv.Itoa(f.port))))
	if d.filters() {
		w.Fields = append(w.Fields, sourcesField(f.sources))
	}
	// A cluster that the first release made keeps its listeners as they are until a file is applied.
	if d.hasTimeouts() && !s.cluster.Rules.OpenByDefault {
		w.Fields = append(w.Fields, idleField(idleMilliseconds))
	}
	w.create = func(ctx context.Context) (id string, err error) {
		err = s.setListener(ctx, f, func(sources []string, idle *int) (err error) {
			options := listeners.CreateOpts{
				Name: name, Description: s.mark.of(key), LoadbalancerID: s.resolve(f.balancer), Protocol: listeners.ProtocolTCP,
				ProtocolPort: f.port, AllowedCIDRs: sources, TimeoutClientData: idle, TimeoutMemberData: idle,
			}
			id, err = createPart(ctx, s.listeners, key, f.balancer, func() (*listeners.Listener, error) {
				return listeners.Create(ctx, s.octavia, options).Extract()
			})
			return err
		})
		return id, err
	}
	w.update = func(ctx context.Context, id string) error {
		return s.setListener(ctx, f, func(sources []string, idle *int) error {
			return s.changeBalancer(ctx, s.resolve(f.balancer), func() error {
				return s.conn.Insist(ctx, func() error { return s.mendListener(ctx, id, sources, idle) })
			})
		})
	}
	return ref{key: key}
}

// mendListener sends only what differs, as an Octavia or a driver may refuse a field that it does not know.
func (s *survey) mendListener(ctx context.Context, id string, sources []string, idle *int) error {
	current, err := s.listeners.get(ctx, id)
	if err != nil || current == nil {
		return cmp.Or(err, errVanished)
	}
	var options listeners.UpdateOpts
	if sourcesField(sources).Value != sourcesField(current.AllowedCIDRs).Value {
		options.AllowedCIDRs = new(append([]string{}, sources...))
	}
	if idle != nil && current.TimeoutClientData < *idle {
		options.TimeoutClientData = idle
	}
	if idle != nil && current.TimeoutMemberData < *idle {
		options.TimeoutMemberData = idle
	}
	if options.AllowedCIDRs == nil && options.TimeoutClientData == nil && options.TimeoutMemberData == nil {
		return nil
	}
	return listeners.Update(ctx, s.octavia, id, options).Err
}

func (s *survey) wantFront(f *front, d driver) {
	f.balancer, f.pool = ref{key: balancerKey}, ref{key: keyOf(kindPool, f.name)}
	stem := s.cloud.Prefix + "-" + f.name + "-lb"
	listener := s.wantListener(f, d, stem+"-listener")

	s.want(f.pool.key, fixed(refField("listener", listener))).create = func(ctx context.Context) (string, error) {
		current, err := s.currentDriver(ctx)
		if err != nil {
			return "", err
		}
		options := pools.CreateOpts{
			Name: stem + "-pool", Description: s.mark.of(f.pool.key), ListenerID: s.resolve(listener),
			Protocol: pools.ProtocolTCP, LBMethod: pools.LBMethodRoundRobin,
		}
		if current.name == driverOVN {
			options.LBMethod = pools.LBMethodSourceIpPort
		}
		return createPart(ctx, s.pools, f.pool.key, f.balancer, func() (*pools.Pool, error) {
			return pools.Create(ctx, s.octavia, options).Extract()
		})
	}
	if d.hasMonitors() {
		s.wantMonitor(f)
	}
}

func (s *survey) wantMonitor(f *front) {
	key := keyOf(kindMonitor, f.name)
	s.want(key, fixed(refField("pool", f.pool))).create = func(ctx context.Context) (string, error) {
		options := monitors.CreateOpts{
			Name: s.mark.of(key), PoolID: s.resolve(f.pool), Type: monitors.TypeTCP, Delay: 5, Timeout: 4, MaxRetries: 2,
		}
		id, err := createPart(ctx, s.monitors, key, f.balancer, func() (*monitors.Monitor, error) {
			return monitors.Create(ctx, s.octavia, options).Extract()
		})
		if session.Is(err, http.StatusNotImplemented) {
			return "", s.tagBalancer(ctx, noMonitorsTag)
		}
		return id, err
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
