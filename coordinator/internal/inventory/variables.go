package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// variable is one of a host's.
type variable struct {
	name string
	value
}

// addressOn falls back to the primary only for a network that the role lacks. Where the node should have an address and
// has not reported one, a playbook had better fail than install on another network.
func (inv *Inventory) addressOn(h *Host, network string) netip.Addr {
	if !slices.Contains(h.Role.Networks, network) {
		network = inv.spec.Primary().Name
	}
	return h.Addresses[network]
}

// workerVariables are those of TripleO's worker file, unsorted. A host that is no master or worker has only the first few.
func (inv *Inventory) workerVariables(h *Host) []variable {
	var target value = text(h.Name)
	if ip := cmp.Or(h.FloatingIP, h.Addresses[inv.spec.Primary().Name]); ip.IsValid() {
		target = address(ip)
	}
	vars := append(make([]variable, 0, 20+len(inv.spec.Networks)),
		variable{"ansible_host", target},
		variable{"ansible_user", text(cmp.Or(h.Role.SSHUser, "root"))},
		variable{"ansible_become", boolean(true)},
	)
	if h.Unreachable {
		vars = append(vars, variable{"muster_unreachable", boolean(true)})
	}
	if !h.isNode() {
		return vars
	}
	vars = append(vars,
		variable{"new_node", boolean(h.isNew())},
		variable{"hostname", text(h.Name)},
		variable{"containerized", boolean(true)},
		variable{"openshift_node_group_name", text(h.Role.NodeGroup)},
		variable{"openshift_schedulable", boolean(h.Role.NodeGroup != "node-config-infra")},
	)
	if ip := inv.addressOn(h, inv.spec.ServiceNetwork); ip.IsValid() {
		for _, name := range []string{"etcd_ip", "openshift_ip", "openshift_public_ip", "openshift_hostname", "openshift_public_hostname"} {
			vars = append(vars, variable{name, address(ip)})
		}
	}
	return vars
}

// variables returns all of a host's, sorted.
func (inv *Inventory) variables(h *Host) []variable {
	vars := append(inv.workerVariables(h),
		variable{"tripleo_role_name", text(h.Role.Name)},
		variable{"enabled_networks", texts(h.Role.Networks)},
	)
	for _, network := range inv.spec.Networks {
		if ip := inv.addressOn(h, network.Name); ip.IsValid() {
			vars = append(vars, variable{network.Name + "_ip", address(ip)})
		}
	}
	if h.Container.State != "" {
		vars = append(vars, variable{"muster_container_state", text(h.Container.State)})
	}
	if h.Container.Name != "" {
		vars = append(vars, variable{"muster_container_name", text(h.Container.Name)})
	}
	return sorted(vars)
}

func sorted(vars []variable) []variable {
	slices.SortFunc(vars, func(a, b variable) int { return strings.Compare(a.name, b.name) })
	return vars
}
