// Package workload works out what a role's nodes get from its files, units and templates. It does no I/O.
// docs/write-templates.md describes the templates.
package workload

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Values are what templates read besides the spec. A key that is missing stands for a value that is not known yet.
type Values struct {
	Secrets map[string][]byte `json:"secrets,omitempty"`
	// Published is by role, and then by name.
	Published map[string]map[string][]byte `json:"published,omitempty"`
	// Members is by role. Each list is sorted by index.
	Members map[string][]Member `json:"members,omitempty"`
	// SharedIPs is what the cloud has given, and Shared the part of it that some templates read, as they see it.
	SharedIPs cluster.SharedIPs `json:"-"`
	Shared    sharedData        `json:"shared,omitempty"`
}

// Member is a node, with the addresses that it has been allocated.
type Member struct {
	Name      string                `json:"name"`
	Index     int                   `json:"index"`
	Addresses map[string]netip.Addr `json:"addresses"`
}

// layout is what templates read of the spec.
type layout struct {
	Cluster
	// Networks has the primary first.
	Networks []wire.Network
}

// The types that follow are what a template sees. Their names are in the manual.

// Data is a template's dot.
type Data struct {
	Cluster                   Cluster
	Node                      Node
	Roles                     map[string][]Node
	LoadBalancers, VirtualIPs map[string]Shared
	// Shared has both sorts, for a template that is to work with either.
	Shared map[string]Shared
}

// Cluster is the cluster as a whole.
type Cluster struct{ Name, Domain, Provider string }

// Node is one node. Only a template's own has Volumes.
type Node struct {
	Name, FQDN, Role string
	Index            int
	Address          string
	Networks         map[string]Network
	Volumes          map[string]Volume `json:",omitempty"`
}

// Network is a node's place on one network.
type Network struct {
	Address, FQDN, CIDR, Gateway string
	Prefix, VLAN                 int
}

// Volume is one of a node's volumes.
type Volume struct {
	ID, Path string
	Size     int
}

func (l layout) node(role string, m Member) Node {
	node := Node{Name: m.Name, FQDN: m.Name + "." + l.Domain, Role: role, Index: m.Index, Networks: map[string]Network{}}
	for _, network := range l.Networks {
		address, isOn := m.Addresses[network.Name]
		if !isOn {
			continue
		}
		node.Networks[network.Name] = Network{
			Address: address.String(),
			FQDN:    m.Name + "." + network.Label + "." + l.Domain,
			CIDR:    network.CIDR.String(),
			Gateway: cmp.Or(network.GatewayIP, network.CIDR.Addr().Next()).String(),
			Prefix:  network.CIDR.Bits(),
			VLAN:    network.VLAN,
		}
	}
	node.Address = node.Networks[l.Networks[0].Name].Address
	return node
}

// data returns the dot of a template that is for no one node.
func (l layout) data(read Values) Data {
	data := Data{Cluster: l.Cluster, Roles: map[string][]Node{}}
	data.LoadBalancers, data.VirtualIPs, data.Shared = read.Shared[balancersField], read.Shared[virtualIPsField], read.Shared[eitherField]
	for role, list := range read.Members {
		data.Roles[role] = slices.Grow([]Node{}, len(list))
		for _, m := range list {
			data.Roles[role] = append(data.Roles[role], l.node(role, m))
		}
	}
	return data
}

func layoutOf(spec *cluster.Spec) layout {
	l := layout{Cluster: Cluster{spec.Name, spec.Domain, spec.Provider.Name()}}
	for _, network := range spec.Networks {
		given := wire.Network{Name: network.Name, CIDR: network.CIDR, Isolation: network.Isolation}
		given.Label = network.DNSLabel()
		l.Networks = append(l.Networks, given)
	}
	return l
}

// MemberOf returns a node with its addresses on its role's networks, and reports whether it has them all.
// An adopted server has only those that it reports, and needs only the primary.
func MemberOf(node cluster.Node, addresses map[string]netip.Addr) (m Member, whole bool) {
	m = Member{Name: node.Name, Index: node.Index, Addresses: make(map[string]netip.Addr, len(node.Role.Networks))}
	for _, network := range node.Role.Networks {
		if address := addresses[network]; address.IsValid() {
			m.Addresses[network] = address
		}
	}
	if node.Adopted() {
		return m, m.Addresses[node.Role.Networks[0]].IsValid()
	}
	return m, len(m.Addresses) == len(node.Role.Networks)
}

// Expected is MemberOf with a made-up address for each that the cloud has yet to give, for a check or a plan.
func Expected(spec *cluster.Spec, node cluster.Node, addresses map[string]netip.Addr) Member {
	m, _ := MemberOf(node, addresses)
	for _, network := range spec.NetworksOf(node.Role) {
		m.Addresses[network.Name] = cmp.Or(m.Addresses[network.Name], network.CIDR.Addr())
	}
	return m
}
