package cluster

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// checkSharedNames finds a node whose name, on any network, is also another node's, the API's or an etcd member's.
// A hosts file would give such a name two addresses.
func (s *Spec) checkSharedNames(p *problems) {
	hasAPI := slices.ContainsFunc(s.Roles, func(r Role) bool { return r.Kind == setting.Master || r.Kind == setting.Bootstrap })
	nodes := s.AllNodes()
	taken := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		taken[node.Name] = true
	}
	reported := map[*Role]bool{}
	for _, node := range nodes {
		names := []string{node.Name}
		for _, network := range s.Networks {
			names = append(names, node.Name+"."+network.DNSLabel())
		}
		for _, name := range names {
			other := ""
			switch {
			case name != node.Name && taken[name]:
				other = "another node"
			case hasAPI && s.isAPIName(name):
				other = "the API"
			case hasAPI && s.isEtcdName(name):
				other = "a master's etcd member"
			}
			if other != "" && !reported[node.Role] {
				reported[node.Role] = true
				p.add(s.namePath(node), "%s would name both the node %s and %s; give the node another name, as with hostnameFormat",
					quoted(name+"."+s.Domain), node.Name, other)
			}
		}
	}
}

// isAPIName takes a name without the domain, as does isEtcdName.
func (s *Spec) isAPIName(name string) bool {
	return name == s.Name+"-api" || name == "api."+s.Name || name == "api-int."+s.Name
}

// isEtcdName accepts any index, because a master keeps its own when others are removed.
func (s *Spec) isEtcdName(name string) bool {
	hasIndex := func(prefix, suffix string) bool {
		rest, starts := strings.CutPrefix(name, prefix)
		index, ends := strings.CutSuffix(rest, suffix)
		isNumber := index != "" && strings.Trim(index, "0123456789") == ""
		return starts && ends && isNumber && (index == "0" || index[0] != '0')
	}
	return hasIndex(s.Name+"-etcd-", "") || hasIndex("etcd-", "."+s.Name)
}

// namePath returns the key that gives a node its name.
func (s *Spec) namePath(node Node) string {
	path := itemPath("roles", slices.IndexFunc(s.Roles, func(r Role) bool { return r.Name == node.Role.Name }))
	generated := s.generatedName(node.Role, node.Index)
	switch {
	case node.Adopted():
		return itemPath(path+".adopted", slices.Index(node.Role.Adopted, node.Name))
	case generated != node.Name:
		return keyPath("hostnameMap", generated)
	case node.Role.HostnameFormat != "":
		return path + ".hostnameFormat"
	}
	return path + ".name"
}
