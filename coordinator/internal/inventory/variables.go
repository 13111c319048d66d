package inventory

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/setting"
)

// WithAddress adds an address under each name, unless the node has reported none.
// A playbook had better fail than install on another network.
func (m Mapping) WithAddress(ip netip.Addr, names ...string) Mapping {
	if ip.IsValid() {
		shared := Value(address(ip))
		for _, name := range names {
			m = append(m, Variable{name, shared})
		}
	}
	return m
}

// AddressOn returns a host's address on a network, or on the one that stands in for it.
func (inv *Inventory) AddressOn(h *Host, network string) netip.Addr {
	return h.Addresses[inv.Spec.NetworkFor(h.Role, network)]
}

// target is where the operator reaches the host.
func (inv *Inventory) target(h *Host) netip.Addr {
	return cmp.Or(h.FloatingIP, h.Addresses[inv.Spec.Primary().Name])
}

func (inv *Inventory) spelling(current, old string) string {
	if inv.OldNames {
		return old
	}
	return current
}

// basics returns the variables that say how to reach a host.
func (inv *Inventory) basics(h *Host) Mapping {
	vars := make(Mapping, 0, 24+len(inv.Spec.Networks)).WithAddress(inv.target(h), inv.spelling("ansible_host", "ansible_ssh_host"))
	if h.Unreachable {
		vars = vars.With("muster_unreachable", Bool(true))
	}
	return vars
}

// variables returns all of a host's, sorted.
func (inv *Inventory) variables(h *Host) Mapping {
	vars := inv.basics(h)
	if inv.HostVariables != nil {
		vars = inv.HostVariables(vars, h)
	}
	for _, network := range inv.Spec.Networks {
		vars = vars.WithAddress(inv.AddressOn(h, network.Name), network.Name+"_ip")
	}
	for _, service := range h.Role.Services {
		if !slices.ContainsFunc(vars, func(v Variable) bool { return v.Name == service+"_ip" }) {
			vars = vars.WithAddress(inv.AddressOn(h, inv.Spec.ServiceNetMap[service]), service+"_ip")
		}
	}
	if h.Container.State != "" {
		vars = vars.With("muster_container_state", Text(h.Container.State))
	}
	if h.Container.Name != "" {
		vars = vars.With("muster_container_name", Text(h.Container.Name))
	}
	role := inv.Roles[h.Role.Name]
	return role.allowed(vars).Overlaid(role.moved).Overlaid(role.joined)
}

// Standalone returns the variables of a role's hosts, with those that add appends, for a file of the role's own.
// Such a file has no group of the cluster, so the operator's variables go on its hosts.
func (inv *Inventory) Standalone(role *Role, add func(Mapping, *Host) Mapping) map[string]Mapping {
	operators := inv.withHostKeys(merged(inv.Spec.Inventory.Vars, role.Inventory.Vars), true)
	hosts := map[string]Mapping{}
	for _, h := range inv.Hosts {
		if h.Role.Name == role.Name {
			hosts[h.Name] = role.allowed(add(inv.basics(h), h)).Overlaid(operators).Overlaid(role.joined)
		}
	}
	return hosts
}

// allowed sorts muster's variables for a host, and drops those that the operator has unset or replaced.
func (r *Role) allowed(vars Mapping) Mapping {
	return sorted(slices.DeleteFunc(vars, func(v Variable) bool { return r.withheld[v.Name] }))
}

const (
	ansibleUser    = "ansible_user"
	oldAnsibleUser = "ansible_ssh_user"
)

