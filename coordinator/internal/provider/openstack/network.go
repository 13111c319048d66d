package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsecurity"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

const (
	kindNetwork = "network"
	kindSubnet  = "subnet"
)

var (
	quotaNetworks = neutronQuota("networks", "network")
	quotaSubnets  = neutronQuota("subnets", "subnet")
)

// network has the fields of two extensions, which gophercloud's type lacks.
type network struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	Description  string   `json:"description"`
	ProjectID    string   `json:"project_id"`
	Subnets      []string `json:"subnets"`
	External     bool     `json:"router:external"`
	PortSecurity *bool    `json:"port_security_enabled"`
}

// segment is a network with the subnet that the cluster uses on it. A provider network has no subnet.
type segment struct {
	name            string
	cidr            netip.Prefix
	network, subnet ref
	// choices has the subnets of a provider network that lie in cidr, if Neutron might pick another.
	choices []string
	// foreign means that the network is another project's.
	foreign bool
	// open means that muster makes the network without port security.
	open bool
	// unguarded means that ports there have no port security, and so can have no security groups.
	unguarded bool
}

// blueprint describes a network and subnet to make.
type blueprint struct {
	Network
	// stem starts their names in the cloud.
	stem        string
	nameservers []netip.Addr
	// unrouted keeps the router off a network that has a gateway of someone else's.
	unrouted bool
}

// networkKind makes networks, each with one subnet, and looks up those that exist.
type networkKind struct {
	*scope
	table   *table[network]
	subnets *table[subnets.Subnet]

	segments map[string]segment
	primary  segment
	// refusals are why no plan of this spec can be approved. unguarded names the existing networks that have no port security.
	refusals  []error
	unguarded []string
}

func newNetworks(s *scope) *networkKind {
	s.neutron.require("port-security", "remove flannel", slices.ContainsFunc(s.design.Networks, func(n Network) bool { return n.Unguarded }))
	return &networkKind{
		scope: s, segments: map[string]segment{},
		table: declare(&table[network]{service: s.neutron, path: "networks", kinds: []string{kindNetwork},
			identify: func(n *network) identity { return identity{n.ID, n.Name, n.Description} }}),
		subnets: declare(&table[subnets.Subnet]{service: s.neutron, path: "subnets", kinds: []string{kindSubnet},
			identify: func(n *subnets.Subnet) identity { return identity{n.ID, n.Name, n.Description} }}),
	}
}

func (k *networkKind) list(ctx context.Context) error {
	return together(ctx, k.table.load, k.subnets.load)
}

func (k *networkKind) describe() {
	for n, o := range k.table.owned(kindNetwork) {
		o.Fields = []plan.Field{field("name", n.Name), field("portSecurity", strconv.FormatBool(enabled(n.PortSecurity)))}
		o.inUse, o.cost = len(n.Subnets) > 0, usage{quotaNetworks: 1}
	}
	for n, o := range k.subnets.owned(kindSubnet) {
		var nameservers []string
		for _, server := range n.DNSNameservers {
			nameservers = append(nameservers, addressText(parseAddress(server)))
		}
		o.Fields = []plan.Field{
			field("name", n.Name), field("network", n.NetworkID), field("cidr", canonicalRange(n.CIDR)),
			field("gateway", addressText(parseAddress(n.GatewayIP))), poolField(n.AllocationPools),
			field("nameservers", strings.Join(nameservers, ",")), field("dhcp", strconv.FormatBool(n.EnableDHCP)),
		}
		o.holds, o.cost = []string{n.NetworkID}, usage{quotaSubnets: 1}
		o.Precious = k.hasServersOn(n.ID) // their addresses are in certificates, etcd's members and others' settings
	}
}

func (k *networkKind) hasServersOn(subnetID string) bool {
	for _, p := range tableOf[port](k.found).rows {
		onSubnet := slices.ContainsFunc(p.FixedIPs, func(ip ports.IP) bool { return ip.SubnetID == subnetID })
		if key, ours := k.mark.read(p.Description); ours && key.Kind == kindPort && p.DeviceID != "" && onSubnet {
			return true
		}
	}
	return false
}

// poolField sorts the ranges, as Neutron gives them back in any order.
func poolField(pools []subnets.AllocationPool) plan.Field {
	var ranges []string
	for _, pool := range pools {
		ranges = append(ranges, addressText(parseAddress(pool.Start))+"-"+addressText(parseAddress(pool.End)))
	}
	slices.Sort(ranges)
	return field("pool", strings.Join(ranges, ","))
}

