package openstack

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// The security groups whose names do not come from a role.
const (
	groupBootstrap = "bootstrap"
	groupCommon    = "common"
	groupInfra     = "infra"
	groupBalancer  = "lb"
	groupStorage   = "cns"
	groupEtcd      = "etcd"
	groupMaster    = "master"
	groupNode      = "node"
	groupPods      = "pod-service"
)

// rule lets traffic in from a range, or else from the members of one of the cluster's groups.
type rule struct {
	// ports has no protocol for all traffic, and no numbers for all of a protocol.
	ports setting.Port
	ipv6  bool
	from  netip.Prefix
	group string
}

func (r rule) String() string {
	source := r.from.String()
	if r.group != "" {
		source = "group " + r.group
	}
	if r.group != "" && r.ipv6 {
		source += " (IPv6)"
	}
	return r.traffic() + " from " + source
}

func (r rule) traffic() string {
	switch {
	case r.ports.Protocol == "":
		return "all"
	case r.ports.To == 0:
		return r.ports.Protocol
	}
	return r.ports.String()
}

// canonical returns the one spelling of a rule that clouds store in several.
func (r rule) canonical() rule {
	r.ports.Protocol = strings.ToLower(r.ports.Protocol)
	if name, found := protocolNames[r.ports.Protocol]; found {
		r.ports.Protocol = name
	}
	if r.ports.Protocol == "icmp" && r.ipv6 {
		r.ports.Protocol = "ipv6-icmp"
	}
	// Every port is no range, 1-65535 or 0-65535.
	if r.ports.From <= 1 && r.ports.To == math.MaxUint16 {
		r.ports.From, r.ports.To = 0, 0
	}
	return r
}

var protocolNames = map[string]string{"any": "", "0": "", "1": "icmp", "6": "tcp", "17": "udp", "58": "ipv6-icmp", "icmpv6": "ipv6-icmp"}

// covers reports whether r lets in all that other does.
func (r rule) covers(other rule) bool {
	sameSource := r.group == other.group && r.from == other.from
	if r.ipv6 != other.ipv6 || (!sameSource && r.from != anywhere(r.ipv6)) {
		return false
	}
	if r.ports.Protocol != other.ports.Protocol {
		return r.ports.Protocol == ""
	}
	return r.ports.To == 0 || (other.ports.To != 0 && r.ports.From <= other.ports.From && other.ports.To <= r.ports.To)
}

var (
	allTraffic = span(0, 0, "")
	ping       = span(0, 0, "icmp")
	nodePorts  = span(30000, 32767, "tcp")
)

func tcp(numbers ...int) []setting.Port { return portsOf("tcp", numbers) }
func udp(numbers ...int) []setting.Port { return portsOf("udp", numbers) }

func portsOf(protocol string, numbers []int) (ports []setting.Port) {
	for _, n := range numbers {
		ports = append(ports, setting.Port{From: n, To: n, Protocol: protocol})
	}
	return ports
}

func span(from, to int, protocol string) []setting.Port {
	return []setting.Port{{From: from, To: to, Protocol: protocol}}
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
		names = append(names, groupNode, groupInfra)
	case hostType == groupStorage:
		names = append(names, groupNode, groupStorage)
	case slices.Contains([]string{groupNode, groupEtcd, groupBalancer, groupBootstrap}, hostType):
		names = append(names, hostType)
	}
	if own := groupOfKind(role.Kind); own != "" && !slices.Contains(names, own) {
		names = append(names, own)
	}
	if len(role.Ports) > 0 || len(openingsOf(spec, role)) > 0 {
		names = append(names, groupOfRole(role))
	}
	return names
}

func groupOfKind(kind setting.Kind) string {
	if kind == setting.Worker {
		return groupNode
	}
	return string(kind)
}

func groupOfRole(role *cluster.Role) string { return "role-" + strings.ToLower(role.Name) }

// openingsOf returns the entries of ingress.ports that name a role.
func openingsOf(spec *cluster.Spec, role *cluster.Role) []cluster.IngressPort {
	if spec.Provider.OpenStack == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(spec.Provider.OpenStack.Ingress.Ports), func(p cluster.IngressPort) bool {
		return !strings.EqualFold(p.Role, role.Name)
	})
}

// rulebook has the rules of each security group that some node is in.
type rulebook struct {
	spec  *cluster.Spec
	cloud cluster.OpenStack
	rules map[string][]rule
	// families has false for IPv4 and true for IPv6, as the cluster's networks use them.
	families []bool
}

func emptyRulebook(spec *cluster.Spec, cloud cluster.OpenStack) *rulebook {
	b := &rulebook{spec: spec, cloud: cloud, rules: map[string][]rule{}}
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
	return b
}

// newRulebook returns the rules by group. Only addPublic lets in anything that is not the cluster's.
func newRulebook(spec *cluster.Spec, cloud cluster.OpenStack) map[string][]rule {
	b := emptyRulebook(spec, cloud)
	b.addPublic()
	b.addBetweenNodes()
	b.addServices()
	b.addBalancerAndPods()
	// A project has 100 rules by default, so one that another covers is not worth its place.
	for name, all := range b.rules {
		b.rules[name] = slices.DeleteFunc(slices.Clone(all), func(r rule) bool {
			return slices.ContainsFunc(all, func(other rule) bool { return other != r && other.covers(r) })
		})
	}
	return b.rules
}

