package inventory

import "slices"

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
	own             list
}{
	{etcdGroup, "r_etcd_os_firewall_allow", list{
		rule("etcd", "{{ etcd_client_port | default(2379) }}/tcp"),
		rule("etcd peering", "{{ etcd_peer_port | default(2380) }}/tcp"),
	}},
	{balancerGroup, "r_openshift_loadbalancer_os_firewall_allow", list{
		rule("haproxy stats", "9000/tcp"),
		rule("haproxy balance", "{{ openshift_master_api_port | default(8443) }}/tcp"),
		append(rule("nuage mon", "{{ nuage_mon_rest_server_port | default(9443) }}/tcp"),
			variable{"cond", expression("{{ r_openshift_lb_use_nuage | default(false) | bool }}")}),
	}},
	{nfsGroup, "r_openshift_storage_nfs_os_firewall_allow", list{rule("nfs", "2049/tcp")}},
}

func rule(service, port string) mapping {
	return mapping{{"service", text(service)}, {"port", expression(port)}}
}

// openPorts returns the variables that keep gossip and a role's ports open, once os_firewall has closed every port.
func (inv *Inventory) openPorts(role *roleEntry) mapping {
	if !inv.forOpenShift(role) {
		return nil
	}
	var ports list
	for _, port := range inv.spec.GossipPorts() {
		ports = append(ports, rule("muster gossip", port.String()))
	}
	for _, port := range inv.spec.ServicePorts(role.Role) {
		ports = append(ports, rule("muster role "+role.Name, port.String()))
	}
	if slices.Contains(role.groups, nodesGroup) {
		return mapping{{nodeOpenPorts, ports}, {musterOpenPorts, ports}, {"r_openshift_node_os_firewall_allow", expression(nodeRules)}}
	}
	var vars mapping
	for _, rules := range supportRules {
		if slices.Contains(role.groups, rules.group) || (rules.group == etcdGroup && role.wantsEtcd) {
			vars = append(vars, variable{rules.variable, slices.Concat(rules.own, ports)})
		}
	}
	return vars
}

// joinPorts returns the operator's rules and then muster's. Only Ansible can evaluate an expression, and nodeRules joins that.
func joinPorts(operators, own value) value {
	switch given := operators.(type) {
	case list:
		return slices.Concat(given, own.(list))
	case null:
		return own
	}
	return operators
}
