package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

func (s *survey) lookUpSegment(n cluster.Network, primary bool) (segment, error) {
	found, err := s.lookUpNetwork(n, primary)
	if err != nil {
		return segment{}, err
	}
	result := segment{name: n.Name, cidr: n.CIDR, network: ref{id: found.ID}, unguarded: !enabled(found.PortSecurity)}
	result.foreign = found.ProjectID != "" && found.ProjectID != s.conn.Project
	if result.unguarded {
		s.judgeUnguarded(n)
	}
	if n.ProviderNetwork {
		result.choices = s.subnetsInRange(n, found)
		return result, nil
	}
	var ranges []string
	for _, subnet := range s.subnets.rows {
		if subnet.NetworkID != found.ID || (n.Subnet != "" && n.Subnet != subnet.ID && n.Subnet != subnet.Name) {
			continue
		}
		if canonicalRange(subnet.CIDR) == n.CIDR.String() {
			result.subnet = ref{id: subnet.ID}
			return result, nil
		}
		ranges = append(ranges, subnet.CIDR)
	}
	return result, noSuchSubnet(n, found, ranges)
}

func noSuchSubnet(n cluster.Network, found *network, ranges []string) error {
	return fmt.Errorf("cannot find a subnet %s on network %q (found: %s): correct the cidr or subnet of %s",
		strings.TrimSpace(n.Subnet+" "+n.CIDR.String()), found.Name, cmp.Or(strings.Join(text.Abridge(ranges, 16), ", "), "none"), n.Name)
}

func (s *survey) lookUpNetwork(n cluster.Network, primary bool) (*network, error) {
	found, err := s.networks.lookUp(cmp.Or(n.Existing, n.Name), nil)
	if !errors.As(err, &notFound{}) || n.Existing != "" {
		return found, err
	}
	fallback := s.cloud.Prefix + "-" + n.Name + "-net"
	if primary {
		fallback = s.cloud.Prefix + "-net"
	}
	found, err = s.networks.lookUp(fallback, nil)
	if errors.As(err, &notFound{}) {
		return nil, fmt.Errorf("cannot find network %q or %q: give its name or id as existing, or set create", n.Name, fallback)
	}
	return found, err
}

func (s *survey) refuseNetwork(n cluster.Network, err error) {
	index := slices.IndexFunc(s.spec.Networks, func(other cluster.Network) bool { return other.Name == n.Name })
	s.refusals = append(s.refusals, keyError{fmt.Sprintf("networks[%d]", index), err})
}

// judgeUnguarded refuses a network without port security, on which the security groups that the file asks for would do nothing.
func (s *survey) judgeUnguarded(n cluster.Network) {
	used, hasGroups := false, enabled(s.cloud.CreateSecurityGroups)
	for _, role := range s.spec.Roles {
		if role.Count > 0 && !n.Unattached && slices.Contains(role.Networks, n.Name) {
			used, hasGroups = true, hasGroups || len(role.SecurityGroups) > 0
		}
	}
	if !used {
		return
	}
	s.unguarded = append(s.unguarded, n.Name)
	// A spec that the first release stored runs on.
	if hasGroups && enabled(n.PortSecurity) && !s.cluster.Rules.OpenByDefault {
		s.refuseNetwork(n, fmt.Errorf("cannot protect the nodes on network %s: it has no port security, so no security group "+
			"applies there: use another network, or accept that every port is open with portSecurity: false on that network", n.Name))
	}
}

// subnetsInRange returns the subnets of a provider network that the file's range allows, or nil if it allows them all.
func (s *survey) subnetsInRange(n cluster.Network, found *network) (ids []string) {
	var outside []string
	visible := 0
	for _, subnet := range s.subnets.rows {
		cidr, err := netip.ParsePrefix(subnet.CIDR)
		if subnet.NetworkID != found.ID || err != nil {
			continue
		}
		visible++
		if cidr.Overlaps(n.CIDR) {
			ids = append(ids, subnet.ID)
		} else if cidr.Addr().Is6() == n.CIDR.Addr().Is6() {
			outside = append(outside, cidr.String())
		}
	}
	if len(outside) == 0 {
		return nil
	}
	if len(ids) == 0 && visible == len(found.Subnets) && !s.cluster.Rules.OpenByDefault {
		s.refuseNetwork(n, noSuchSubnet(n, found, outside))
	}
	return slices.Sorted(slices.Values(ids))
}

// subnetOf returns the subnet to ask for, or "" to leave that to Neutron.
func (s *survey) subnetOf(on segment) string {
	if len(on.choices) > 0 {
		return on.choices[0]
	}
	return s.resolve(on.subnet)
}

const foreignAddressAdvice = "by default only a network's owner may choose an address on it: " +
	"remove fixedIPs, or ask the cloud's administrator to allow that"

// createPortOn takes an address from the first of a provider network's allowed subnets that has one.
func (s *survey) createPortOn(ctx context.Context, key plan.Key, options ports.CreateOpts, on segment) (made *port, id string, err error) {
	if options.FixedIPs != nil || len(on.choices) == 0 {
		made, id, err = s.createPort(ctx, key, options)
		if on.foreign && s.wants[key].chosen && session.Is(err, http.StatusForbidden) {
			err = fmt.Errorf("network %s is another project's, and %s: %w", on.name, foreignAddressAdvice, err)
		}
		return made, id, err
	}
	for _, subnet := range on.choices {
		options.FixedIPs = []ports.IP{{SubnetID: subnet}}
		made, id, err = s.createPort(ctx, key, options)
		if !session.Is(err, http.StatusConflict) {
			break
		}
	}
	return made, id, err
}

// warnOfForeignAddresses does not refuse: an administrator may choose an address, and so may anyone under another policy.
func (s *survey) warnOfForeignAddresses(l *layout) {
	for at, w := range s.chosen {
		for _, on := range l.segments {
			if on.foreign && on.network.id == at.network && on.cidr.Contains(at.address) && s.address(w.Key) != at.address {
				warning := fmt.Sprintf("Warning: network %s is another project's, and %s.", on.name, foreignAddressAdvice)
				w.notes = appendNew(w.notes, warning)
			}
		}
	}
}
