package openstack

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/pkg/cluster"
)

// The security groups whose names do not come from a role.
const (
	groupCommon = "common"
	groupEtcd   = "etcd"
	groupMaster = "master"
	groupNode   = "node"
	groupPods   = "pod-service"
)

// rule lets traffic in from a range, or else from the members of one of the cluster's groups.
type rule struct {
	// ports has no protocol for all traffic, and no numbers for all of a protocol.
	ports cluster.Port
	ipv6  bool
	from  netip.Prefix
	group string
}

func (r rule) String() string {
	what, source := r.ports.String(), r.from.String()
	if r.ports.Protocol == "" {
		what = "all"
	} else if r.ports.To == 0 {
		what = r.ports.Protocol
	}
	if r.group != "" {
		if source = "group " + r.group; r.ipv6 {
			source += " (IPv6)"
		}
	}
	return what + " from " + source
}

func tcp(numbers ...int) []cluster.Port { return portsOf("tcp", numbers) }
func udp(numbers ...int) []cluster.Port { return portsOf("udp", numbers) }

func portsOf(protocol string, numbers []int) (ports []cluster.Port) {
	for _, n := range numbers {
		ports = append(ports, cluster.Port{From: n, To: n, Protocol: protocol})
	}
	return ports
}

func span(from, to int, protocol string) []cluster.Port {
	return []cluster.Port{{From: from, To: to, Protocol: protocol}}
}

// groupsOf names a role's security groups, after openshift-ansible's table.
func groupsOf(spec *cluster.Spec, role *cluster.Role) []string {
	names := []string{groupCommon}
	switch hostType, subType := role.HostTypes(); {
	case hostType == groupMaster:
		names = append(names, groupMaster, groupNode)
		if !slices.ContainsFunc(spec.Roles, func(r cluster.Role) bool { own, _ := r.HostTypes(); return own == groupEtcd && r.Count > 0 }) {
			names = append(names, groupEtcd)
		}
	case subType == "infra":
		names = append(names, groupNode, "infra")
	case hostType == "cns":
		names = append(names, groupNode, "cns")
	case slices.Contains([]string{groupNode, groupEtcd, "lb", "bootstrap"}, hostType):
		names = append(names, hostType)
	}
	if own := groupOfKind(role.Kind); own != "" && !slices.Contains(names, own) {
		names = append(names, own)
	}
	if len(role.Ports) > 0 {
		names = append(names, groupOfRole(role))
	}
	return names
}

func groupOfKind(kind cluster.Kind) string {
	if kind == cluster.Worker {
		return groupNode
	}
	return string(kind)
}

func groupOfRole(role *cluster.Role) string { return "role-" + strings.ToLower(role.Name) }

// rulebook has the rules of each security group that some node is in.
type rulebook struct {
	rules map[string][]rule
	// families has false for IPv4 and true for IPv6, as the cluster's networks use them.
	families []bool
}

func newRulebook(spec *cluster.Spec, cloud cluster.OpenStack) map[string][]rule {
	b := rulebook{rules: map[string][]rule{}}
	for _, n := range spec.Networks {
		if !slices.Contains(b.families, n.CIDR.Addr().Is6()) {
			b.families = append(b.families, n.CIDR.Addr().Is6())
		}
	}
	for i := range spec.Roles {
		if role := &spec.Roles[i]; role.Count > 0 {
			for _, name := range groupsOf(spec, role) {
				b.rules[name] = nil
			}
		}
	}
	if cloud.Kuryr != nil {
		b.rules[groupPods] = nil
	}
	b.addUpstream(spec, cloud)
	b.addOwn(spec, cloud)
	return b.rules
}

