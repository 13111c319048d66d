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

const kindKeptAddress = "load-balancer-address"

// keptAddressKey is that of a port with no address, whose name is the address of a load balancer that is being replaced.
// So no kill can lose it.
func (b *balancer) keptAddressKey() plan.Key { return keyOf(kindKeptAddress, b.Name) }

// formerAddress returns the address that a new load balancer takes over, if there is one.
func (k *balancerKind) formerAddress(b *balancer) netip.Addr {
	address := parseAddress(k.found.has(b.keptAddressKey(), "name"))
	if kept := k.found.kept[b.key]; kept != nil {
		address = kept.address
	}
	network := cmp.Or(k.found.has(b.key, "network"), k.found.has(b.keptAddressKey(), "network"))
	if !b.on.cidr.Contains(address) || network != k.found.resolve(b.on.network) {
		return netip.Addr{}
	}
	return address
}

// keepAddress has the load balancer record its address before it is deleted. The record goes once there is a new one.
func (k *balancerKind) keepAddress(b *balancer, address netip.Addr) {
	kept, record := k.found.kept[b.key], b.keptAddressKey()
	if k.found.kept[record] != nil && (kept == nil || kept.Broken != "") {
		k.wanted.add(record)
		return
	}
	if kept == nil {
		return
	}
	body := map[string]any{"port": map[string]any{
		"name": address.String(), "description": k.mark.of(record),
		"network_id": k.found.has(b.key, "network"), "fixed_ips": []any{},
	}}
	k.beforeDeletion[kept.ID] = func(ctx context.Context) error {
		if k.found.id(record) != "" {
			return nil
		}
		id, err := tableOf[port](k.found).createID(ctx, record, func() (*port, error) {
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
		k.found.setID(record, id)
		return nil
	}
}

// reserveAddress makes new ports wait for a new load balancer, as one of them might be given the address that it takes over.
func (k *balancerKind) reserveAddress(b *balancer) {
	if !b.takesOverAddress || (k.found.kept[b.key] != nil && !k.going[k.found.kept[b.key].ID]) {
		return
	}
	for _, w := range k.wanted.all {
		takesAny := w.Kind == kindPort || w.Kind == kindVirtualIP || slices.ContainsFunc(k.all, func(other *balancer) bool {
			return other.key == w.Key && !other.takesOverAddress
		})
		if takesAny && k.found.kept[w.Key] == nil {
			w.Needs = append(w.Needs, b.key)
		}
	}
}
