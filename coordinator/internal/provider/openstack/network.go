package openstack

import (
	"context"
	"errors"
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
)

// The names of the networks that are not in the cluster file's list. The slash keeps them apart from those that are.
const (
	flannelData  = "flannel/data"
	kuryrPod     = "kuryr/pod"
	kuryrService = "kuryr/service"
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
	// unguarded means that ports there have no port security, and so can have no security groups.
	unguarded bool
}

// layout is the cluster's place in Neutron.
type layout struct {
	segments map[string]segment
	primary  segment
	// routing has the router and its interfaces, for which servers and floating IPs wait.
	routing []plan.Key
	pools   []*network
}

// blueprint describes a network and subnet to make.
type blueprint struct {
	name, stem  string
	cidr        netip.Prefix
	gateway     netip.Addr
	pools       []cluster.AddressPool
	nameservers []netip.Addr
	noDHCP      bool
	unguarded   bool
	// unrouted keeps the router off a network that has a gateway of someone else's.
	unrouted bool
}

// blueprints gives only the primary network a gateway among a node's attached networks, so that a node has one default route.
func (s *survey) blueprints() []blueprint {
	var all []blueprint
	prefix := s.cloud.Prefix
	for i, n := range s.spec.Networks {
		b := blueprint{name: n.Name, stem: prefix + "-" + n.Name, cidr: n.CIDR, pools: s.spec.FreeRanges(n), nameservers: n.Nameservers}
		if i == 0 {
			b.stem, b.gateway = prefix, n.Gateway()
		} else if n.Unattached {
			b.gateway, b.unrouted = n.GatewayIP, true
		}
		if n.Create {
			all = append(all, b)
		}
	}
	if flannel := s.cloud.Flannel; flannel != nil {
		all = append(all, blueprint{name: flannelData, stem: prefix + "-data", cidr: flannel.CIDR, unguarded: true})
	}
	if kuryr := s.cloud.Kuryr; kuryr != nil {
		// Kubernetes hands out the lower half of the service range, so Neutron keeps to the upper.
		service := kuryr.ServiceCIDR
		gateway := cluster.LastAddress(service).Prev()
		upper := cluster.LastAddress(netip.PrefixFrom(service.Addr(), service.Bits()+1)).Next()
		all = append(all,
			blueprint{name: kuryrPod, stem: prefix + "-pod", cidr: kuryr.PodCIDR, gateway: kuryr.PodCIDR.Addr().Next(), noDHCP: true},
			blueprint{name: kuryrService, stem: prefix + "-service", cidr: service, gateway: gateway, noDHCP: true,
				pools: []cluster.AddressPool{{Start: upper.Next(), End: gateway.Prev()}}})
	}
	return all
}

func (s *survey) wantNetworks() (*layout, error) {
	l := &layout{segments: map[string]segment{}}
	var problems []error
	for i, n := range s.spec.Networks {
		if !n.Create {
			found, err := s.lookUpSegment(n, i == 0)
			l.segments[n.Name], problems = found, append(problems, err)
		}
	}
	blueprints := s.blueprints()
	for _, b := range blueprints {
		l.segments[b.name] = segment{name: b.name, cidr: b.cidr, network: s.wantNetwork(b), subnet: s.wantSubnet(b), unguarded: b.unguarded}
	}
	l.primary = l.segments[s.spec.Primary().Name]
	return l, errors.Join(append(problems, s.wantRouting(l, blueprints))...)
}

func (s *survey) haveNetworks() {
	for n, o := range s.networks.owned() {
		o.Fields = []plan.Field{field("name", n.Name), field("portSecurity", strconv.FormatBool(enabled(n.PortSecurity)))}
		o.inUse, o.cost = len(n.Subnets) > 0, usage{quotaNetworks: 1}
	}
	for n, o := range s.subnets.owned() {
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
		o.Precious = s.hasServersOn(n.ID) // their addresses are in certificates, etcd's members and others' settings
	}
}

