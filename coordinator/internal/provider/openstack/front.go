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
	kindListener = "listener"
	kindPool     = "pool"
	kindMonitor  = "monitor"

	// idleMilliseconds outlasts a watch or a quiet kubectl exec, which Octavia's default of 50 seconds cuts off.
	idleMilliseconds = int(time.Hour / time.Millisecond)
)

// front is a port of a load balancer, with the pool behind it.
type front struct {
	Front
	of *balancer
	// sources are the Sources as Octavia takes them.
	sources        []string
	balancer, pool ref
}

// hasTimeouts is false for UDP, which has no connections to time out.
func (f *front) hasTimeouts(d driver) bool { return d.hasTimeouts() && f.Port.Protocol == "tcp" }

func (f *front) protocol() string { return strings.ToUpper(f.Port.Protocol) }

// frontKind makes the listener, pool and monitor of each port of a load balancer, or looks up the pools of an existing one.
type frontKind struct {
	*scope
	balancers *balancerKind
	listeners *table[listeners.Listener]
	pools     *table[pools.Pool]
	monitors  *table[monitors.Monitor]
	listed    once

	all []*front
	// balancerOf has the id of each pool's load balancer.
	balancerOf map[string]string
}

func newFronts(s *scope, balancers *balancerKind) *frontKind {
	return &frontKind{
		scope: s, balancers: balancers, balancerOf: map[string]string{},
		listeners: declare(&table[listeners.Listener]{service: s.octavia, path: "lbaas/listeners", inProject: true, kinds: []string{kindListener},
			identify: func(l *listeners.Listener) identity { return identity{l.ID, l.Name, l.Description} }}),
		pools: declare(&table[pools.Pool]{service: s.octavia, path: "lbaas/pools", inProject: true, kinds: []string{kindPool},
			// A whole row names every member.
			fields:   []string{"id", "name", "description", "provisioning_status", "loadbalancers", "listeners"},
			identify: func(p *pools.Pool) identity { return identity{p.ID, p.Name, p.Description} }}),
		monitors: declare(&table[monitors.Monitor]{service: s.octavia, path: "lbaas/healthmonitors", inProject: true, kinds: []string{kindMonitor},
			identify: func(m *monitors.Monitor) identity { return identity{m.ID, m.Name, m.Name} }}),
	}
}

func (k *frontKind) list(ctx context.Context) error {
	return k.listed.do(ctx, func(ctx context.Context) error {
		return k.balancers.listParts(ctx, k.listeners.load, k.pools.load, k.monitors.load)
	})
}

func (k *frontKind) describe() {
	for _, p := range k.pools.rows {
		for _, b := range p.Loadbalancers {
			k.balancerOf[p.ID] = b.ID
		}
	}
	for l, o := range k.listeners.owned(kindListener) {
		var parent string
		for _, b := range l.Loadbalancers {
			parent = b.ID
		}
		o.Fields = []plan.Field{field("loadBalancer", parent), field("port", strconv.Itoa(l.ProtocolPort)), sourcesField(l.AllowedCIDRs)}
		if l.TimeoutClientData > 0 { // an old Octavia has none
			o.Fields = append(o.Fields, idleField(min(l.TimeoutClientData, l.TimeoutMemberData)))
		}
		k.balancers.describePart(o, l.ProvisioningStatus, parent)
	}
	for p, o := range k.pools.owned(kindPool) {
		var ids []string
		for _, l := range p.Listeners {
			ids = append(ids, l.ID)
		}
		o.Fields = []plan.Field{field("listener", plan.JoinIDs(ids...))}
		k.balancers.describePart(o, p.ProvisioningStatus, k.balancerOf[p.ID], ids...)
	}
	for m, o := range k.monitors.owned(kindMonitor) {
		var pool string
		for _, p := range m.Pools {
			pool = p.ID
		}
		o.Fields = []plan.Field{field("pool", pool)}
		k.balancers.describePart(o, m.ProvisioningStatus, k.balancerOf[pool], pool)
	}
	k.guardStrangers()
}

func (k *frontKind) guardStrangers() {
	for _, l := range k.listeners.rows {
		for _, b := range l.Loadbalancers {
			k.balancers.guard(kindListener, k.listeners.identify(&l), b.ID)
		}
	}
	for _, p := range k.pools.rows {
		k.balancers.guard(kindPool, k.pools.identify(&p), k.balancerOf[p.ID])
	}
	for _, m := range k.monitors.rows {
		for _, p := range m.Pools {
			k.balancers.guard(kindMonitor, k.monitors.identify(&m), p.ID, k.balancerOf[p.ID])
		}
	}
}

