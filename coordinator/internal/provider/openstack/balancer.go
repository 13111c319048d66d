package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/retry"
)

const kindBalancer = "load-balancer"

var balancerKey = keyOf(kindBalancer, "api")

// balancerKind makes the load balancer, and takes the changes to its parts one at a time, as Octavia requires.
type balancerKind struct {
	*scope
	table    *table[loadbalancers.LoadBalancer]
	networks *networkKind
	routers  *routerKind
	listed   once
	turn     *semaphore.Weighted

	// strangers names, by the id of a load balancer or pool, the parts that others added to it.
	strangers map[string][]string
	// going has the ids of the load balancers that are to be deleted, with all their parts.
	going map[string]bool
	// takesOverAddress says that a new load balancer gets the address of the last. beforeDeletion, if set, records it.
	takesOverAddress bool
	beforeDeletion   func(context.Context) error
	warnings         []string
}

func newBalancers(s *scope, networks *networkKind, routers *routerKind) *balancerKind {
	return &balancerKind{
		scope: s, networks: networks, routers: routers, turn: semaphore.NewWeighted(1), strangers: map[string][]string{}, going: map[string]bool{},
		table: declare(&table[loadbalancers.LoadBalancer]{service: s.octavia, path: "lbaas/loadbalancers", inProject: true, kinds: []string{kindBalancer},
			identify: func(b *loadbalancers.LoadBalancer) identity { return identity{b.ID, b.Name, b.Description} }}),
	}
}

func (k *balancerKind) list(ctx context.Context) error {
	return k.listed.do(ctx, func(ctx context.Context) error {
		wanted := k.cloud.LoadBalancer != nil
		return explainRole(k.octavia.loadOptional(ctx, k.table.load, wanted, "remove loadBalancer and kuryr", kindBalancer, kindMember))
	})
}

// listParts loads tables of parts after the load balancers, if any of those concerns the cluster.
func (k *balancerKind) listParts(ctx context.Context, loaders ...loader) error {
	if err := k.list(ctx); err != nil || k.octavia.client == nil {
		return err
	}
	used := k.cloud.LoadBalancer != nil || len(k.octavia.recorded([]string{kindBalancer, kindMember})) > 0
	if !slices.ContainsFunc(k.table.rows, func(b loadbalancers.LoadBalancer) bool { return used || k.mark.owns(b.Description) }) {
		return nil
	}
	return together(ctx, loaders...)
}

func (k *balancerKind) quota() quota {
	return quota{"load balancers", session.Octavia, "load_balancer", "", len(k.table.rows)}
}

func (k *balancerKind) describe() {
	for b, o := range k.table.owned(kindBalancer) {
		o.address, o.inUse, o.created = parseAddress(b.VipAddress), len(b.Listeners) > 0, b.CreatedAt
		o.Fields = []plan.Field{
			field("name", b.Name), field("network", b.VipNetworkID), field("subnet", b.VipSubnetID),
			field("address", addressText(o.address)), field("provider", b.Provider),
		}
		o.holds, o.cost = []string{b.VipSubnetID, b.VipNetworkID}, usage{k.quota(): 1}
		// An amphora keeps a port on the members' subnet for as long as it lives.
		o.Needs = []plan.Key{keyOf(kindSubnet, k.spec.Primary().Name)}
		o.Broken = brokenIf(b.ProvisioningStatus)
		if strings.HasPrefix(b.ProvisioningStatus, "PENDING_") {
			o.Unfinished = "is still " + b.ProvisioningStatus
		}
		o.Precious = o.inUse && b.ProvisioningStatus != "PENDING_DELETE"
		o.Tolerable = o.inUse && b.ProvisioningStatus == "ERROR"
		o.remove = func(ctx context.Context) error { return k.remove(ctx, b.ID) }
	}
}

func brokenIf(status string) string {
	if status == "ERROR" || status == "PENDING_DELETE" {
		return "is in the state " + status
	}
	return ""
}

// describePart describes a listener, pool, monitor or member.
func (k *balancerKind) describePart(o *object, status, balancerID string, holds ...string) {
	o.Broken, o.holds = brokenIf(status), append(holds, balancerID)
	removeAlone := o.remove
	o.remove = func(ctx context.Context) error {
		if k.going[balancerID] {
			// One call takes every part, where each alone would take seconds. It also works on a balancer in ERROR.
			return k.remove(ctx, balancerID)
		}
		return k.change(ctx, balancerID, func() error { return removeAlone(ctx) })
	}
}

