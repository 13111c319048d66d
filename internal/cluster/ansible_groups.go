package cluster

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
)

const etcdGroup = "etcd"

// builtInGroups are Ansible's own and those of the inventory, each with the kind of role that may take its name.
var builtInGroups = map[string]setting.Kind{
	"bootstrap": setting.Bootstrap, "masters": setting.Master, "workers": setting.Worker,
	"all": "", "ungrouped": "", "localhost": "", "nodes": "", "new_nodes": "", "new_masters": "",
	"overcloud": "", "OSEv3": "", etcdGroup: "", "new_etcd": "", "cluster_hosts": "", "infra_hosts": "",
}

// typeGroups has openshift-ansible's group for each host type, or for each sub-type of node.
var typeGroups = map[string]string{
	"infra": "infra_hosts", "app": "app", "cns": "glusterfs", "etcd": etcdGroup, "dns": "dns", "lb": "lb",
}

var groupName = newNameRule(`[A-Za-z_][\w.-]*`, 255)

// Group returns the name of the role's Ansible group.
func (r *Role) Group() string { return strings.ReplaceAll(r.Name, "-", "_") }

// TypeGroup returns the group that openshift-ansible's inventory has for the role's host type, if it has one.
func (r *Role) TypeGroup() string {
	hostType, subType := r.HostTypes()
	if hostType == "node" {
		hostType = subType
	}
	return typeGroups[hostType]
}

// IsEtcdHost reports whether the role's host type is etcd. Such hosts run etcd in place of the masters.
func (r *Role) IsEtcdHost() bool { return r.TypeGroup() == etcdGroup }

// AsksForEtcd reports whether the role's hosts are to be members of etcd, by their type or by inventory.groups.
func (r *Role) AsksForEtcd() bool {
	return r.IsEtcdHost() || slices.Contains(r.Inventory.Groups, etcdGroup)
}

// ServiceGroups returns those of a role's services that name a group. One whose name has another meaning in the inventory does not.
func (s *Spec) ServiceGroups(role *Role) []string {
	return slices.DeleteFunc(slices.Clone(role.Services), func(service string) bool { return s.serviceClash(role, service) != "" })
}

// serviceClash says which other meaning a service's name has as a group, if it has one.
func (s *Spec) serviceClash(role *Role, service string) string {
	kind, builtIn := builtInGroups[service]
	switch {
	case service == role.Group() || service == role.TypeGroup() || (kind != "" && kind == role.Kind):
		return ""
	case builtIn || service == "_meta" || strings.HasPrefix(service, "new_") || strings.HasPrefix(service, "tag_"):
		return "is one that muster fills"
	}
	for i := range s.Roles {
		if other := &s.Roles[i]; other.Group() == service || other.TypeGroup() == service {
			return "is that of role " + other.Name
		}
	}
	return ""
}

// checkGroups keeps each role's hosts out of the groups of the others, whose variables and plays they would get.
func (s *Spec) checkGroups(p *problems) {
	for i, name := range s.Inventory.Groups {
		s.checkJoinedGroup(itemPath("inventory.groups", i), name, nil, p)
	}
	for i := range s.Roles {
		role, at := &s.Roles[i], itemPath("roles", i)
		for j, name := range role.Inventory.Groups {
			s.checkJoinedGroup(itemPath(at+".inventory.groups", j), name, role, p)
		}
		for j, service := range role.Services[:min(len(role.Services), maxServices)] {
			// TripleO has a service named etcd. It keeps its address and its hieradata, and only goes without a group.
			if clash := s.serviceClash(role, service); clash != "" && service != etcdGroup {
				p.add(itemPath(at+".services", j),
					"a service is also an Ansible group, and the group %s %s; use another name", service, clash)
			}
		}
		other := slices.IndexFunc(s.Roles, func(r Role) bool { return r.Name != role.Name && r.TypeGroup() == role.Name })
		if other >= 0 && role.Name != "" {
			p.add(at+".name", "the inventory's group %s would also hold role %s; rename this role", role.Name, s.Roles[other].Name)
		}
	}
}

// checkJoinedGroup checks an entry of inventory.groups. The joiner is nil for the cluster's.
func (s *Spec) checkJoinedGroup(at, name string, joiner *Role, p *problems) {
	checkGroupName(at, name, p)
	if strings.HasPrefix(name, "new_") {
		p.add(at, "groups that start with new_ are muster's, and playbooks install on them; use another name")
	}
	// Ansible can be set to read hyphens and dots in a group's name as underscores.
	plain := strings.NewReplacer("-", "_", ".", "_").Replace(name)
	for i := range s.Roles {
		owner := &s.Roles[i]
		if owner.Group() == plain && owner != joiner && len(s.Roles) > 1 {
			p.add(at, "%s is the group of role %s, whose variables and plays would reach other roles; "+
				"use another name, and list it for both", quoted(name), owner.Name)
		}
	}
}

func checkGroupName(at, name string, p *problems) {
	if !groupName.allows(name) || slices.Contains([]string{"all", "ungrouped", "_meta"}, name) {
		p.add(at, "%s cannot be a group's name; use letters, digits and underscores, and not all or ungrouped", quoted(name))
	}
}