func (k *frontKind) want() error {
	var problems []error
	for _, b := range k.balancers.all {
		var fronts []*front
		for _, f := range b.Fronts {
			fronts = append(fronts, &front{Front: f, of: b, sources: b.filter(f.Sources)})
		}
		k.all = append(k.all, fronts...)
		if b.Existing != "" {
			problems = append(problems, k.lookUp(b, fronts))
			continue
		}
		for _, f := range fronts {
			k.wantFront(f, k.balancers.surveyedDriver(b))
		}
	}
	return errors.Join(problems...)
}

// filter returns the ranges for a listener.
func (b *balancer) filter(sources []netip.Prefix) (ranges []string) {
	if b.Provider == cluster.DriverOVN {
		return nil
	}
	for _, r := range sources {
		if r.Addr().Is6() == b.on.cidr.Addr().Is6() { // Octavia refuses the other family
			ranges = append(ranges, r.Masked().String())
		}
	}
	slices.Sort(ranges)
	return slices.Compact(ranges)
}

// wantPart adds a listener, pool, monitor or member.
func (k *frontKind) wantPart(f *front, key plan.Key, fields ...plan.Field) *want {
	f.of.parts[key] = true
	return k.wanted.add(key, fields...)
}

func sourcesField(ranges []string) plan.Field {
	return field("sources", cmp.Or(strings.Join(slices.Sorted(slices.Values(ranges)), ","), "anywhere"))
}

// explainFilter adds the way out to the refusal of an Octavia, or of a driver, that cannot filter.
func (b *balancer) explainFilter(err error) error {
	if !session.Is(err, http.StatusBadRequest, http.StatusNotImplemented) || !strings.Contains(err.Error(), "allowed_cidrs") {
		return err
	}
	return fmt.Errorf("the load balancer cannot filter by source: choose another %s.provider, "+
		"or set %[1]s.%s, which lets in anyone who can reach it: %w", b.Key, b.Unfiltered, err)
}

// idleField takes a longer time, which someone else must have set, for muster's own.
func idleField(milliseconds int) plan.Field {
	return field("idleTimeout", (time.Duration(min(milliseconds, idleMilliseconds)) * time.Millisecond).String())
}

// setListener calls set with what the load balancer's driver can do: a filter, and an idle time-out unless that is nil.
func (k *frontKind) setListener(ctx context.Context, f *front, set func(sources []string, idle *int) error) error {
	d, err := k.balancers.currentDriver(ctx, f.of)
	if err != nil {
		return err
	}
	var sources []string
	if d.filters() {
		sources = f.sources
	}
	if !f.hasTimeouts(d) {
		return f.of.explainFilter(set(sources, nil))
	}
	err = set(sources, new(idleMilliseconds))
	unknown := session.Is(err, http.StatusBadRequest) && strings.Contains(err.Error(), "timeout_")
	if !unknown && !session.Is(err, http.StatusNotImplemented) {
		return f.of.explainFilter(err)
	}
	if err := set(sources, nil); err != nil {
		return f.of.explainFilter(err)
	}
	return k.balancers.tag(ctx, f.of, noTimeoutsTag)
}

func (k *frontKind) wantListener(f *front, d driver, name string) ref {
	key := keyOf(kindListener, f.Name)
	w := k.wantPart(f, key, fixed(refField("loadBalancer", f.balancer)), fixed(field("port", strconv.Itoa(f.Port.From))))
	if d.filters() {
		w.Fields = append(w.Fields, sourcesField(f.sources))
	}
	// A cluster that the first release made keeps its listeners as they are until a file is applied.
	if f.hasTimeouts(d) && !k.request.Rules.OpenByDefault {
		w.Fields = append(w.Fields, idleField(idleMilliseconds))
	}
	w.create = func(ctx context.Context) (id string, err error) {
		err = k.setListener(ctx, f, func(sources []string, idle *int) (err error) {
			options := listeners.CreateOpts{
				Name: name, Description: k.mark.of(key), LoadbalancerID: k.found.resolve(f.balancer), Protocol: listeners.Protocol(f.protocol()),
				ProtocolPort: f.Port.From, AllowedCIDRs: sources, TimeoutClientData: idle, TimeoutMemberData: idle,
			}
			id, err = createPart(ctx, k.balancers, k.listeners, key, f.balancer, func() (*listeners.Listener, error) {
				return listeners.Create(ctx, k.octavia.client, options).Extract()
			})
			return err
		})
		return id, err
	}
	w.update = func(ctx context.Context, id string) error {
		return k.setListener(ctx, f, func(sources []string, idle *int) error {
			return k.balancers.change(ctx, k.found.resolve(f.balancer), func() error {
				return k.conn.RetryOnConflict(ctx, func() error { return k.mendListener(ctx, id, sources, idle) })
			})
		})
	}
	return ref{key: key}
}

