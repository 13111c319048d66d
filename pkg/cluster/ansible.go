package cluster

import (
	"maps"
	"slices"
	"strings"
)

// The styles of inventory.
const (
	StyleTripleO          = "tripleo"
	StyleOpenShiftAnsible = "openshift-ansible"
	StyleLauncher         = "launcher"
)

// Styles returns the styles of inventory.
func Styles() []string { return []string{StyleTripleO, StyleOpenShiftAnsible, StyleLauncher} }

// The releases of openshift-ansible whose variables the inventory can have.
const (
	OpenShift39  = "3.9"
	OpenShift311 = "3.11"
)

// Ansible holds the operator's own part of the inventory, for the cluster or for a role.
type Ansible struct {
	// Groups are joined by every host of the cluster, or of the role.
	Groups []string `json:"groups,omitempty"`
	// Vars are given to every host of the cluster, or of the role. The role's win over the cluster's, and both over muster's.
	Vars map[string]Data `json:"vars,omitempty"`
}

// Inventory holds the cluster's keys for Ansible.
type Inventory struct {
	Ansible
	// Style is the default of `muster inventory --style`. Without it, tripleo is.
	Style string `json:"style,omitempty" oneof:"tripleo,openshift-ansible,launcher"`
	// OpenShiftRelease says which openshift-ansible the variables are for. "3.11", the default, suits 3.10 too. "3.9" adds those of
	// TripleO's Rocky template that later releases refuse, such as openshift_hostname. It does not set openshift_release.
	OpenShiftRelease string `json:"openshiftRelease,omitempty" oneof:"3.9,3.11"`
	// GroupVars has the variables of any group, such as OSEv3. As in Ansible, muster's variables for a host win over them.
	GroupVars map[string]map[string]Data `json:"groupVars,omitempty"`
}

// TypeGroup returns the group that openshift-ansible's inventory has for the role's host type, if it has one.
func (r *Role) TypeGroup() string {
	hostType, subType := r.HostTypes()
	if hostType == "node" {
		hostType = subType
	}
	return map[string]string{"infra": "infra_hosts", "app": "app", "cns": "glusterfs", "etcd": "etcd", "dns": "dns", "lb": "lb"}[hostType]
}

var (
	groupName    = newNameRule(`[A-Za-z_][\w.-]*`, 255)
	variableName = newNameRule(`[A-Za-z_]\w*`, 255)
)

func (s *Spec) checkInventory(p *problems) {
	if style := s.Inventory.Style; style != "" && !slices.Contains(Styles(), style) {
		p.add("inventory.style", "there is no style %s; use %s", quoted(style), strings.Join(Styles(), ", "))
	}
	if release := s.Inventory.OpenShiftRelease; release != "" && release != OpenShift39 && release != OpenShift311 {
		p.add("inventory.openshiftRelease", "there are no variables for %s; use %q, which suits 3.10 too, or %q",
			quoted(release), OpenShift311, OpenShift39)
	}
	s.Inventory.check("inventory", p)
	for _, name := range slices.Sorted(maps.Keys(s.Inventory.GroupVars)) {
		at := keyPath("inventory.groupVars", name)
		if name != "all" {
			checkGroupName(at, name, p)
		}
		checkVariableNames(at, s.Inventory.GroupVars[name], p)
	}
	for i := range s.Roles {
		role, at := &s.Roles[i], itemPath("roles", i)
		role.Inventory.check(at+".inventory", p)
		if other := slices.IndexFunc(s.Roles, func(r Role) bool { return r.Name != role.Name && r.TypeGroup() == role.Name }); other >= 0 && role.Name != "" {
			p.add(at+".name", "the inventory's group %s would also hold role %s; rename this role", role.Name, s.Roles[other].Name)
		}
	}
}

func (a Ansible) check(at string, p *problems) {
	for i, name := range a.Groups {
		if checkGroupName(itemPath(at+".groups", i), name, p); strings.HasPrefix(name, "new_") {
			p.add(itemPath(at+".groups", i), "groups that start with new_ are muster's, and playbooks install on them; use another name")
		}
	}
	checkVariableNames(at+".vars", a.Vars, p)
}

func checkGroupName(at, name string, p *problems) {
	if !groupName.allows(name) || slices.Contains([]string{"all", "ungrouped", "_meta"}, name) {
		p.add(at, "%s cannot be a group's name; use letters, digits and underscores, and not all or ungrouped", quoted(name))
	}
}

func checkVariableNames(at string, vars map[string]Data, p *problems) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !variableName.allows(name) {
			p.add(keyPath(at, name), "Ansible's variables have letters, digits and underscores, and start with no digit; rename it")
		}
	}
}
