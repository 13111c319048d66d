package inventory

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/cluster"
)

// with adds an address under each name, unless the node has reported none. A playbook had better fail than install on another network.
func (m mapping) with(ip netip.Addr, names ...string) mapping {
	if ip.IsValid() {
		shared := value(address(ip))
		for _, name := range names {
			m = append(m, variable{name, shared})
		}
	}
	return m
}

func (inv *Inventory) addressOn(h *Host, network string) netip.Addr {
	return h.Addresses[inv.spec.NetworkFor(h.Role, network)]
}

// target is where the operator reaches the host.
func (inv *Inventory) target(h *Host) netip.Addr {
	return cmp.Or(h.FloatingIP, h.Addresses[inv.spec.Primary().Name])
}

// forRelease39 reports whether to give the variables that 3.10 and 3.11 refuse, or that keep pods off their infra nodes.
func (inv *Inventory) forRelease39() bool {
	return inv.spec.Inventory.OpenShiftRelease == cluster.OpenShift39
}

// basics are the variables that say where a host is, and whether it is new.
func (inv *Inventory) basics(h *Host, style string) mapping {
	host := "ansible_host"
	if style == cluster.StyleLauncher {
		host = "ansible_ssh_host"
	}
	vars := make(mapping, 0, 24+len(inv.spec.Networks)).with(inv.target(h), host)
	if h.Unreachable {
		vars = append(vars, variable{"muster_unreachable", boolean(true)})
	}
	if isNode(h.Role) {
		vars = append(vars, variable{"new_node", boolean(h.isNew())}, variable{"openshift_node_group_name", text(h.Role.NodeGroup)})
	}
	return vars
}

// tripleO returns the variables of TripleO's worker and master files.
func (inv *Inventory) tripleO(h *Host) mapping {
	vars := inv.basics(h, cluster.StyleTripleO)
	if !isNode(h.Role) {
		return vars
	}
	service := inv.addressOn(h, inv.spec.ServiceNetwork)
	vars = append(vars, variable{"hostname", text(h.Name)}, variable{"containerized", boolean(true)}).
		with(service, "etcd_ip", "openshift_ip", "openshift_public_ip", "openshift_public_hostname")
	if inv.forRelease39() {
		vars = vars.with(service, "openshift_hostname")
	}
	if h.Role.Kind == cluster.Master {
		return vars.with(service, "openshift_master_bind_addr")
	}
	if inv.forRelease39() {
		vars = append(vars, variable{"openshift_schedulable", boolean(h.Role.NodeGroup != "node-config-infra")})
	}
	return vars
}

func (inv *Inventory) openShiftAnsible(h *Host) mapping {
	private, public := h.Addresses[inv.spec.Primary().Name], h.FloatingIP
	if inv.spec.Primary().ProviderNetwork {
		public = private
	}
	vars := append(inv.basics(h, cluster.StyleOpenShiftAnsible), variable{"openshift_public_hostname", text(h.Name)}).
		with(private, "private_v4").
		with(inv.addressOn(h, inv.spec.ServiceNetwork), "openshift_ip").
		with(public, "public_v4", "openshift_public_ip")
	if inv.forRelease39() {
		vars = append(vars, variable{"openshift_hostname", text(h.Name)}, variable{"openshift_node_labels", inv.roleOf(h).labels})
	}
	return append(vars, disks(h)...)
}

const (
	glusterDevices = "glusterfs_devices"
	dockerDevices  = "docker_storage_mountpoints"
)

// disks offers the data volume for one use, as the playbooks format what they are given. One that muster mounts is taken.
func disks(h *Host) mapping {
	switch {
	case h.VolumePath == "" || h.Role.Storage.Path != "":
		return nil
	case h.Role.TypeGroup() == glusterGroup:
		return mapping{{glusterDevices, list{text(h.VolumePath)}}}
	}
	return mapping{{dockerDevices, text(h.VolumePath)}}
}

// variables returns all of a host's, sorted.
func (inv *Inventory) variables(h *Host) mapping {
	var vars mapping
	switch inv.Style {
	case cluster.StyleOpenShiftAnsible:
		vars = inv.openShiftAnsible(h)
	case cluster.StyleLauncher:
		vars = inv.basics(h, inv.Style)
	default:
		vars = append(inv.tripleO(h), variable{"tripleo_role_name", text(h.Role.Name)}, variable{"enabled_networks", texts(h.Role.Networks)})
		if h.ServerID != "" {
			vars = append(vars, variable{"deploy_server_id", text(h.ServerID)})
		}
	}
	for _, network := range inv.spec.Networks {
		vars = vars.with(inv.addressOn(h, network.Name), network.Name+"_ip")
	}
	for _, service := range h.Role.Services {
		if !slices.ContainsFunc(vars, func(v variable) bool { return v.name == service+"_ip" }) {
			vars = vars.with(inv.addressOn(h, inv.spec.ServiceNetMap[service]), service+"_ip")
		}
	}
	if h.Container.State != "" {
		vars = append(vars, variable{"muster_container_state", text(h.Container.State)})
	}
	if h.Container.Name != "" {
		vars = append(vars, variable{"muster_container_name", text(h.Container.Name)})
	}
	role := inv.roleOf(h)
	return role.allowed(vars).overlaid(role.moved).overlaid(role.joined)
}

// allowed sorts muster's variables for a host, and drops those that the operator has unset or replaced.
func (r *roleEntry) allowed(vars mapping) mapping {
	return sorted(slices.DeleteFunc(vars, func(v variable) bool { return r.withheld[v.name] }))
}