// mendListener sends only what differs, as an Octavia or a driver may refuse a field that it does not know.
func (k *frontKind) mendListener(ctx context.Context, id string, sources []string, idle *int) error {
	current, err := k.listeners.current(ctx, id)
	if err != nil {
		return err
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
	return listeners.Update(ctx, k.octavia.client, id, options).Err
}

func (k *frontKind) wantFront(f *front, d driver) {
	f.balancer, f.pool = ref{key: f.of.key}, ref{key: keyOf(kindPool, f.Name)}
	stem := k.cloud.Prefix + "-" + strings.ReplaceAll(f.Name, "/", "-") + "-lb"
	listener := k.wantListener(f, d, stem+"-listener")

	k.wantPart(f, f.pool.key, fixed(refField("listener", listener))).create = func(ctx context.Context) (string, error) {
		current, err := k.balancers.currentDriver(ctx, f.of)
		if err != nil {
			return "", err
		}
		options := pools.CreateOpts{
			Name: stem + "-pool", Description: k.mark.of(f.pool.key), ListenerID: k.found.resolve(listener),
			Protocol: pools.Protocol(f.protocol()), LBMethod: pools.LBMethodRoundRobin,
		}
		if current.name == cluster.DriverOVN {
			options.LBMethod = pools.LBMethodSourceIpPort
		}
		return createPart(ctx, k.balancers, k.pools, f.pool.key, f.balancer, func() (*pools.Pool, error) {
			return pools.Create(ctx, k.octavia.client, options).Extract()
		})
	}
	if d.hasMonitors() {
		k.wantMonitor(f)
	}
}

func (k *frontKind) wantMonitor(f *front) {
	key := keyOf(kindMonitor, f.Name)
	k.wantPart(f, key, fixed(refField("pool", f.pool))).create = func(ctx context.Context) (string, error) {
		options := monitors.CreateOpts{
			Name: k.mark.of(key), PoolID: k.found.resolve(f.pool), Type: monitors.TypeTCP, Delay: 5, Timeout: 4, MaxRetries: 2,
		}
		if f.Port.Protocol == "udp" {
			options.Type = monitors.TypeUDPConnect
		}
		id, err := k.balancers.monitored(ctx, f.of, func() (string, error) {
			return createPart(ctx, k.balancers, k.monitors, key, f.balancer, func() (*monitors.Monitor, error) {
				return monitors.Create(ctx, k.octavia.client, options).Extract()
			})
		})
		if session.Is(err, http.StatusNotImplemented) {
			return "", k.balancers.tag(ctx, f.of, noMonitorsTag)
		}
		return id, err
	}
}

// lookUp finds the pool behind each front's port on an existing load balancer.
func (k *frontKind) lookUp(b *balancer, fronts []*front) error {
	existing, err := k.balancers.table.lookUp(b.Existing, nil)
	if err != nil {
		return err
	}
	if k.found.kept[b.key] == nil {
		k.found.note(b.key, facts{address: parseAddress(existing.VipAddress)})
	}
	var problems []error
	for _, f := range fronts {
		f.balancer = ref{id: existing.ID}
		for _, l := range k.listeners.rows {
			if l.ProtocolPort == f.Port.From && len(l.Loadbalancers) > 0 && l.Loadbalancers[0].ID == existing.ID {
				f.pool.id = cmp.Or(f.pool.id, l.DefaultPoolID)
			}
		}
		if f.pool.id == "" {
			problems = append(problems, fmt.Errorf("cannot use load balancer %q: it needs a listener on port %d with a default pool", b.Existing, f.Port.From))
		}
	}
	return errors.Join(problems...)
}

// filterOf returns the ranges that a front's listener lets in, or none for all, and the driver of its load balancer.
func (k *frontKind) filterOf(f *front) (sources []string, driver string) {
	if f.balancer.id == "" {
		return f.sources, k.balancers.surveyedDriver(f.of).name
	}
	for _, l := range k.listeners.rows {
		if l.ProtocolPort == f.Port.From && l.DefaultPoolID == f.pool.id {
			sources = append(sources, l.AllowedCIDRs...)
		}
	}
	return sources, k.balancers.table.row(f.balancer.id).Provider
}
