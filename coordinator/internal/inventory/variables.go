package inventory

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/muster/muster/pkg/cluster"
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

func login(h *Host) string { return cmp.Or(h.Role.SSHUser, "root") }

// basics are the variables that say how to reach a host, and whether it is new.
func (inv *Inventory) basics(h *Host, style string) mapping {
	host, user, become := "ansible_host", "ansible_user", "ansible_become"
	if style == cluster.StyleLauncher {
		host, user, become = "ansible_ssh_host", "ansible_ssh_user", "ansible_sudo"
	}
	vars := append(make(mapping, 0, 24+len(inv.spec.Networks)), variable{user, text(login(h))}, variable{become, boolean(true)}).with(inv.target(h), host)
	if h.Unreachable {
		vars = append(vars, variable{"muster_unreachable", boolean(true)})
	}
	if h.isNode() {
		vars = append(vars, variable{"new_node", boolean(h.isNew())}, variable{"openshift_node_group_name", text(h.Role.NodeGroup)})
	}
	return vars
}

// tripleO returns the variables of TripleO's worker and master files.
func (inv *Inventory) tripleO(h *Host) mapping {
	vars := inv.basics(h, cluster.StyleTripleO)
	if !h.isNode() {
		return vars
	}
	service := inv.addressOn(h, inv.spec.ServiceNetwork)
	vars = append(vars, variable{"hostname", text(h.Name)}, variable{"containerized", boolean(true)}).
		with(service, "etcd_ip", "openshift_ip", "openshift_public_ip", "openshift_hostname", "openshift_public_hostname")
	if h.Role.Kind == cluster.Master {
		return vars.with(service, "openshift_master_bind_addr")
	}
	return append(vars, variable{"openshift_schedulable", boolean(h.Role.NodeGroup != "node-config-infra")})
}

// virtioSerial is how much of a volume's id a virtio disk shows. Cinder's own name for the device need not be the guest's.
const virtioSerial = 20

func (inv *Inventory) openShiftAnsible(h *Host) mapping {
	private, public := h.Addresses[inv.spec.Primary().Name], h.FloatingIP
	if inv.spec.Primary().ProviderNetwork {
		public = private
	}
	vars := append(inv.basics(h, cluster.StyleOpenShiftAnsible),
		variable{"openshift_hostname", text(h.Name)}, variable{"openshift_public_hostname", text(h.Name)}, variable{"openshift_node_labels", inv.labels[h.Role]}).
		with(private, "private_v4").with(inv.addressOn(h, inv.spec.ServiceNetwork), "openshift_ip").with(public, "public_v4", "openshift_public_ip")
	if h.VolumeID != "" {
		vars = append(vars, variable{"docker_storage_mountpoints", text("/dev/disk/by-id/virtio-" + h.VolumeID[:min(len(h.VolumeID), virtioSerial)])})
	}
	if h.Role.TypeGroup() == "glusterfs" {
		vars = append(vars, variable{"glusterfs_devices", list{text("/dev/nvme0n1")}})
	}
	return vars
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
	return inv.yielding(h, vars)
}

// yielding sorts a host's variables, and drops those that the operator sets: in Ansible, a host's would win over a group's.
func (inv *Inventory) yielding(h *Host, vars mapping) mapping {
	return sorted(slices.DeleteFunc(vars, func(v variable) bool {
		return inv.spec.Inventory.Vars[v.name] != "" || h.Role.Inventory.Vars[v.name] != ""
	}))
}