// guard keeps the load balancer and pool that hold a part which someone else added, as Octavia would delete it with them.
func (k *balancerKind) guard(kind string, part identity, holders ...string) {
	for _, id := range holders {
		if o := k.found.objects[id]; o != nil && k.found.objects[part.id] == nil {
			k.strangers[id] = append(k.strangers[id], fmt.Sprintf("%s %q (%s)", kind, part.name, path.Base(part.id)))
			o.obstacle = fmt.Errorf("that would also delete %s, which muster did not make: remove that first", strings.Join(k.strangers[id], ", "))
		}
	}
}

func (k *balancerKind) want() error {
	spec := k.cloud.LoadBalancer
	if spec == nil || spec.Name != "" {
		return nil
	}
	name, on, address := k.cloud.Prefix+"-api-lb", k.networks.primary, spec.Address
	if design := k.design.Balancer; design.Network.Name != "" {
		on, address = k.networks.segments[design.Network.Name], design.Address
	}
	w := k.wanted.add(balancerKey, field("name", name), fixed(refField("network", on.network)))
	if on.subnet != (ref{}) {
		w.Fields = append(w.Fields, fixed(refField("subnet", on.subnet)))
	}
	if address.IsValid() {
		w.Fields = append(w.Fields, fixed(field("address", address.String())))
	} else if former := k.formerAddress(on); former.IsValid() {
		address, k.takesOverAddress = former, true
		k.keepAddress(address)
	}
	if spec.Provider != "" {
		w.Fields = append(w.Fields, fixed(field("provider", spec.Provider)))
	}
	w.Needs, w.cost = k.routers.routing, usage{k.quota(): 1}
	if k.found.kept[balancerKey] == nil {
		w.cost[quotaPorts] = 1
	}
	w.create = func(ctx context.Context) (string, error) {
		options := loadbalancers.CreateOpts{
			Name: name, Description: k.mark.of(balancerKey), Provider: spec.Provider,
			VipNetworkID: k.found.resolve(on.network), VipSubnetID: k.found.resolve(on.subnet), VipAddress: addressText(address),
		}
		if len(on.choices) > 0 {
			options.VipSubnetID = on.choices[0]
		}
		if k.takesOverAddress {
			options.VipSubnetID = cmp.Or(k.networks.subnetHolding(options.VipNetworkID, address), options.VipSubnetID)
		}
		made, id, err := k.table.create(ctx, balancerKey, func() (*loadbalancers.LoadBalancer, error) {
			return loadbalancers.Create(ctx, k.octavia.client, options).Extract()
		})
		if err != nil && k.takesOverAddress && session.Is(err, http.StatusBadRequest, http.StatusConflict) {
			return "", fmt.Errorf("%w: it was to keep %s; to give it another address, set loadBalancer.address", err, address)
		}
		if err != nil {
			return "", explainRole(err)
		}
		k.found.note(balancerKey, facts{address: parseAddress(made.VipAddress)})
		return id, k.await(ctx, id)
	}
	w.update = func(ctx context.Context, id string) error {
		return k.change(ctx, id, func() error {
			if k.found.has(balancerKey, "name") == name {
				return nil
			}
			return k.conn.RetryOnConflict(ctx, func() error {
				return loadbalancers.Update(ctx, k.octavia.client, id, loadbalancers.UpdateOpts{Name: &name}).Err
			})
		})
	}
	if warning := provider.IdleBalancer(k.spec); warning != "" {
		k.warnings = append(k.warnings, "Warning: "+warning+".")
	}
	if !k.surveyedDriver().hasMonitors() {
		k.warnings = append(k.warnings, "The load balancer's driver has no health monitors, so a master that is down still gets connections.")
	}
	return nil
}

func (k *balancerKind) adjust() {
	if len(k.table.own) > 0 {
		k.spareFailed()
		for _, change := range k.changes() {
			k.going[change.ID] = (change.Action == plan.Delete || change.Action == plan.Replace) && k.found.objects[change.ID].obstacle == nil
		}
	}
	k.reserveAddress()
}

