// Package firewall works out the ingress rules of a cluster's security groups. It calls no cloud.
package firewall

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// Common is the group that every node is in.
const Common = "common"

// Rule lets traffic in from a range, or else from the members of one of the cluster's groups.
type Rule struct {
	// Ports has no protocol for all traffic, and no numbers for all of a protocol.
	Ports setting.Port
	IPv6  bool
	From  netip.Prefix
	Group string
}

func (r Rule) String() string {
	source := r.From.String()
	if r.Group != "" {
		source = "group " + r.Group
	}
	if r.Group != "" && r.IPv6 {
		source += " (IPv6)"
	}
	return r.Traffic() + " from " + source
}

// Traffic names what the rule lets in.
func (r Rule) Traffic() string {
	switch {
	case r.Ports.Protocol == "":
		return "all"
	case r.Ports.To == 0:
		return r.Ports.Protocol
	}
	return r.Ports.String()
}

// Canonical returns the one spelling of a rule that clouds store in several.
func (r Rule) Canonical() Rule {
	protocol := setting.Protocol(strings.ToLower(r.Ports.Protocol))
	_ = protocol.UnmarshalText([]byte(protocol)) // a name that only this cloud knows stays as it is
	switch {
	case slices.Contains(everyProtocol, protocol):
		protocol = ""
	case protocol == setting.ICMP && r.IPv6:
		protocol = setting.ICMPv6
	}
	r.Ports.Protocol = string(protocol)
	// Every port is no range, 1-65535 or 0-65535.
	if r.Ports.From <= 1 && r.Ports.To == math.MaxUint16 {
		r.Ports.From, r.Ports.To = 0, 0
	}
	return r
}

// everyProtocol has the spellings of all traffic. Neutron has two names for the number 0.
var everyProtocol = []setting.Protocol{setting.AllProtocols, "0", "ip", "hopopt"}

// NeutronProtocol spells the protocol for a request. An older Neutron lacks some of the names, and every one takes a number.
func (r Rule) NeutronProtocol() string {
	protocol := setting.Protocol(r.Ports.Protocol)
	if protocol.Number() == 0 || protocol.HasPorts() || protocol == setting.ICMP || protocol == setting.ICMPv6 {
		return r.Ports.Protocol
	}
	return strconv.Itoa(protocol.Number())
}

// Covers reports whether r lets in all that other does.
func (r Rule) Covers(other Rule) bool {
	sameSource := r.Group == other.Group && r.From == other.From
	if r.IPv6 != other.IPv6 || (!sameSource && r.From != Anywhere(r.IPv6)) {
		return false
	}
	if r.Ports.Protocol != other.Ports.Protocol {
		return r.Ports.Protocol == ""
	}
	return r.Ports.To == 0 || (other.Ports.To != 0 && r.Ports.From <= other.Ports.From && other.Ports.To <= r.Ports.To)
}

// Ping is every ICMP message.
var Ping = Span(0, 0, "icmp")

// TCP returns single ports.
func TCP(numbers ...int) []setting.Port { return portsOf("tcp", numbers) }

// UDP returns single ports.
func UDP(numbers ...int) []setting.Port { return portsOf("udp", numbers) }

func portsOf(protocol string, numbers []int) (ports []setting.Port) {
	for _, n := range numbers {
		ports = append(ports, setting.Port{From: n, To: n, Protocol: protocol})
	}
	return ports
}

// Span returns a range of ports.
func Span(from, to int, protocol string) []setting.Port {
	return []setting.Port{{From: from, To: to, Protocol: protocol}}
}

// Anywhere returns the range of all addresses.
func Anywhere(ipv6 bool) netip.Prefix {
	if ipv6 {
		return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
}

// GroupsOf names a role's groups: the common one, those of its profile, and its own if it opens ports or is a source.
func GroupsOf(spec *cluster.Spec, role *cluster.Role, profile []string) []string {
	names := append([]string{Common}, profile...)
	if len(spec.Openings(role)) > 0 || len(ingressPortsOf(spec, role)) > 0 || cluster.IsSource(spec, role) {
		names = append(names, GroupOfRole(role))
	}
	return names
}

// GroupOfRole names a role's own group.
func GroupOfRole(role *cluster.Role) string { return "role-" + strings.ToLower(role.Name) }

// ingressPortsOf returns the entries of ingress.ports that name a role.
func ingressPortsOf(spec *cluster.Spec, role *cluster.Role) []cluster.IngressPort {
	if spec.Provider.OpenStack == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(spec.Provider.OpenStack.Ingress.Ports), func(p cluster.IngressPort) bool {
		return !strings.EqualFold(p.Role, role.Name)
	})
}

// Book collects the rules of some groups. It leaves out any rule of, or from, another group.
type Book struct {
	Spec    *cluster.Spec
	Ingress cluster.Ingress
	Rules   map[string][]Rule
	pods    []netip.Prefix
	// families has false for IPv4 and true for IPv6, as the cluster's networks use them.
	families []bool
}