func (b *rulebook) addPublic() {
	ingress, api := b.cloud.Ingress, tcp(b.spec.APIPort)
	b.fromRanges(groupCommon, b.orAnywhere(ingress.SSH), tcp(22), ping)
	for _, name := range []string{groupMaster, groupBootstrap, groupBalancer} {
		b.fromRanges(name, b.orAnywhere(ingress.API), api)
	}
	b.fromRanges(groupInfra, b.orAnywhere(ingress.Web), tcp(80, 443))

	b.fromRanges(groupBalancer, ingress.API, tcp(443))
	b.fromRanges(groupNode, ingress.Node, nodePorts)
	for i := range b.spec.Roles {
		role := &b.spec.Roles[i]
		b.fromRanges(groupOfRole(role), ingress.Node, role.Ports)
		for _, opening := range openingsOf(b.spec, role) {
			b.fromRanges(groupOfRole(role), opening.From, []setting.Port{opening.Port})
		}
	}
}

// addBetweenNodes opens a kind's ports by group and never by range: etcd is among them, and the config server asks for no credentials.
func (b *rulebook) addBetweenNodes() {
	b.fromNodes(groupCommon, ping, b.spec.GossipPorts())
	// Pod networks tunnel over protocols and ports of their own choosing.
	peers := []string{groupNode, groupBootstrap}
	for i := range b.spec.Roles {
		role := &b.spec.Roles[i]
		b.fromGroup(groupOfKind(role.Kind), groupCommon, b.spec.ServicePorts(&cluster.Role{Kind: role.Kind}))
		if role.Kind == setting.Master && !slices.Contains(groupsOf(b.spec, role), groupNode) {
			peers = append(peers, groupMaster)
		}
	}
	for _, name := range peers {
		for _, source := range peers {
			b.fromGroup(name, source, allTraffic)
		}
	}
	if b.cloud.Flannel != nil {
		b.fromGroup(groupMaster, groupCommon, tcp(2379))
	}
	b.fromGroup(groupEtcd, groupMaster, tcp(2379))
	b.fromGroup(groupEtcd, groupEtcd, tcp(2380))
}

// addServices opens the rest of openshift-ansible's ports, and each role's own, to the cluster.
func (b *rulebook) addServices() {
	b.fromCluster(groupMaster, tcp(4001, 8053, 24224, 2224, 9090), udp(8053, 24224), span(5404, 5405, "udp"))
	b.fromCluster(groupNode, tcp(53), udp(53), nodePorts)
	b.fromCluster(groupInfra, tcp(80, 443, 1936))
	b.fromCluster(groupStorage, tcp(111, 2222, 3260, 10250, 24007, 24008, 24010), span(49152, 49251, "tcp"))
	b.fromCluster(groupBalancer, tcp(443, b.spec.APIPort))
	for i := range b.spec.Roles {
		b.fromCluster(groupOfRole(&b.spec.Roles[i]), b.spec.Roles[i].Ports)
	}
	// The load balancers of Kubernetes' services connect from the first network. One that muster did not make has others on it.
	if primary := b.spec.Primary(); primary.Create {
		b.fromRanges(groupNode, []netip.Prefix{primary.CIDR}, nodePorts)
	}
}

func (b *rulebook) addBalancerAndPods() {
	// A load balancer is in none of the groups. It connects from an address on the members' network or its own.
	inside := []netip.Prefix{b.spec.Primary().CIDR}
	if kuryr := b.cloud.Kuryr; kuryr != nil {
		inside = append(inside, kuryr.ServiceCIDR)
		b.fromRanges(groupMaster, []netip.Prefix{kuryr.PodCIDR}, tcp(b.spec.APIPort))
		b.fromRanges(groupPods, inside, allTraffic)
		b.fromGroup(groupPods, groupPods, allTraffic)
	}
	for _, front := range frontsOf(b.spec, b.cloud) {
		b.fromRanges(groupMaster, inside, tcp(front.memberPort))
		b.fromRanges(groupBootstrap, inside, tcp(front.memberPort))
	}
}

func (b *rulebook) orAnywhere(ranges []netip.Prefix) []netip.Prefix {
	if len(ranges) == 0 {
		for _, ipv6 := range b.families {
			ranges = append(ranges, anywhere(ipv6))
		}
	}
	return ranges
}

// fromNodes lets in every node. Adopted servers are in none of the groups, so they take the first network's range.
func (b *rulebook) fromNodes(name string, ports ...[]setting.Port) {
	b.fromGroup(name, groupCommon, ports...)
	if b.spec.HasAdopted() {
		b.fromRanges(name, []netip.Prefix{b.spec.Primary().CIDR}, ports...)
	}
}

// fromCluster lets in every node, and Kuryr's pods and services, which have addresses of their own.
func (b *rulebook) fromCluster(name string, ports ...[]setting.Port) {
	b.fromNodes(name, ports...)
	if kuryr := b.cloud.Kuryr; kuryr != nil {
		b.fromRanges(name, []netip.Prefix{kuryr.PodCIDR, kuryr.ServiceCIDR}, ports...)
	}
}

func (b *rulebook) fromRanges(name string, ranges []netip.Prefix, ports ...[]setting.Port) {
	for _, from := range ranges {
		b.add(name, rule{from: from.Masked(), ipv6: from.Addr().Is6()}, ports)
	}
}

func (b *rulebook) fromGroup(name, source string, ports ...[]setting.Port) {
	if _, used := b.rules[source]; used {
		for _, ipv6 := range b.families {
			b.add(name, rule{group: source, ipv6: ipv6}, ports)
		}
	}
}

func (b *rulebook) add(name string, r rule, ports [][]setting.Port) {
	if _, used := b.rules[name]; !used {
		return
	}
	for _, r.ports = range slices.Concat(ports...) {
		r = r.canonical()
		public := rule{ports: r.ports, ipv6: r.ipv6, from: anywhere(r.ipv6)}
		if !slices.Contains(b.rules[name], r) && !slices.Contains(b.rules[name], public) {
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
