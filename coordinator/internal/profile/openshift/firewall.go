package openshift

import (
	"slices"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
)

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