// blueprints gives only the primary network a gateway among a node's attached networks, so that a node has one default route.
func (k *networkKind) blueprints() []blueprint {
	var all []blueprint
	for i, n := range k.spec.Networks {
		b := blueprint{Network: Network{Name: n.Name, CIDR: n.CIDR, Pools: k.spec.FreeRanges(n)}, nameservers: n.Nameservers}
		b.stem = k.cloud.Prefix + "-" + n.Name
		if i == 0 {
			b.stem, b.Gateway = k.cloud.Prefix, n.Gateway()
		} else if n.Unattached {
			b.Gateway, b.unrouted = n.GatewayIP, true
		}
		if n.Create {
			all = append(all, b)
		}
	}
	for _, n := range k.design.Networks {
		all = append(all, blueprint{Network: n, stem: k.cloud.Prefix + "-" + n.Suffix})
	}
	return all
}

func (k *networkKind) want() error {
	var problems []error
	for i, n := range k.spec.Networks {
		if !n.Create {
			found, err := k.lookUpSegment(n, i == 0)
			k.segments[n.Name], problems = found, append(problems, err)
		}
	}
	for _, b := range k.blueprints() {
		k.segments[b.Name] = segment{name: b.Name, cidr: b.CIDR, network: k.wantNetwork(b), subnet: k.wantSubnet(b),
			open: b.Unguarded, unguarded: b.Unguarded}
	}
	k.primary = k.segments[k.spec.Primary().Name]
	return errors.Join(problems...)
}

func (k *networkKind) wantNetwork(b blueprint) ref {
	key, name := keyOf(kindNetwork, b.Name), b.stem+"-net"
	w := k.wanted.add(key, field("name", name))
	w.cost = usage{quotaNetworks: 1}
	// Some clouds turn port security off unless it is asked for, and then refuse every port that has a security group.
	var security *bool
	if b.Unguarded || (k.neutron.extensions["port-security"] && k.neutron.extensions["security-group"]) {
		security = new(!b.Unguarded)
	}
	if security != nil && (b.Unguarded || !k.request.Rules.OpenByDefault) {
		w.Fields = append(w.Fields, field("portSecurity", strconv.FormatBool(*security)))
	}
	w.create = func(ctx context.Context) (string, error) {
		return k.table.createID(ctx, key, func() (*network, error) {
			options := networks.CreateOpts{Name: name, Description: k.mark.of(key)}
			made := new(network)
			return made, networks.Create(ctx, k.neutron.client, portsecurity.NetworkCreateOptsExt{CreateOptsBuilder: options, PortSecurityEnabled: security}).ExtractInto(made)
		})
	}
	w.update = func(ctx context.Context, id string) error {
		options := portsecurity.NetworkUpdateOptsExt{UpdateOptsBuilder: networks.UpdateOpts{Name: &name}, PortSecurityEnabled: security}
		return k.conn.Write(ctx, func() error { return networks.Update(ctx, k.neutron.client, id, options).Err })
	}
	return ref{key: key}
}

func (k *networkKind) wantSubnet(b blueprint) ref {
	key, parent, name := keyOf(kindSubnet, b.Name), ref{key: keyOf(kindNetwork, b.Name)}, b.stem+"-subnet"
	if b.Pools == nil {
		b.Pools = k.spec.FreeRanges(cluster.Network{CIDR: b.CIDR})
	}
	var pools []subnets.AllocationPool
	for _, pool := range b.Pools {
		pools = append(pools, subnets.AllocationPool{Start: pool.Start.String(), End: pool.End.String()})
	}
	gateway, dhcp, nameservers := addressText(b.Gateway), !b.NoDHCP, []string{}
	for _, server := range b.nameservers {
		nameservers = append(nameservers, server.String())
	}
	w := k.wanted.add(key, field("name", name), fixed(refField("network", parent)), fixed(field("cidr", b.CIDR.String())),
		field("gateway", gateway), poolField(pools),
		field("nameservers", strings.Join(nameservers, ",")), field("dhcp", strconv.FormatBool(dhcp)))
	w.cost = usage{quotaSubnets: 1}
	w.create = func(ctx context.Context) (string, error) {
		options := subnets.CreateOpts{
			Name: name, Description: k.mark.of(key), NetworkID: k.found.resolve(parent), CIDR: b.CIDR.String(), IPVersion: gophercloud.IPv4,
			GatewayIP: &gateway, AllocationPools: pools, DNSNameservers: nameservers, EnableDHCP: &dhcp,
		}
		if b.CIDR.Addr().Is6() {
			options.IPVersion, options.IPv6AddressMode, options.IPv6RAMode = gophercloud.IPv6, "dhcpv6-stateful", "dhcpv6-stateful"
		}
		return k.subnets.createID(ctx, key, func() (*subnets.Subnet, error) { return subnets.Create(ctx, k.neutron.client, options).Extract() })
	}
	w.update = func(ctx context.Context, id string) error {
		options := subnets.UpdateOpts{Name: &name, AllocationPools: pools, DNSNameservers: &nameservers, EnableDHCP: &dhcp}
		if k.found.has(key, "gateway") != gateway { // Neutron may refuse to be told the gateway that a router holds
			options.GatewayIP = &gateway
		}
		return k.conn.Write(ctx, func() error { return subnets.Update(ctx, k.neutron.client, id, options).Err })
	}
	return ref{key: key}
}

