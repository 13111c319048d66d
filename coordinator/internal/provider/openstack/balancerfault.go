package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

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
