package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/retry"
)

var balancerKey = keyOf(kindBalancer, "api")

func (s *survey) haveBalancers() {
	for b, o := range s.balancers.owned() {
		o.address, o.inUse, o.created = parseAddress(b.VipAddress), len(b.Listeners) > 0, b.CreatedAt
		o.Fields = []plan.Field{
			field("name", b.Name), field("network", b.VipNetworkID), field("subnet", b.VipSubnetID),
			field("address", addressText(o.address)), field("provider", b.Provider),
		}
		o.holds, o.cost = []string{b.VipSubnetID, b.VipNetworkID}, usage{quotaBalancers: 1}
		// An amphora keeps a port on the members' subnet for as long as it lives.
		o.Needs = []plan.Key{keyOf(kindSubnet, s.spec.Primary().Name)}
		if o.Broken = brokenIf(b.ProvisioningStatus); strings.HasPrefix(b.ProvisioningStatus, "PENDING_") {
			o.Unfinished = "is still " + b.ProvisioningStatus
		}
		o.Precious = o.inUse && b.ProvisioningStatus != "PENDING_DELETE"
		o.Tolerable = o.inUse && b.ProvisioningStatus == "ERROR"
		o.remove = func(ctx context.Context) error { return s.removeBalancer(ctx, b.ID) }
	}
	balancerOf := map[string]string{}
	for _, p := range s.pools.rows {
		for _, b := range p.Loadbalancers {
			balancerOf[p.ID] = b.ID
		}
	}
	for l, o := range s.listeners.owned() {
		var parent string
		for _, b := range l.Loadbalancers {
			parent = b.ID
		}
		o.Fields = []plan.Field{field("loadBalancer", parent), field("port", strconv.Itoa(l.ProtocolPort)), sourcesField(l.AllowedCIDRs)}
		if l.TimeoutClientData > 0 { // an old Octavia has none
			o.Fields = append(o.Fields, idleField(min(l.TimeoutClientData, l.TimeoutMemberData)))
		}
		s.havePart(o, l.ProvisioningStatus, parent)
	}
	for p, o := range s.pools.owned() {
		var ids []string
		for _, l := range p.Listeners {
			ids = append(ids, l.ID)
		}
		o.Fields = []plan.Field{field("listener", plan.JoinIDs(ids...))}
		s.havePart(o, p.ProvisioningStatus, balancerOf[p.ID], ids...)
	}
	for m, o := range s.monitors.owned() {
		var pool string
		for _, p := range m.Pools {
			pool = p.ID
		}
		o.Fields = []plan.Field{field("pool", pool)}
		s.havePart(o, m.ProvisioningStatus, balancerOf[pool], pool)
	}
	for m, o := range s.members.owned() {
		o.Fields = []plan.Field{field("pool", m.PoolID), field("address", addressText(parseAddress(m.Address))), field("port", strconv.Itoa(m.ProtocolPort))}
		s.havePart(o, m.ProvisioningStatus, balancerOf[m.PoolID], m.PoolID, m.SubnetID)
	}
	s.guardStrangers(balancerOf)
}

// guardStrangers keeps a load balancer or pool that holds parts which others added, as Octavia would delete those with it.
func (s *survey) guardStrangers(balancerOf map[string]string) {
	strangers := map[string][]string{}
	note := func(kind string, who identity, holders ...string) {
		if s.objects[who.id] == nil {
			for _, id := range holders {
				strangers[id] = append(strangers[id], fmt.Sprintf("%s %q (%s)", kind, who.name, path.Base(who.id)))
			}
		}
	}
	for _, l := range s.listeners.rows {
		for _, b := range l.Loadbalancers {
			note(kindListener, s.listeners.identify(&l), b.ID)
		}
	}
	for _, p := range s.pools.rows {
		note(kindPool, s.pools.identify(&p), balancerOf[p.ID])
	}
	for _, m := range s.monitors.rows {
		for _, p := range m.Pools {
			note(kindMonitor, s.monitors.identify(&m), p.ID, balancerOf[p.ID])
		}
	}
	for _, m := range s.members.rows {
		note(kindMember, s.members.identify(&m), m.PoolID, balancerOf[m.PoolID])
	}
	for id, names := range strangers {
		if o := s.objects[id]; o != nil {
			o.obstacle = fmt.Errorf("that would also delete %s, which muster did not make: remove that first", strings.Join(names, ", "))
		}
	}
}

func brokenIf(status string) string {
	if status == "ERROR" || status == "PENDING_DELETE" {
		return "is in the state " + status
	}
	return ""
}

// havePart describes a listener, pool, monitor or member.
func (s *survey) havePart(o *object, status, balancerID string, holds ...string) {
	o.Broken, o.holds = brokenIf(status), append(holds, balancerID)
	removeAlone := o.remove
	o.remove = func(ctx context.Context) error {
		if s.doomed[balancerID] {
			// One call takes every part, where each alone would take seconds. It also works on a balancer in ERROR.
			return s.removeBalancer(ctx, balancerID)
		}
		return s.changeBalancer(ctx, balancerID, func() error { return removeAlone(ctx) })
	}
}

func (s *survey) findDoomedBalancers() {
	wanted, existing := s.Resources()
	for _, change := range plan.Diff(wanted, existing, nil) {
		if change.Kind == kindBalancer && (change.Action == plan.Delete || change.Action == plan.Replace) && s.objects[change.ID].obstacle == nil {
			s.doomed[change.ID] = true
		}
	}
}

