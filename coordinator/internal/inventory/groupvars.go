package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/cluster"
)

// playbooksAPIPort is where openshift-ansible puts the API unless it is told otherwise.
const playbooksAPIPort = 8443

func merged(layers ...map[string]cluster.Data) map[string]cluster.Data {
	all := map[string]cluster.Data{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// privateGroup names a group that only this role is in. No role's name can start as it does.
func (r *roleEntry) privateGroup() string { return "tag_role_" + r.Group() }

// giveGroupsVariables hands out the operator's variables, and muster's for each role.
func (inv *Inventory) giveGroupsVariables() {
	settings := inv.spec.Inventory
	inv.vars = inv.withHostKeys(merged(settings.GroupVars["all"], settings.Vars), true)
	for name, vars := range settings.GroupVars {
		if name != "all" {
			inv.give(name, inv.withHostKeys(vars, false))
		}
	}
	for i := range inv.spec.Roles {
		role := inv.roles[inv.spec.Roles[i].Name]
		inv.resolve(role)
		own := inv.withHostKeys(role.Inventory.Vars, false)
		if !inv.sharesGroup(role) {
			inv.give(role.Group(), role.defaults.overlaid(own))
			continue
		}
		role.moved = own
		inv.give(role.privateGroup(), role.defaults)
		for i := range inv.hosts {
			if h := &inv.hosts[i]; inv.roleOf(h) == role {
				inv.join(role.privateGroup(), h)
			}
		}
	}
	if inv.scaleUp {
		// A new host is installed with the variables of the group that it is about to join.
		for installed, waiting := range newGroups {
			inv.groups[waiting].vars = inv.groups[installed].vars.overlaid(inv.groups[waiting].vars)
		}
	}
}

func (inv *Inventory) give(name string, vars mapping) {
	g := inv.group(name)
	g.vars = g.vars.overlaid(vars)
}

// sharesGroup reports whether other roles are in a role's group, as they are when it has the name of its kind's.
func (inv *Inventory) sharesGroup(role *roleEntry) bool {
	for _, other := range inv.roles {
		if other != role && slices.Contains(other.groups, role.Group()) {
			return true
		}
	}
	return false
}

// resolve works out which of muster's variables a role gets, given the cluster file's own.
func (inv *Inventory) resolve(role *roleEntry) {
	settings, given := inv.spec.Inventory, inv.givenTo(role)
	role.withheld = map[string]bool{}
	for _, name := range slices.Concat(settings.Unset, role.Inventory.Unset) {
		role.withheld[name] = true
	}
	for _, v := range slices.Concat(inv.login(role), inv.apiPorts(role), inv.openPorts(role)) {
		operators, isGiven := given[v.name]
		if v.name == launcherUser && !isGiven {
			operators, isGiven = given[ansibleUser]
		}
		switch {
		case role.withheld[v.name]:
		case !isGiven:
			role.defaults = append(role.defaults, v)
		case v.name == nodeOpenPorts:
			role.joined = append(role.joined, variable{v.name, joinPorts(parseData(operators), v.value)})
		default:
			// The role's group may win over the one that has the operator's value, so it gets that value too.
			role.defaults = append(role.defaults, variable{v.name, parseData(operators)})
		}
	}
	sorted(role.defaults)

	// In Ansible, a host's variable would win over these.
	for name := range merged(settings.Vars, role.Inventory.Vars) {
		role.withheld[name] = true
	}
	// The playbooks wipe these disks, so no choice of the operator's is overruled.
	for _, name := range []string{glusterDevices, dockerDevices} {
		role.withheld[name] = role.withheld[name] || given[name] != ""
	}
	for name, label := range role.Labels() {
		role.labels = append(role.labels, variable{name, text(label)})
	}
	sorted(role.labels)
}

// givenTo returns the variables that the cluster file gives a role's hosts, directly or through any of their groups.
func (inv *Inventory) givenTo(role *roleEntry) map[string]cluster.Data {
	settings := inv.spec.Inventory
	groups := slices.Clone(role.groups)
	if role.wantsEtcd {
		groups = append(groups, etcdGroup)
	}
	for i := 0; i < len(groups); i++ {
		groups = append(groups, inv.parents(groups[i])...)
	}
	groups = slices.DeleteFunc(groups, func(name string) bool { return len(settings.GroupVars[name]) == 0 })
	// Ansible lets a child win over its parent, and otherwise the later name.
	slices.SortFunc(groups, func(a, b string) int { return cmp.Or(cmp.Compare(inv.depth(a), inv.depth(b)), cmp.Compare(a, b)) })
	layers := []map[string]cluster.Data{settings.GroupVars["all"], settings.Vars}
	for _, name := range groups {
		layers = append(layers, settings.GroupVars[name])
	}
	return merged(append(layers, role.Inventory.Vars)...)
}

// parents looks at the only groups that have children.
func (inv *Inventory) parents(child string) []string {
	var parents []string
	for _, name := range []string{overcloudGroup, openShiftGroup, etcdGroup, newEtcdGroup} {
		if g := inv.groups[name]; g != nil && slices.Contains(g.children, child) {
			parents = append(parents, name)
		}
	}
	return parents
}

func (inv *Inventory) depth(name string) int {
	depth := 0
	for _, parent := range inv.parents(name) {
		depth = max(depth, inv.depth(parent)+1)
	}
	return depth
}

// forOpenShift reports whether openshift-ansible installs on a role's hosts. A plain role named lb may serve anything.
func (inv *Inventory) forOpenShift(role *roleEntry) bool {
	hasNodes := slices.ContainsFunc(inv.spec.Roles, func(r cluster.Role) bool { return isNode(&r) })
	return hasNodes && (role.wantsEtcd || installedOn(role.groups))
}

const (
	ansibleUser  = "ansible_user"
	launcherUser = "ansible_ssh_user"
)

// login returns who Ansible is on a role's hosts. openshift-ansible needs root, and never asks for it itself.
func (inv *Inventory) login(role *roleEntry) mapping {
	var vars mapping
	user := ansibleUser
	if inv.Style == cluster.StyleLauncher {
		user = launcherUser
	}
	if role.SSHUser != "" {
		vars = append(vars, variable{user, text(role.SSHUser)})
	}
	if role.Kind != "" || inv.forOpenShift(role) {
		vars = append(vars, variable{"ansible_become", boolean(true)})
	}
	return vars
}

// apiPorts has the playbooks put the API on the port that muster opens and balances. They refuse a console on any other.
func (inv *Inventory) apiPorts(role *roleEntry) mapping {
	if inv.spec.APIPort == playbooksAPIPort || !inv.forOpenShift(role) {
		return nil
	}
	return mapping{
		{"openshift_master_api_port", text(strconv.Itoa(inv.spec.APIPort))},
		{"openshift_master_console_port", expression("{{ openshift_master_api_port }}")},
	}
}