func (k *networkKind) check(context.Context, []plan.Change, usage) error {
	return errors.Join(k.refusals...)
}

func (k *networkKind) lookUpSegment(n cluster.Network, primary bool) (segment, error) {
	found, err := k.lookUpNetwork(n, primary)
	if err != nil {
		return segment{}, err
	}
	result := segment{name: n.Name, cidr: n.CIDR, network: ref{id: found.ID}, unguarded: !enabled(found.PortSecurity)}
	result.foreign = found.ProjectID != "" && found.ProjectID != k.conn.Project
	if result.unguarded {
		k.judgeUnguarded(n)
	}
	if n.ProviderNetwork {
		result.choices = k.subnetsInRange(n, found)
		return result, nil
	}
	var ranges []string
	for _, subnet := range k.subnets.rows {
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
		strings.TrimSpace(n.Subnet+" "+n.CIDR.String()), found.Name, cmp.Or(text.List(ranges, 16), "none"), n.Name)
}

func (k *networkKind) lookUpNetwork(n cluster.Network, primary bool) (*network, error) {
	found, err := k.table.lookUp(cmp.Or(n.Existing, n.Name), nil)
	if !errors.As(err, &notFound{}) || n.Existing != "" {
		return found, err
	}
	fallback := k.cloud.Prefix + "-" + n.Name + "-net"
	if primary {
		fallback = k.cloud.Prefix + "-net"
	}
	found, err = k.table.lookUp(fallback, nil)
	if errors.As(err, &notFound{}) {
		return nil, fmt.Errorf("cannot find network %q or %q: give its name or id as existing, or set create", n.Name, fallback)
	}
	return found, err
}

func (k *networkKind) lookUpExternal(name string) (*network, error) {
	found, err := k.table.lookUp(name, func(n *network) bool { return n.External })
	if errors.As(err, &notFound{}) {
		return nil, fmt.Errorf("cannot find external network %q: openstack network list --external shows those that there are", name)
	}
	return found, err
}

func (k *networkKind) refuseNetwork(n cluster.Network, err error) {
	index := slices.IndexFunc(k.spec.Networks, func(other cluster.Network) bool { return other.Name == n.Name })
	k.refusals = append(k.refusals, keyError{fmt.Sprintf("networks[%d]", index), err})
}

// judgeUnguarded refuses a network without port security, on which the security groups that the file asks for would do nothing.
func (k *networkKind) judgeUnguarded(n cluster.Network) {
	used, hasGroups := false, enabled(k.cloud.CreateSecurityGroups)
	for _, role := range k.spec.Roles {
		if role.Count > 0 && !n.Unattached && slices.Contains(role.Networks, n.Name) {
			used, hasGroups = true, hasGroups || len(role.SecurityGroups) > 0
		}
	}
	if !used {
		return
	}
	k.unguarded = append(k.unguarded, n.Name)
	// A spec that the first release stored runs on.
	if hasGroups && enabled(n.PortSecurity) && !k.request.Rules.OpenByDefault {
		k.refuseNetwork(n, fmt.Errorf("cannot protect the nodes on network %s: it has no port security, so no security group "+
			"applies there: use another network, or accept that every port is open with portSecurity: false on that network", n.Name))
	}
}

// subnetsInRange returns the subnets of a provider network that the file's range allows, or nil if it allows them all.
func (k *networkKind) subnetsInRange(n cluster.Network, found *network) (ids []string) {
	var outside []string
	visible := 0
	for _, subnet := range k.subnets.rows {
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
	if len(ids) == 0 && visible == len(found.Subnets) && !k.request.Rules.OpenByDefault {
		k.refuseNetwork(n, noSuchSubnet(n, found, outside))
	}
	return slices.Sorted(slices.Values(ids))
}

// subnetHolding chooses among the subnets of a provider network. It returns "" on a network that muster makes.
func (k *networkKind) subnetHolding(networkID string, address netip.Addr) string {
	for _, subnet := range k.subnets.rows {
		cidr, err := netip.ParsePrefix(subnet.CIDR)
		if err == nil && subnet.NetworkID == networkID && cidr.Contains(address) && !k.mark.owns(subnet.Description) {
			return subnet.ID
		}
	}
	return ""
}