// settleBalancer returns the provisioning status once no change is pending.
func (s *survey) settleBalancer(ctx context.Context, id string) (string, error) {
	for start := time.Now(); ; {
		b, err := s.balancers.fetch(ctx, id)
		if b == nil || b.ProvisioningStatus == "DELETED" {
			return gone, err
		}
		if !strings.HasPrefix(b.ProvisioningStatus, "PENDING_") {
			return b.ProvisioningStatus, nil
		}
		if err := retry.Sleep(ctx, pollPause(s.options.Poll/2, start), nil); err != nil {
			return "", err
		}
	}
}

// changeBalancer makes a change when the load balancer is ready for one, and waits for it to take effect.
func (s *survey) changeBalancer(ctx context.Context, id string, change func() error) error {
	select {
	case s.balancerTurn <- struct{}{}:
		defer func() { <-s.balancerTurn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if _, err := s.settleBalancer(ctx, id); err != nil {
		return err
	}
	if err := change(); err != nil {
		return explainRole(err)
	}
	return s.awaitBalancer(ctx, id)
}

func (s *survey) awaitBalancer(ctx context.Context, id string) error {
	status, err := s.settleBalancer(ctx, id)
	if status == "ERROR" {
		return fmt.Errorf("load balancer %s went to ERROR, and Octavia tells only the cloud's administrator why", id)
	}
	return err
}

func (s *survey) removeBalancer(ctx context.Context, id string) error {
	return s.changeBalancer(ctx, id, func() error {
		if s.beforeBalancerGoes != nil && id == s.kept[balancerKey].ID {
			if err := s.beforeBalancerGoes(ctx); err != nil {
				return err
			}
		}
		return s.conn.Insist(ctx, func() error {
			return session.IgnoreGone(loadbalancers.Delete(ctx, s.octavia, id, loadbalancers.DeleteOpts{Cascade: true}).Err)
		})
	})
}

// createPart makes a listener, pool, monitor or member.
func createPart[T any](ctx context.Context, t *table[T], key plan.Key, balancer ref, post func() (*T, error)) (id string, err error) {
	s := t.survey
	err = s.changeBalancer(ctx, s.resolve(balancer), func() error {
		id, err = t.createID(ctx, key, post)
		return err
	})
	return id, err
}

// wantBalancer returns the fronts whose pools the masters join.
func (s *survey) wantBalancer(l *layout) ([]front, error) {
	spec, fronts := s.cloud.LoadBalancer, frontsOf(s.spec, s.cloud)
	if spec == nil {
		return nil, nil
	}
	if spec.Name != "" {
		return fronts, s.lookUpFronts(fronts)
	}
	name, on, address := s.cloud.Prefix+"-api-lb", l.primary, spec.Address
	if kuryr := s.cloud.Kuryr; kuryr != nil {
		on, address = l.segments[kuryrService], kuryr.ServiceCIDR.Addr().Next()
	}
	w := s.want(balancerKey, field("name", name), fixed(refField("network", on.network)))
	if on.subnet != (ref{}) {
		w.Fields = append(w.Fields, fixed(refField("subnet", on.subnet)))
	}
	if address.IsValid() {
		w.Fields = append(w.Fields, fixed(field("address", address.String())))
	} else if former := s.formerAddress(on); former.IsValid() {
		address, s.takesOverAddress = former, true
		s.keepAddress(address)
	}
	if spec.Provider != "" {
		w.Fields = append(w.Fields, fixed(field("provider", spec.Provider)))
	}
	w.Needs, w.cost = l.routing, usage{quotaBalancers: 1}
	if s.kept[balancerKey] == nil {
		w.cost[quotaPorts] = 1
	}
	w.create = func(ctx context.Context) (string, error) {
		options := loadbalancers.CreateOpts{
			Name: name, Description: s.mark.of(balancerKey), Provider: spec.Provider,
			VipNetworkID: s.resolve(on.network), VipSubnetID: s.subnetOf(on), VipAddress: addressText(address),
		}
		if s.takesOverAddress {
			options.VipSubnetID = cmp.Or(s.subnetHolding(options.VipNetworkID, address), options.VipSubnetID)
		}
		made, id, err := s.balancers.create(ctx, balancerKey, func() (*loadbalancers.LoadBalancer, error) {
			return loadbalancers.Create(ctx, s.octavia, options).Extract()
		})
		if err != nil && s.takesOverAddress && session.Is(err, http.StatusBadRequest, http.StatusConflict) {
			return "", fmt.Errorf("%w: it was to keep %s; to give it another address, set loadBalancer.address", err, address)
		}
		if err != nil {
			return "", explainRole(err)
		}
		s.note(balancerKey, facts{address: parseAddress(made.VipAddress)})
		return id, s.awaitBalancer(ctx, id)
	}
	w.update = func(ctx context.Context, id string) error {
		return s.changeBalancer(ctx, id, func() error {
			if s.has(balancerKey, "name") == name {
				return nil
			}
			return s.conn.Insist(ctx, func() error {
				return loadbalancers.Update(ctx, s.octavia, id, loadbalancers.UpdateOpts{Name: &name}).Err
			})
		})
	}
	if len(l.pools) > 0 && enabled(spec.FloatingIP) {
		s.wantFloatingIP(keyOf(kindBalancerIP, balancerKey.Name), ref{key: balancerKey}, l)
	}
	if warning := provider.IdleBalancer(s.spec); warning != "" {
		s.warnings = append(s.warnings, "Warning: "+warning+".")
	}
	driver := s.surveyedDriver()
	if !driver.hasMonitors() {
		s.warnings = append(s.warnings, "The load balancer's driver has no health monitors, so a master that is down still gets connections.")
	}
	for i := range fronts {
		s.wantFront(&fronts[i], driver)
	}
	return fronts, nil
}
