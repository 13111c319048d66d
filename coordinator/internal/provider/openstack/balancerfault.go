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

// spareFailedBalancer takes a load balancer in ERROR out of the plan with all its parts, unless it is offered or agreed to.
func (s *survey) spareFailedBalancer() {
	kept := s.kept[balancerKey]
	if kept == nil || !kept.Tolerable {
		return
	}
	wanted, existing := s.Resources()
	if !slices.ContainsFunc(plan.Diff(wanted, existing, nil), func(c plan.Change) bool { return c.Optional && c.ID == kept.ID }) {
		return // the spec calls for another, or for none
	}
	note := fmt.Sprintf("The load balancer (%s) is in ERROR, and may still be serving. "+
		"Until it is mended, its members do not follow the masters. The cloud's administrator can fail it over; "+
		"muster apply --allow-delete replaces it and keeps its address, %s.", kept.ID, kept.address)
	if kept.obstacle != nil {
		note += fmt.Sprintf(" But %v.", kept.obstacle)
	}
	s.warnings = append(s.warnings, note)

	if kept.obstacle == nil && (s.cluster.OfferOptional || slices.Contains(s.cluster.Deletions, kept.ID)) {
		for _, o := range s.existing {
			if o.Kind == kindMember {
				o.Needs = nil // it goes with the load balancer, which need not wait for a master's turn
			}
		}
		return
	}
	spared := func(key plan.Key) bool { return key == balancerKey || slices.Contains(partKinds, key.Kind) }
	s.order = slices.DeleteFunc(s.order, func(w *want) bool { return spared(w.Key) })
	for _, o := range s.existing {
		if spared(o.Key) && s.kept[o.Key] == o {
			o.Broken, o.Unfinished = "", ""
			s.want(o.Key)
		}
	}
}

// The address of a load balancer that is being replaced is the name of a port that has none, so that no kill can lose it.
var keptAddressKey = keyOf(kindKeptAddress, balancerKey.Name)

// formerAddress returns the address that a new load balancer on a segment takes over, if there is one.
func (s *survey) formerAddress(on segment) netip.Addr {
	address := parseAddress(s.has(keptAddressKey, "name"))
	if kept := s.kept[balancerKey]; kept != nil {
		address = kept.address
	}
	network := cmp.Or(s.has(balancerKey, "network"), s.has(keptAddressKey, "network"))
	if !on.cidr.Contains(address) || network != s.resolve(on.network) {
		return netip.Addr{}
	}
	return address
}

// subnetHolding chooses among the subnets of a provider network. It returns "" on a network that muster makes.
func (s *survey) subnetHolding(networkID string, address netip.Addr) string {
	for _, subnet := range s.subnets.rows {
		_, ours := s.mark.read(subnet.Description)
		cidr, err := netip.ParsePrefix(subnet.CIDR)
		if err == nil && subnet.NetworkID == networkID && cidr.Contains(address) && !ours {
			return subnet.ID
		}
	}
	return ""
}

// keepAddress has the load balancer record its address before it is deleted. The record goes once there is a new one.
func (s *survey) keepAddress(address netip.Addr) {
	kept := s.kept[balancerKey]
	if s.kept[keptAddressKey] != nil && (kept == nil || kept.Broken != "") {
		s.want(keptAddressKey)
		return
	}
	if kept == nil {
		return
	}
	body := map[string]any{"port": map[string]any{
		"name": address.String(), "description": s.mark.of(keptAddressKey),
		"network_id": s.has(balancerKey, "network"), "fixed_ips": []any{},
	}}
	s.beforeBalancerGoes = func(ctx context.Context) error {
		if s.id(keptAddressKey) != "" {
			return nil
		}
		id, err := s.ports.createID(ctx, keptAddressKey, func() (*port, error) {
			var answer struct {
				Port port `json:"port"`
			}
			_, err := s.neutron.Post(ctx, s.neutron.ServiceURL("ports"), body, &answer, nil) //nolint:bodyclose // gophercloud closes it
			return &answer.Port, err
		})
		if session.Is(err, http.StatusForbidden) {
			return nil // on another project's network, only the owner may choose a port's addresses
		}
		if err != nil {
			return fmt.Errorf("cannot record its address in a port: %w", err)
		}
		s.setID(keptAddressKey, id)
		return nil
	}
}

// reserveAddress makes new ports wait for a new load balancer, as one of them might be given the address that it takes over.
func (s *survey) reserveAddress() {
	if !s.takesOverAddress || (s.kept[balancerKey] != nil && !s.doomed[s.kept[balancerKey].ID]) {
		return
	}
	for _, w := range s.order {
		if w.Kind == kindPort && s.kept[w.Key] == nil {
			w.Needs = append(w.Needs, balancerKey)
		}
	}
}