func (b *rulebook) addUpstream(spec *cluster.Spec, cloud cluster.OpenStack) {
	ingress, primary := cloud.Ingress, []netip.Prefix{spec.Primary().CIDR}
	b.fromRanges(groupCommon, ingress.SSH, tcp(22), span(0, 0, "icmp"))

	b.fromRanges(groupMaster, ingress.API, tcp(spec.APIPort))
	b.fromRanges(groupMaster, nil, tcp(4001, 8053, 24224, 2224, 9090), udp(8053, 24224), span(5404, 5405, "udp"))
	if cloud.Flannel != nil {
		b.fromGroup(groupMaster, groupCommon, tcp(2379))
	}
	b.fromGroup(groupEtcd, groupMaster, tcp(2379))
	b.fromGroup(groupEtcd, groupEtcd, tcp(2380))

	b.fromRanges(groupNode, nil, tcp(53), udp(53))
	b.fromGroup(groupNode, groupNode, tcp(10250, 10255), udp(10255, 4789))
	b.fromRanges(groupNode, ingress.Node, span(30000, 32767, "tcp"))
	b.fromRanges(groupNode, primary, span(30000, 32767, "tcp"))

	b.fromRanges("infra", nil, tcp(80, 443, 1936))
	b.fromRanges("cns", nil, tcp(111, 2222, 3260, 10250, 24007, 24008, 24010), span(49152, 49251, "tcp"))
	b.fromRanges("lb", ingress.API, tcp(443, spec.APIPort))
	if kuryr := cloud.Kuryr; kuryr != nil {
		b.fromRanges(groupPods, append(primary, kuryr.ServiceCIDR), span(0, 0, ""))
		b.fromGroup(groupPods, groupPods, span(0, 0, ""))
	}
}

// addOwn opens a kind's ports to the cluster alone: etcd is among them, and the config server asks for no credentials.
func (b *rulebook) addOwn(spec *cluster.Spec, cloud cluster.OpenStack) {
	b.fromGroup(groupCommon, groupCommon, spec.GossipPorts())
	if spec.HasAdopted() { // they are in none of the groups
		b.fromRanges(groupCommon, []netip.Prefix{spec.Primary().CIDR}, spec.GossipPorts())
	}
	b.fromRanges("bootstrap", cloud.Ingress.API, tcp(spec.APIPort))
	for i := range spec.Roles {
		role := &spec.Roles[i]
		b.fromGroup(groupOfKind(role.Kind), groupCommon, spec.ServicePorts(&cluster.Role{Kind: role.Kind}))
		b.fromRanges(groupOfRole(role), cloud.Ingress.Node, role.Ports)
		b.fromGroup(groupOfRole(role), groupCommon, role.Ports)
	}
	// A load balancer is in none of the groups. It connects from an address on the members' network or its own.
	inside := []netip.Prefix{spec.Primary().CIDR}
	if kuryr := cloud.Kuryr; kuryr != nil {
		inside = append(inside, kuryr.ServiceCIDR)
		b.fromRanges(groupMaster, []netip.Prefix{kuryr.PodCIDR}, tcp(spec.APIPort))
	}
	for _, front := range frontsOf(spec, cloud) {
		b.fromRanges(groupMaster, inside, tcp(front.memberPort))
		b.fromRanges("bootstrap", inside, tcp(front.memberPort))
	}
}

// fromRanges takes no ranges to mean anywhere.
func (b *rulebook) fromRanges(name string, ranges []netip.Prefix, ports ...[]cluster.Port) {
	if len(ranges) == 0 {
		for _, ipv6 := range b.families {
			ranges = append(ranges, anywhere(ipv6))
		}
	}
	for _, from := range ranges {
		b.add(name, rule{from: from.Masked(), ipv6: from.Addr().Is6()}, ports)
	}
}

func (b *rulebook) fromGroup(name, source string, ports ...[]cluster.Port) {
	if _, used := b.rules[source]; used {
		for _, ipv6 := range b.families {
			b.add(name, rule{group: source, ipv6: ipv6}, ports)
		}
	}
}

func (b *rulebook) add(name string, r rule, ports [][]cluster.Port) {
	if _, used := b.rules[name]; !used {
		return
	}
	for _, r.ports = range slices.Concat(ports...) {
		if r.ports.Protocol == "icmp" && r.ipv6 {
			r.ports.Protocol = "ipv6-icmp"
		}
		if r.ports.From == 1 && r.ports.To == math.MaxUint16 { // Neutron stores that as no range
			r.ports.From, r.ports.To = 0, 0
		}
		// A project has 100 rules by default, so one that another covers is not worth its place.
		covering := rule{ports: r.ports, ipv6: r.ipv6, from: anywhere(r.ipv6)}
		if !slices.Contains(b.rules[name], r) && !slices.Contains(b.rules[name], covering) {
			b.rules[name] = append(b.rules[name], r)
		}
	}
}

func anywhere(ipv6 bool) netip.Prefix {
	if ipv6 {
		return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
}
