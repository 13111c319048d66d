package openshift

import (
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/profile/tripleo"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

const (
	glusterDevices = "glusterfs_devices"
	dockerDevices  = "docker_storage_mountpoints"
	// playbooksAPIPort is where openshift-ansible puts the API unless it is told otherwise.
	playbooksAPIPort = 8443
)

// defaults returns the variables that the playbooks need for a role.
func defaults(spec *cluster.Spec, role *inventory.Role) (vars inventory.Mapping) {
	// In a cluster without nodes, a plain role named lb may serve anything.
	hasNodes := slices.ContainsFunc(spec.Roles, func(r cluster.Role) bool { return isNode(&r) })
	installed := hasNodes && installedOn(role)
	if installed || role.Kind != "" {
		// openshift-ansible needs root, and never asks for it itself.
		vars = vars.With("ansible_become", inventory.Bool(true))
	}
	if !installed {
		return vars
	}
	if spec.APIPort != playbooksAPIPort {
		// This is the port that muster opens and balances. The playbooks refuse a console on any other.
		vars = vars.With("openshift_master_api_port", inventory.Text(strconv.Itoa(spec.APIPort))).
			With("openshift_master_console_port", inventory.Expression("{{ openshift_master_api_port }}"))
	}
	return append(vars, openPorts(spec, role)...)
}

// nodeVariables appends those that a node has in every style.
func (l *layout) nodeVariables(vars inventory.Mapping, h *inventory.Host) inventory.Mapping {
	if !isNode(h.Role) {
		return vars
	}
	return vars.With("new_node", inventory.Bool(l.hosts[h.Name].isNew())).With("openshift_node_group_name", inventory.Text(h.Role.NodeGroup))
}

func (l *layout) roleFileVariables(vars inventory.Mapping, h *inventory.Host) inventory.Mapping {
	return tripleo.NodeVariables(l.nodeVariables(vars, h), l.inv, h)
}

func (l *layout) tripleOVariables(vars inventory.Mapping, h *inventory.Host) inventory.Mapping {
	return tripleo.HostVariables(l.roleFileVariables(vars, h), h)
}

// scriptVariables appends those of openshift-ansible's own inventory script.
func (l *layout) scriptVariables(vars inventory.Mapping, h *inventory.Host) inventory.Mapping {
	spec := l.inv.Spec
	private, public := h.Addresses[spec.Primary().Name], h.FloatingIP
	if spec.Primary().ProviderNetwork {
		public = private
	}
	vars = l.nodeVariables(vars, h).
		With("openshift_public_hostname", inventory.Text(h.Name)).
		WithAddress(private, "private_v4").
		WithAddress(l.inv.AddressOn(h, spec.ServiceNetwork), "openshift_ip").
		WithAddress(public, "public_v4", "openshift_public_ip")
	// 3.10 and 3.11 refuse these.
	if spec.Inventory.OpenShiftRelease == cluster.OpenShift39 {
		var labels inventory.Mapping
		given := h.Role.Labels()
		for _, name := range slices.Sorted(maps.Keys(given)) {
			labels = labels.With(name, inventory.Text(given[name]))
		}
		vars = vars.With("openshift_hostname", inventory.Text(h.Name)).With("openshift_node_labels", labels)
	}
	// The data volume is offered for one use, as the playbooks format what they are given. One that muster mounts is taken.
	switch {
	case h.VolumePath == "" || h.Role.MountPath(setting.DataVolume) != "":
		return vars
	case h.Role.TypeGroup() == glusterGroup:
		return vars.With(glusterDevices, inventory.List{inventory.Text(h.VolumePath)})
	}
	return vars.With(dockerDevices, inventory.Text(h.VolumePath))
}

const (
	nodeOpenPorts = "openshift_node_open_ports"
	// musterOpenPorts has the ports that muster needs open on a host.
	musterOpenPorts = "muster_open_ports"
	// nodeRules is the node role's own sum of its rules, with muster's added. An openshift_node_open_ports in
	// the operator's group_vars hides muster's, which must stay open all the same.
	nodeRules = "{{ default_r_openshift_node_os_firewall_allow | default([])" +
		" | union(" + nodeOpenPorts + " | default([])) | union(" + musterOpenPorts + " | default([])) }}"
)

// supportRules has the rules of the playbooks' roles for hosts that are no nodes. Those roles take no further ports,
// so each list is replaced as a whole, and must hold the role's own.
var supportRules = []struct {
	group, variable string
	own             inventory.List
}{
	{etcdGroup, "r_etcd_os_firewall_allow", inventory.List{
		rule("etcd", "{{ etcd_client_port | default(2379) }}/tcp"),
		rule("etcd peering", "{{ etcd_peer_port | default(2380) }}/tcp"),
	}},
	{balancerGroup, "r_openshift_loadbalancer_os_firewall_allow", inventory.List{
		rule("haproxy stats", "9000/tcp"),
		rule("haproxy balance", "{{ openshift_master_api_port | default(8443) }}/tcp"),
		rule("nuage mon", "{{ nuage_mon_rest_server_port | default(9443) }}/tcp").
			With("cond", inventory.Expression("{{ r_openshift_lb_use_nuage | default(false) | bool }}")),
	}},
	{nfsGroup, "r_openshift_storage_nfs_os_firewall_allow", inventory.List{rule("nfs", "2049/tcp")}},
}

func rule(service, port string) inventory.Mapping {
	return inventory.Mapping{}.With("service", inventory.Text(service)).With("port", inventory.Expression(port))
}

// openPorts returns the variables that keep gossip and a role's ports open, once os_firewall has closed every port.
func openPorts(spec *cluster.Spec, role *inventory.Role) (vars inventory.Mapping) {
	var ports inventory.List
	for _, port := range spec.GossipPorts() {
		ports = append(ports, rule("muster gossip", port.String()))
	}
	for _, port := range spec.ServicePorts(role.Role) {
		ports = append(ports, rule("muster role "+role.Name, port.String()))
	}
	if slices.Contains(role.Groups, nodesGroup) {
		return vars.With(nodeOpenPorts, ports).
			With(musterOpenPorts, ports).
			With("r_openshift_node_os_firewall_allow", inventory.Expression(nodeRules))
	}
	for _, rules := range supportRules {
		if slices.Contains(role.Groups, rules.group) || slices.Contains(role.MayJoin, rules.group) {
			vars = vars.With(rules.variable, slices.Concat(rules.own, ports))
		}
	}
	return vars
}
