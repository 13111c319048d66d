package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// Ansible holds the operator's own part of the inventory, for the cluster or for a role.
type Ansible struct {
	// Groups are joined by every host of the cluster, or of the role.
	Groups []string `json:"groups,omitempty" public:"true"`
	// Vars are given to every host of the cluster, or of the role. The role's win over the cluster's, and both over muster's.
	Vars map[string]setting.Data `json:"vars,omitempty"`
	// Unset names variables of muster's own to leave out, for every host of the cluster, or of the role.
	Unset []string `json:"unset,omitempty" public:"true"`
}

// Inventory holds the cluster's keys for Ansible.
type Inventory struct {
	Ansible
	// Style is the default of `muster inventory --style`. Without it, tripleo is. With plain, and no key of OpenShift's in
	// the file, a role's name such as lb or master brings none of OpenShift's ports.
	Style string `json:"style,omitempty" oneof:"plain,tripleo,openshift-ansible,launcher"`
	// OpenShiftRelease says which openshift-ansible the variables are for. "3.11", the default, suits 3.10 too. "3.9" adds those of
	// TripleO's Rocky template that later releases refuse, such as openshift_hostname. It does not set openshift_release.
	OpenShiftRelease string `json:"openshiftRelease,omitempty" oneof:"3.9,3.11"`
	// GroupVars has the variables of any group, such as OSEv3. As in Ansible, muster's variables for a host win over them.
	// They win over those that muster gives a role's group, such as ansible_user.
	GroupVars map[string]map[string]setting.Data `json:"groupVars,omitempty"`
}

var variableName = newNameRule(`[A-Za-z_]\w*`, 255)

// ansibleChecker checks the inventory's groups and variables.
type ansibleChecker checker

func (c ansibleChecker) check() {
	c.checkAnsible("inventory", c.spec.Inventory.Ansible)
	for _, name := range slices.Sorted(maps.Keys(c.spec.Inventory.GroupVars)) {
		at := keyPath("inventory.groupVars", name)
		if name != "all" {
			c.checkGroupName(at, name)
		}
		c.checkVariableNames(at, c.spec.Inventory.GroupVars[name])
	}
	for path, role := range c.spec.eachRole() {
		c.checkAnsible(path+".inventory", role.Inventory)
	}
	c.checkGroups()
}

func (c ansibleChecker) checkAnsible(at string, a Ansible) {
	c.checkVariableNames(at+".vars", a.Vars)
	if len(a.Unset) == 0 {
		return
	}
	known := c.variableNames()
	if len(a.Unset) > len(known) {
		c.add(at+".unset", "there are %d names, and muster has only %d variables; remove some", len(a.Unset), len(known))
		return
	}
	for i, name := range a.Unset {
		if slices.Contains(known, name) {
			continue
		}
		fix := "remove it, and take a variable of your own out of vars instead"
		if nearest, near := text.Nearest(name, known); near {
			fix = "did you mean " + nearest[0] + "?"
		}
		c.add(itemPath(at+".unset", i), "muster sets no variable %s; %s", quoted(name), fix)
	}
}

// variableNames returns those of every variable that muster can give a host of this cluster.
func (c ansibleChecker) variableNames() []string {
	names := slices.Clone(ownVariables)
	for _, network := range c.spec.Networks {
		names = append(names, network.Name+"_ip")
	}
	for _, role := range c.spec.Roles {
		for _, service := range role.Services {
			names = append(names, service+"_ip")
		}
	}
	return names
}

func (c ansibleChecker) checkVariableNames(at string, vars map[string]setting.Data) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !variableName.allows(name) {
			c.add(keyPath(at, name), "Ansible's variables have letters, digits and underscores, and start with no digit; rename it")
		}
	}
}

var groupName = newNameRule(`[A-Za-z_][\w.-]*`, 255)

// checkGroups keeps each role's hosts out of the groups of the others, whose variables and plays they would get.
func (c ansibleChecker) checkGroups() {
	for i, name := range c.spec.Inventory.Groups {
		c.checkJoinedGroup(itemPath("inventory.groups", i), name, nil)
	}
	for at, role := range c.spec.eachRole() {
		for j, name := range role.Inventory.Groups {
			c.checkJoinedGroup(itemPath(at+".inventory.groups", j), name, role)
		}
		for j, service := range role.Services[:min(len(role.Services), maxServices)] {
			// TripleO has a service named etcd. It keeps its address and its hieradata, and only goes without a group.
			if clash := c.spec.serviceClash(role, service); clash != "" && service != etcdGroup {
				c.add(itemPath(at+".services", j),
					"a service is also an Ansible group, and the group %s %s; use another name", service, clash)
			}
		}
		other := slices.IndexFunc(c.spec.Roles, func(r Role) bool { return r.Name != role.Name && c.spec.hasTypeGroup(&r, role.Name) })
		if other >= 0 && role.Name != "" {
			c.add(at+".name", "the inventory's group %s would also hold role %s; rename this role", role.Name, c.spec.Roles[other].Name)
		}
	}
}

// checkJoinedGroup checks an entry of inventory.groups. The joiner is nil for the cluster's.
func (c ansibleChecker) checkJoinedGroup(at, name string, joiner *Role) {
	c.checkGroupName(at, name)
	if strings.HasPrefix(name, "new_") {
		c.add(at, "groups that start with new_ are muster's, and playbooks install on them; use another name")
	}
	// Ansible can be set to read hyphens and dots in a group's name as underscores.
	plain := strings.NewReplacer("-", "_", ".", "_").Replace(name)
	for i := range c.spec.Roles {
		owner := &c.spec.Roles[i]
		if owner.Group() == plain && owner != joiner && len(c.spec.Roles) > 1 {
			c.add(at, "%s is the group of role %s, whose variables and plays would reach other roles; "+
				"use another name, and list it for both", quoted(name), owner.Name)
		}
	}
}

func (c ansibleChecker) checkGroupName(at, name string) {
	if !groupName.allows(name) || slices.Contains([]string{"all", "ungrouped", "_meta"}, name) {
		c.add(at, "%s cannot be a group's name; use letters, digits and underscores, and not all or ungrouped", quoted(name))
	}
}
