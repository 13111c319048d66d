package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/firewall"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const kindBalancer = plan.LoadBalancer

// balancer is a load balancer that the spec describes.
type balancer struct {
	Balancer
	key plan.Key
	on  segment
	// parts has the keys of its wanted listeners, pools, monitors and members.
	parts map[plan.Key]bool
	// takesOverAddress says that a new load balancer gets the address of the last.
	takesOverAddress bool
}

// balancerKind makes the load balancers, and takes the changes to the parts of each one at a time, as Octavia requires.
type balancerKind struct {
	*scope
	table    *table[loadbalancers.LoadBalancer]
	networks *networkKind
	routers  *routerKind
	listed   once
	all      []*balancer
	turns    turns

	// strangers names, by the id of a load balancer or pool, the parts that others added to it.
	strangers map[string][]string
	// going has the ids of the load balancers that are to be deleted, with all their parts.
	going map[string]bool
	// beforeDeletion has, by id, what records the address of a load balancer that may be replaced.
	beforeDeletion map[string]func(context.Context) error
	warnings       []string
}

func newBalancers(s *scope, networks *networkKind, routers *routerKind) *balancerKind {
	k := &balancerKind{
		scope: s, networks: networks, routers: routers,
		strangers: map[string][]string{}, going: map[string]bool{}, beforeDeletion: map[string]func(context.Context) error{},
		table: declare(&table[loadbalancers.LoadBalancer]{service: s.octavia, path: "lbaas/loadbalancers", inProject: true, kinds: []string{kindBalancer},
			identify: func(b *loadbalancers.LoadBalancer) identity { return identity{b.ID, b.Name, b.Description} }}),
	}
	for _, b := range slices.Concat(s.design.Balancers, balancersOf(s.spec)) {
		k.all = append(k.all, &balancer{Balancer: b, key: keyOf(kindBalancer, b.Name), parts: map[plan.Key]bool{}})
	}
	return k
}

// balancersOf describes the file's loadBalancers.
func balancersOf(spec *cluster.Spec) (all []Balancer) {
	for _, name := range slices.Sorted(maps.Keys(spec.LoadBalancers)) {
		given := spec.LoadBalancers[name]
		b := Balancer{
			Name:             name,
			Key:              "loadBalancers." + name,
			Unfiltered:       "from to [anywhere]",
			Provider:         given.Provider,
			Address:          given.Address,
			FloatingIP:       given.FloatingIP,
			Members:          []string{given.Role},
			FollowsReadiness: true,
			Group:            firewall.GroupOfRole(&cluster.Role{Name: given.Role}),
		}
		for _, port := range given.Ports {
			b.Fronts = append(b.Fronts, Front{provider.FrontName(name, port), port.Port, port.OnMember().From, cluster.ClientsOf(spec, given)})
		}
		all = append(all, b)
	}
	return all
}

func (k *balancerKind) list(ctx context.Context) error {
	return k.listed.do(ctx, func(ctx context.Context) error {
		const advice = "remove loadBalancers, loadBalancer and kuryr"
		return explainRole(k.octavia.loadOptional(ctx, k.table.load, len(k.all) > 0, advice, kindBalancer, kindMember))
	})
}

// listParts loads tables of parts after the load balancers, if any of those concerns the cluster.
func (k *balancerKind) listParts(ctx context.Context, loaders ...loader) error {
	if err := k.list(ctx); err != nil || k.octavia.client == nil {
		return err
	}
	used := len(k.all) > 0 || len(k.octavia.recorded([]string{kindBalancer, kindMember})) > 0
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
	for _, b := range k.all {
		b.on = k.networks.primary
		if b.Network != "" {
			b.on = k.networks.segments[b.Network]
		}
		if b.Existing == "" {
			k.wantBalancer(b)
		}
	}
	for _, warning := range provider.BalancerWarnings(k.spec) {
		k.warnings = append(k.warnings, "Warning: "+warning+".")
	}
	return nil
}

func (k *balancerKind) wantBalancer(b *balancer) {
	name, address := k.cloud.Prefix+"-"+b.Name+"-lb", b.Address
	w := k.wanted.add(b.key, field("name", name), fixed(refField("network", b.on.network)))
	if b.on.subnet != (ref{}) {
		w.Fields = append(w.Fields, fixed(refField("subnet", b.on.subnet)))
	}
	if address.IsValid() {
		w.Fields = append(w.Fields, fixed(field("address", address.String())))
	} else if former := k.formerAddress(b); former.IsValid() {
		address, b.takesOverAddress = former, true
		k.keepAddress(b, address)
	}
	if b.Provider != "" {
		w.Fields = append(w.Fields, fixed(field("provider", b.Provider)))
	}
	w.Needs, w.cost = k.routers.routing, usage{k.quota(): 1}
	if k.found.kept[b.key] == nil {
		w.cost[quotaPorts] = 1
	}
	w.create = func(ctx context.Context) (string, error) { return k.create(ctx, b, name, address) }
	w.update = func(ctx context.Context, id string) error {
		return k.change(ctx, id, func() error {
			if k.found.has(b.key, "name") == name {
				return nil
			}
			return k.conn.RetryOnConflict(ctx, func() error {
				return loadbalancers.Update(ctx, k.octavia.client, id, loadbalancers.UpdateOpts{Name: &name}).Err
			})
		})
	}
	if !k.surveyedDriver(b).hasMonitors() {
		k.warnings = append(k.warnings,
			fmt.Sprintf("The driver of load balancer %s has no health monitors, so a member that is down still gets connections.", b.Name))
	}
}

func (k *balancerKind) create(ctx context.Context, b *balancer, name string, address netip.Addr) (string, error) {
	options := loadbalancers.CreateOpts{
		Name: name, Description: k.mark.of(b.key), Provider: b.Provider,
		VipNetworkID: k.found.resolve(b.on.network), VipSubnetID: k.found.resolve(b.on.subnet), VipAddress: addressText(address),
	}
	if len(b.on.choices) > 0 {
		options.VipSubnetID = b.on.choices[0]
	}
	if b.takesOverAddress {
		options.VipSubnetID = cmp.Or(k.networks.subnetHolding(options.VipNetworkID, address), options.VipSubnetID)
	}
	made, id, err := k.table.create(ctx, b.key, func() (*loadbalancers.LoadBalancer, error) {
		return loadbalancers.Create(ctx, k.octavia.client, options).Extract()
	})
	if err != nil && b.takesOverAddress && session.Is(err, http.StatusBadRequest, http.StatusConflict) {
		return "", fmt.Errorf("%w: it was to keep %s; to give it another address, set %s.address", err, address, b.Key)
	}
	if err != nil {
		return "", explainRole(err)
	}
	k.found.note(b.key, facts{address: parseAddress(made.VipAddress)})
	return id, k.await(ctx, id)
}

func (k *balancerKind) adjust() {
	if len(k.table.own) > 0 {
		for _, b := range k.all {
			k.spareFailed(b)
		}
		for _, change := range k.changes() {
			k.going[change.ID] = (change.Action == plan.Delete || change.Action == plan.Replace) && k.found.objects[change.ID].obstacle == nil
		}
	}
	for _, b := range k.all {
		k.reserveAddress(b)
	}
}

// changes returns those that a plan would make to load balancers.
func (k *balancerKind) changes() []plan.Change {
	wanted, existing := k.wanted.resources()
	return slices.DeleteFunc(plan.Diff(wanted, existing, nil), func(c plan.Change) bool { return c.Kind != kindBalancer || c.ID == "" })
}

func (k *balancerKind) notes([]plan.Change) []string { return k.warnings }
