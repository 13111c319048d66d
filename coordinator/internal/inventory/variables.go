package inventory

import (
	"cmp"
	"net/netip"
	"slices"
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