func (s *survey) hasServersOn(subnetID string) bool {
	for _, p := range s.ports.rows {
		onSubnet := slices.ContainsFunc(p.FixedIPs, func(ip ports.IP) bool { return ip.SubnetID == subnetID })
		if key, ours := s.mark.read(p.Description); ours && key.Kind == kindPort && p.DeviceID != "" && onSubnet {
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

func (s *survey) wantNetwork(b blueprint) ref {
	key, name := keyOf(kindNetwork, b.name), b.stem+"-net"
	w := s.want(key, field("name", name))
	w.cost = usage{quotaNetworks: 1}
	// Some clouds turn port security off unless it is asked for, and then refuse every port that has a security group.
	var security *bool
	if b.unguarded || (s.extensions["port-security"] && s.extensions["security-group"]) {
		security = new(!b.unguarded)
	}
	if security != nil && (b.unguarded || !s.cluster.Rules.OpenByDefault) {
		w.Fields = append(w.Fields, field("portSecurity", strconv.FormatBool(*security)))
	}
	w.create = func(ctx context.Context) (string, error) {
		return s.networks.createID(ctx, key, func() (*network, error) {
			options := networks.CreateOpts{Name: name, Description: s.mark.of(key)}
			made := new(network)
			return made, networks.Create(ctx, s.neutron, portsecurity.NetworkCreateOptsExt{CreateOptsBuilder: options, PortSecurityEnabled: security}).ExtractInto(made)
		})
	}
	w.update = func(ctx context.Context, id string) error {
		options := portsecurity.NetworkUpdateOptsExt{UpdateOptsBuilder: networks.UpdateOpts{Name: &name}, PortSecurityEnabled: security}
		return s.conn.Write(ctx, func() error { return networks.Update(ctx, s.neutron, id, options).Err })
	}
	return ref{key: key}
}

func (s *survey) wantSubnet(b blueprint) ref {
	key, parent, name := keyOf(kindSubnet, b.name), ref{key: keyOf(kindNetwork, b.name)}, b.stem+"-subnet"
	if b.pools == nil {
		b.pools = s.spec.FreeRanges(cluster.Network{CIDR: b.cidr})
	}
	var pools []subnets.AllocationPool
	for _, pool := range b.pools {
		pools = append(pools, subnets.AllocationPool{Start: pool.Start.String(), End: pool.End.String()})
	}
	gateway, dhcp, nameservers := addressText(b.gateway), !b.noDHCP, []string{}
	for _, server := range b.nameservers {
		nameservers = append(nameservers, server.String())
	}
	w := s.want(key, field("name", name), fixed(refField("network", parent)), fixed(field("cidr", b.cidr.String())),
		field("gateway", gateway), poolField(pools),
		field("nameservers", strings.Join(nameservers, ",")), field("dhcp", strconv.FormatBool(dhcp)))
	w.cost = usage{quotaSubnets: 1}
	w.create = func(ctx context.Context) (string, error) {
		options := subnets.CreateOpts{
			Name: name, Description: s.mark.of(key), NetworkID: s.resolve(parent), CIDR: b.cidr.String(), IPVersion: gophercloud.IPv4,
			GatewayIP: &gateway, AllocationPools: pools, DNSNameservers: nameservers, EnableDHCP: &dhcp,
		}
		if b.cidr.Addr().Is6() {
			options.IPVersion, options.IPv6AddressMode, options.IPv6RAMode = gophercloud.IPv6, "dhcpv6-stateful", "dhcpv6-stateful"
		}
		return s.subnets.createID(ctx, key, func() (*subnets.Subnet, error) { return subnets.Create(ctx, s.neutron, options).Extract() })
	}
	w.update = func(ctx context.Context, id string) error {
		options := subnets.UpdateOpts{Name: &name, AllocationPools: pools, DNSNameservers: &nameservers, EnableDHCP: &dhcp}
		if s.has(key, "gateway") != gateway { // Neutron may refuse to be told the gateway that a router holds
			options.GatewayIP = &gateway
		}
		return s.conn.Write(ctx, func() error { return subnets.Update(ctx, s.neutron, id, options).Err })
	}
	return ref{key: key}
}
