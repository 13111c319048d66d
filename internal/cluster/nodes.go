package cluster

import (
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
	format := role.HostnameFormat
	if format == "" {
		format = "%stackname%-" + strings.ReplaceAll(role.Name, "_", "-") + "-%index%"
	}
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(format, "%index%", strconv.Itoa(index)), "%stackname%", s.Name))
}

// Primary returns the network that carries gossip and SSH.
func (s *Spec) Primary() Network { return s.Networks[0] }

// NetworksOf returns the networks that a role is on, the primary first.
func (s *Spec) NetworksOf(role *Role) []Network {
	return slices.DeleteFunc(slices.Clone(s.Networks), func(n Network) bool { return !slices.Contains(role.Networks, n.Name) })
}

// BootstrapRole returns the role of that kind, even when its count is 0, or nil.
func (s *Spec) BootstrapRole() *Role {
	for r := range s.Roles {
		if s.Roles[r].Kind == setting.Bootstrap {
			return &s.Roles[r]
		}
	}
	return nil
}

// NetworkFor returns the name of a network if the role is on it, and otherwise the primary's.
func (s *Spec) NetworkFor(role *Role, network string) string {
	if slices.Contains(role.Networks, network) {
		return network
	}
	return s.Primary().Name
}

// Traits returns what the role's kind means to the coordinator's core.
func (r *Role) Traits() setting.Traits { return r.Kind.Traits() }