// NewBook returns a book with no rules. pods has the ranges of workloads that have addresses of their own.
func NewBook(spec *cluster.Spec, groups []string, pods []netip.Prefix) *Book {
	b := &Book{Spec: spec, Ingress: cmp.Or(spec.Provider.OpenStack, &cluster.OpenStack{}).Ingress, Rules: map[string][]Rule{}, pods: pods}
	for _, n := range spec.Networks {
		if !slices.Contains(b.families, n.CIDR.Addr().Is6()) {
			b.families = append(b.families, n.CIDR.Addr().Is6())
		}
	}
	for _, name := range groups {
		b.Rules[name] = nil
	}
	return b
}

// Complete adds the rules that every cluster has, then a profile's, and returns them all by group.
func (b *Book) Complete(profile func(*Book)) map[string][]Rule {
	b.FromRanges(Common, b.OrAnywhere(b.Ingress.SSH), TCP(22), Ping)
	b.FromNodes(Common, Ping, b.Spec.GossipPorts())
	for i := range b.Spec.Roles {
		role := &b.Spec.Roles[i]
		for _, entry := range ingressPortsOf(b.Spec, role) {
			b.FromRanges(GroupOfRole(role), entry.From, []setting.Port{entry.Port})
		}
		for _, opening := range b.Spec.Openings(role) {
			b.open(GroupOfRole(role), opening)
		}
	}
	profile(b)
	// A project has 100 rules by default, so one that another covers is not worth its place.
	for name, all := range b.Rules {
		b.Rules[name] = slices.DeleteFunc(slices.Clone(all), func(r Rule) bool {
			return slices.ContainsFunc(all, func(other Rule) bool { return other != r && other.Covers(r) })
		})
	}
	return b.Rules
}

func (b *Book) open(name string, o cluster.Opening) {
	traffic, from := Span(o.Port.From, o.Port.To, string(o.IPProtocol())), b.Spec.Resolve(o.From)
	if o.From == nil {
		from = cluster.Sources{Cluster: true, Ranges: b.Ingress.Node}
	}
	if from.Anywhere {
		b.FromRanges(name, b.OrAnywhere(nil), traffic)
	}
	b.FromRanges(name, from.Ranges, traffic)
	if from.Cluster {
		b.FromCluster(name, traffic)
		return
	}
	for _, role := range from.Roles {
		b.FromGroup(name, GroupOfRole(role), traffic)
		// Adopted servers are in no group, and a plan does not know their addresses.
		if len(role.Adopted) > 0 {
			b.FromRanges(name, []netip.Prefix{b.Spec.Primary().CIDR}, traffic)
		}
	}
}

// OrAnywhere returns the ranges or, if there are none, all addresses.
func (b *Book) OrAnywhere(ranges []netip.Prefix) []netip.Prefix {
	if len(ranges) == 0 {
		for _, ipv6 := range b.families {
			ranges = append(ranges, Anywhere(ipv6))
		}
	}
	return ranges
}

// FromNodes lets in every node. Adopted servers are in none of the groups, so they take the first network's range.
func (b *Book) FromNodes(name string, ports ...[]setting.Port) {
	b.FromGroup(name, Common, ports...)
	if b.Spec.HasAdopted() {
		b.FromRanges(name, []netip.Prefix{b.Spec.Primary().CIDR}, ports...)
	}
}

// FromCluster lets in every node, and the workloads that have addresses of their own.
func (b *Book) FromCluster(name string, ports ...[]setting.Port) {
	b.FromNodes(name, ports...)
	b.FromRanges(name, b.pods, ports...)
}

// FromRanges lets in some addresses.
func (b *Book) FromRanges(name string, ranges []netip.Prefix, ports ...[]setting.Port) {
	for _, from := range ranges {
		b.add(name, Rule{From: from.Masked(), IPv6: from.Addr().Is6()}, ports)
	}
}

// FromGroup lets in the members of the group source.
func (b *Book) FromGroup(name, source string, ports ...[]setting.Port) {
	if _, used := b.Rules[source]; used {
		for _, ipv6 := range b.families {
			b.add(name, Rule{Group: source, IPv6: ipv6}, ports)
		}
	}
}

func (b *Book) add(name string, r Rule, ports [][]setting.Port) {
	if _, used := b.Rules[name]; !used {
		return
	}
	for _, r.Ports = range slices.Concat(ports...) {
		r = r.Canonical()
		if !r.IPv6 && setting.Protocol(r.Ports.Protocol).IsIPv6Only() {
			continue
		}
		public := Rule{Ports: r.Ports, IPv6: r.IPv6, From: Anywhere(r.IPv6)}
		if !slices.Contains(b.Rules[name], r) && !slices.Contains(b.Rules[name], public) {
			b.Rules[name] = append(b.Rules[name], r)
		}
	}
}