func merged(layers ...map[string]setting.Data) map[string]setting.Data {
	all := map[string]setting.Data{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// PrivateGroup names a group that only this role is in. No role's name can start as it does.
func (r *Role) PrivateGroup() string { return "tag_role_" + r.Group() }

// GiveVariables hands out the operator's variables, and muster's for each role.
func (inv *Inventory) GiveVariables() {
	settings := inv.Spec.Inventory
	inv.Vars = inv.withHostKeys(merged(settings.GroupVars["all"], settings.Vars), true)
	for name, vars := range settings.GroupVars {
		if name != "all" {
			inv.Groups.Give(name, inv.withHostKeys(vars, false))
		}
	}
	for i := range inv.Spec.Roles {
		role := inv.Roles[inv.Spec.Roles[i].Name]
		inv.resolve(role)
		own := inv.withHostKeys(role.Inventory.Vars, false)
		if !inv.sharesGroup(role) {
			inv.Groups.Give(role.Group(), role.Defaults.Overlaid(own))
			continue
		}
		role.moved = own
		inv.Groups.Give(role.PrivateGroup(), role.Defaults)
		for _, h := range inv.Hosts {
			if h.Role.Name == role.Name {
				inv.Groups.Join(role.PrivateGroup(), h.Name)
			}
		}
	}
}

// sharesGroup reports whether other roles are in a role's group, as they are when it has the name of its kind's.
func (inv *Inventory) sharesGroup(role *Role) bool {
	for _, other := range inv.Roles {
		if other != role && slices.Contains(other.Groups, role.Group()) {
			return true
		}
	}
	return false
}

// resolve works out which of muster's variables a role gets, given the cluster file's own.
func (inv *Inventory) resolve(role *Role) {
	settings, given := inv.Spec.Inventory, inv.givenTo(role)
	role.withheld = map[string]bool{}
	for _, name := range slices.Concat(settings.Unset, role.Inventory.Unset) {
		role.withheld[name] = true
	}
	offered := role.Defaults
	if role.SSHUser != "" {
		offered = append(offered, Variable{inv.spelling(ansibleUser, oldAnsibleUser), Text(role.SSHUser)})
	}
	role.Defaults = nil
	for _, v := range offered {
		operators, isGiven := given[v.Name]
		if v.Name == oldAnsibleUser && !isGiven {
			operators, isGiven = given[ansibleUser]
		}
		switch {
		case role.withheld[v.Name]:
		case !isGiven:
			role.Defaults = append(role.Defaults, v)
		case slices.Contains(inv.Additive, v.Name):
			role.joined = append(role.joined, Variable{v.Name, joinLists(parseData(operators), v.Value)})
		default:
			// The role's group may win over the one that has the operator's value, so it gets that value too.
			role.Defaults = append(role.Defaults, Variable{v.Name, parseData(operators)})
		}
	}
	sorted(role.Defaults)

	// In Ansible, a host's variable would win over these.
	for name := range merged(settings.Vars, role.Inventory.Vars) {
		role.withheld[name] = true
	}
	for _, name := range inv.Yielding {
		role.withheld[name] = role.withheld[name] || given[name] != ""
	}
}

// joinLists returns the operator's items and then muster's. An expression stays as it is, since only Ansible can evaluate it.
func joinLists(operators, own Value) Value {
	switch given := operators.(type) {
	case List:
		return slices.Concat(given, own.(List))
	case null:
		return own
	}
	return operators
}

// givenTo returns the variables that the cluster file gives a role's hosts, directly or through any of their groups.
func (inv *Inventory) givenTo(role *Role) map[string]setting.Data {
	settings := inv.Spec.Inventory
	groups := slices.Concat(role.Groups, role.MayJoin)
	for i := 0; i < len(groups); i++ {
		groups = append(groups, inv.Groups[groups[i]].parents...)
	}
	// Ansible lets a child win over its parent, and otherwise the later name.
	slices.SortFunc(groups, func(a, b string) int {
		return cmp.Or(cmp.Compare(inv.Groups.depth(a), inv.Groups.depth(b)), cmp.Compare(a, b))
	})
	layers := []map[string]setting.Data{settings.GroupVars["all"], settings.Vars}
	for _, name := range groups {
		layers = append(layers, settings.GroupVars[name])
	}
	return merged(append(layers, role.Inventory.Vars)...)
}
