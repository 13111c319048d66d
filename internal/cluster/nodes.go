package cluster

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// Node is one wanted server.
type Node struct {
	Name  string
	Role  *Role
	Index int
}

// Nodes returns the servers that muster makes, and so no adopted one, by role and then by index.
func (s *Spec) Nodes() []Node {
	var nodes []Node
	for r := range s.Roles {
		role := &s.Roles[r]
		for _, index := range role.indexes() {
			name := s.generatedName(role, index)
			if mapped, ok := s.HostnameMap[name]; ok {
				name = mapped
			}
			nodes = append(nodes, Node{Name: name, Role: role, Index: index})
		}
	}
	return nodes
}

func (r *Role) indexes() []int {
	skipped := make(map[int]bool, len(r.SkipIndexes))
	for _, index := range r.SkipIndexes {
		skipped[index] = true
	}
	var indexes []int
	for index := 0; len(indexes) < r.Count; index++ {
		if !skipped[index] {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func (s *Spec) generatedName(role *Role, index int) string {
	format := cmp.Or(role.HostnameFormat, "%stackname%-"+strings.ReplaceAll(role.Name, "_", "-")+"-%index%")
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(format, "%index%", strconv.Itoa(index)), "%stackname%", s.Name))
}

// Primary returns the network that carries gossip and SSH.
func (s *Spec) Primary() Network { return s.Networks[0] }

// NetworksOf returns the networks that a role is on, the primary first.
func (s *Spec) NetworksOf(role *Role) []Network {
	return slices.DeleteFunc(slices.Clone(s.Networks), func(n Network) bool { return !slices.Contains(role.Networks, n.Name) })
}

// NetworkFor returns the name of a network if the role is on it, and otherwise the primary's.
func (s *Spec) NetworkFor(role *Role, network string) string {
	if slices.Contains(role.Networks, network) {
		return network
	}
	return s.Primary().Name
}

// Traits returns what the role's kind and its key quorum mean to the coordinator's core.
func (r *Role) Traits() setting.Traits { return r.Kind.Traits(r.Quorum) }

// DNSLabel returns what stands for the network in host names.
func (n Network) DNSLabel() string { return cmp.Or(n.Label, strings.ReplaceAll(n.Name, "_", "")) }

// Group returns the name of the role's Ansible group.
func (r *Role) Group() string { return strings.ReplaceAll(r.Name, "-", "_") }

// eachRole yields each role with its path in the file.
func (s *Spec) eachRole() iter.Seq2[string, *Role] {
	return func(yield func(string, *Role) bool) {
		for i := range s.Roles {
			if !yield(itemPath("roles", i), &s.Roles[i]) {
				return
			}
		}
	}
}

func tcp(port int) setting.Port { return setting.Port{From: port, To: port, Protocol: "tcp"} }

// GossipPorts returns the ports that nodes need open to one another.
func (s *Spec) GossipPorts() []setting.Port {
	return []setting.Port{tcp(s.GossipPort), {From: s.GossipPort, To: s.GossipPort, Protocol: "udp"}}
}

// ServicePorts returns the ports of a role's kind, then those of its Openings that the node's firewall opens to every address.
func (s *Spec) ServicePorts(role *Role) []setting.Port {
	ports := role.kindPorts(s)
	for _, o := range s.Openings(role) {
		if o.IsServicePort() && !slices.Contains(ports, o.Port) {
			ports = append(ports, o.Port)
		}
	}
	return ports
}

// AddNode gives a role one more node, under a name of the caller's choice.
func (s *Spec) AddNode(role *Role, name string) {
	role.Count++
	generated := s.generatedName(role, role.indexes()[role.Count-1])
	delete(s.HostnameMap, generated)
	if generated == name {
		return
	}
	if s.HostnameMap == nil {
		s.HostnameMap = map[string]string{}
	}
	s.HostnameMap[generated] = name
}