// changes returns those that a plan would make to load balancers.
func (k *balancerKind) changes() []plan.Change {
	wanted, existing := k.wanted.resources()
	return slices.DeleteFunc(plan.Diff(wanted, existing, nil), func(c plan.Change) bool { return c.Kind != kindBalancer || c.ID == "" })
}

func (k *balancerKind) notes([]plan.Change) []string { return k.warnings }

// settle returns the provisioning status once no change is pending.
func (k *balancerKind) settle(ctx context.Context, id string) (string, error) {
	for start := time.Now(); ; {
		b, err := k.table.fetch(ctx, id)
		if b == nil || b.ProvisioningStatus == "DELETED" {
			return gone, err
		}
		if !strings.HasPrefix(b.ProvisioningStatus, "PENDING_") {
			return b.ProvisioningStatus, nil
		}
		if err := retry.Sleep(ctx, pollPause(k.options.Poll/2, start), nil); err != nil {
			return "", err
		}
	}
}

// change makes a change when the load balancer is ready for one, and waits for it to take effect.
func (k *balancerKind) change(ctx context.Context, id string, change func() error) error {
	if k.turn.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer k.turn.Release(1)
	if _, err := k.settle(ctx, id); err != nil {
		return err
	}
	if err := change(); err != nil {
		return explainRole(err)
	}
	return k.await(ctx, id)
}

func (k *balancerKind) await(ctx context.Context, id string) error {
	status, err := k.settle(ctx, id)
	if status == "ERROR" {
		return fmt.Errorf("load balancer %s went to ERROR, and Octavia tells only the cloud's administrator why", id)
	}
	return err
}

func (k *balancerKind) remove(ctx context.Context, id string) error {
	return k.change(ctx, id, func() error {
		if k.beforeDeletion != nil && id == k.found.kept[balancerKey].ID {
			if err := k.beforeDeletion(ctx); err != nil {
				return err
			}
		}
		return k.conn.RetryOnConflict(ctx, func() error {
			return session.IgnoreGone(loadbalancers.Delete(ctx, k.octavia.client, id, loadbalancers.DeleteOpts{Cascade: true}).Err)
		})
	})
}

// createPart makes a listener, pool, monitor or member.
func createPart[T any](ctx context.Context, k *balancerKind, t *table[T], key plan.Key, balancer ref, post func() (*T, error)) (id string, err error) {
	err = k.change(ctx, k.found.resolve(balancer), func() error {
		id, err = t.createID(ctx, key, post)
		return err
	})
	return id, err
}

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

func (d driver) filters() bool { return d.name != driverOVN }

func (d driver) hasMonitors() bool { return !slices.Contains(d.tags, noMonitorsTag) }

func (d driver) hasTimeouts() bool {
	return d.name != driverOVN && !slices.Contains(d.tags, noTimeoutsTag)
}

// surveyedDriver is that of the load balancer that exists. Before there is one, Octavia does not say which is its default.
func (k *balancerKind) surveyedDriver() driver {
	named := k.cloud.LoadBalancer.Provider
	if b := k.table.own[k.found.id(balancerKey)]; b != nil && (named == "" || named == b.Provider) {
		return driver{b.Provider, b.Tags}
	}
	return driver{name: named}
}

// currentDriver asks the load balancer, which may have been made since the survey.
func (k *balancerKind) currentDriver(ctx context.Context) (driver, error) {
	b, err := k.table.fetch(ctx, k.found.id(balancerKey))
	if err != nil || b == nil {
		return driver{}, cmp.Or(err, errVanished)
	}
	return driver{b.Provider, b.Tags}, nil
}

// tag keeps the tags of others.
func (k *balancerKind) tag(ctx context.Context, tag string) error {
	id := k.found.id(balancerKey)
	return k.change(ctx, id, func() error {
		return k.conn.RetryOnConflict(ctx, func() error {
			current, err := k.table.get(ctx, id)
			if err != nil || current == nil || slices.Contains(current.Tags, tag) {
				return err
			}
			return loadbalancers.Update(ctx, k.octavia.client, id, loadbalancers.UpdateOpts{Tags: new(append(current.Tags, tag))}).Err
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

// A load balancer in ERROR takes no change but its deletion, yet often goes on serving. So it stays until the operator agrees.

var partKinds = []string{kindListener, kindPool, kindMonitor, kindMember}

// spareFailed takes a load balancer in ERROR out of the plan with all its parts, unless it is offered or agreed to.
func (k *balancerKind) spareFailed() {
	kept := k.found.kept[balancerKey]
	if kept == nil || !kept.Tolerable {
		return
	}
	if !slices.ContainsFunc(k.changes(), func(c plan.Change) bool { return c.Optional && c.ID == kept.ID }) {
		return // the spec calls for another, or for none
	}
	note := fmt.Sprintf("The load balancer (%s) is in ERROR, and may still be serving. "+
		"Until it is mended, its members do not follow the masters. The cloud's administrator can fail it over; "+
		"muster apply --allow-delete replaces it and keeps its address, %s.", kept.ID, kept.address)
	if kept.obstacle != nil {
		note += fmt.Sprintf(" But %v.", kept.obstacle)
	}
	k.warnings = append(k.warnings, note)

	if kept.obstacle == nil && (k.request.OfferOptional || slices.Contains(k.request.Deletions, kept.ID)) {
		for _, o := range k.found.existing {
			if o.Kind == kindMember {
				o.Needs = nil // it goes with the load balancer, which need not wait for a node's turn
			}
		}
		return
	}
	spared := func(key plan.Key) bool { return key == balancerKey || slices.Contains(partKinds, key.Kind) }
	k.wanted.all = slices.DeleteFunc(k.wanted.all, func(w *want) bool { return spared(w.Key) })
	for _, o := range k.found.existing {
		if spared(o.Key) && k.found.kept[o.Key] == o {
			o.Broken, o.Unfinished = "", ""
			k.wanted.add(o.Key)
		}
	}
}

const kindKeptAddress = "load-balancer-address"

// The address of a load balancer that is being replaced is the name of a port that has none, so that no kill can lose it.
var keptAddressKey = keyOf(kindKeptAddress, balancerKey.Name)

// formerAddress returns the address that a new load balancer on a segment takes over, if there is one.
func (k *balancerKind) formerAddress(on segment) netip.Addr {
	address := parseAddress(k.found.has(keptAddressKey, "name"))
	if kept := k.found.kept[balancerKey]; kept != nil {
		address = kept.address
	}
	network := cmp.Or(k.found.has(balancerKey, "network"), k.found.has(keptAddressKey, "network"))
	if !on.cidr.Contains(address) || network != k.found.resolve(on.network) {
		return netip.Addr{}
	}
	return address
}

// keepAddress has the load balancer record its address before it is deleted. The record goes once there is a new one.
func (k *balancerKind) keepAddress(address netip.Addr) {
	kept := k.found.kept[balancerKey]
	if k.found.kept[keptAddressKey] != nil && (kept == nil || kept.Broken != "") {
		k.wanted.add(keptAddressKey)
		return
	}
	if kept == nil {
		return
	}
	body := map[string]any{"port": map[string]any{
		"name": address.String(), "description": k.mark.of(keptAddressKey),
		"network_id": k.found.has(balancerKey, "network"), "fixed_ips": []any{},
	}}
	k.beforeDeletion = func(ctx context.Context) error {
		if k.found.id(keptAddressKey) != "" {
			return nil
		}
		id, err := tableOf[port](k.found).createID(ctx, keptAddressKey, func() (*port, error) {
			var answer struct {
				Port port `json:"port"`
			}
			_, err := k.neutron.client.Post(ctx, k.neutron.client.ServiceURL("ports"), body, &answer, nil) //nolint:bodyclose // gophercloud closes it
			return &answer.Port, err
		})
		if session.Is(err, http.StatusForbidden) {
			return nil // on another project's network, only the owner may choose a port's addresses
		}
		if err != nil {
			return fmt.Errorf("cannot record its address in a port: %w", err)
		}
		k.found.setID(keptAddressKey, id)
		return nil
	}
}

// reserveAddress makes new ports wait for a new load balancer, as one of them might be given the address that it takes over.
func (k *balancerKind) reserveAddress() {
	if !k.takesOverAddress || (k.found.kept[balancerKey] != nil && !k.going[k.found.kept[balancerKey].ID]) {
		return
	}
	for _, w := range k.wanted.all {
		if w.Kind == kindPort && k.found.kept[w.Key] == nil {
			w.Needs = append(w.Needs, balancerKey)
		}
	}
}
