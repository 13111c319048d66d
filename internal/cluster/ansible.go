package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// The styles of inventory.
const (
	StyleTripleO          = "tripleo"
	StyleOpenShiftAnsible = "openshift-ansible"
	StyleLauncher         = "launcher"
)

// Styles returns the styles of inventory.
func Styles() []string { return []string{StyleTripleO, StyleOpenShiftAnsible, StyleLauncher} }

// The releases of openshift-ansible whose variables the inventory can have.
const (
	OpenShift39  = "3.9"
	OpenShift311 = "3.11"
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
	// Style is the default of `muster inventory --style`. Without it, tripleo is.
	Style string `json:"style,omitempty" oneof:"tripleo,openshift-ansible,launcher"`
	// OpenShiftRelease says which openshift-ansible the variables are for. "3.11", the default, suits 3.10 too. "3.9" adds those of
	// TripleO's Rocky template that later releases refuse, such as openshift_hostname. It does not set openshift_release.
	OpenShiftRelease string `json:"openshiftRelease,omitempty" oneof:"3.9,3.11"`
	// GroupVars has the variables of any group, such as OSEv3. As in Ansible, muster's variables for a host win over them.
	// They win over those that muster gives a role's group, such as ansible_user.
	GroupVars map[string]map[string]setting.Data `json:"groupVars,omitempty"`
}

var variableName = newNameRule(`[A-Za-z_]\w*`, 255)

// ownVariables are those that muster can give a host, besides one for the address of each network and service.
var ownVariables = []string{
	"ansible_become", "ansible_host", "ansible_ssh_host", "ansible_ssh_user", "ansible_user", "containerized",
	"deploy_server_id", "docker_storage_mountpoints", "enabled_networks", "etcd_ca_host", "etcd_ca_setup",
	"etcd_ip", "glusterfs_devices", "hostname", "muster_container_name", "muster_container_state",
	"muster_open_ports", "muster_unreachable", "new_node", "openshift_hostname", "openshift_ip",
	"openshift_master_api_port", "openshift_master_bind_addr", "openshift_master_console_port",
	"openshift_node_group_name", "openshift_node_labels", "openshift_node_open_ports", "openshift_public_hostname",
	"openshift_public_ip", "openshift_schedulable", "private_v4", "public_v4", "r_etcd_os_firewall_allow",
	"r_openshift_loadbalancer_os_firewall_allow", "r_openshift_node_os_firewall_allow",
	"r_openshift_storage_nfs_os_firewall_allow", "tripleo_role_name",
}

func (s *Spec) checkInventory(p *problems) {
	if style := s.Inventory.Style; style != "" && !slices.Contains(Styles(), style) {
		p.add("inventory.style", "there is no style %s; use %s", quoted(style), strings.Join(Styles(), ", "))
	}
	if release := s.Inventory.OpenShiftRelease; release != "" && release != OpenShift39 && release != OpenShift311 {
		p.add("inventory.openshiftRelease", "there are no variables for %s; use %q, which suits 3.10 too, or %q",
			quoted(release), OpenShift311, OpenShift39)
	}
	s.checkAnsible("inventory", s.Inventory.Ansible, p)
	for _, name := range slices.Sorted(maps.Keys(s.Inventory.GroupVars)) {
		at := keyPath("inventory.groupVars", name)
		if name != "all" {
			checkGroupName(at, name, p)
		}
		checkVariableNames(at, s.Inventory.GroupVars[name], p)
	}
	for i := range s.Roles {
		s.checkAnsible(itemPath("roles", i)+".inventory", s.Roles[i].Inventory, p)
	}
	s.checkGroups(p)
}

func (s *Spec) checkAnsible(at string, a Ansible, p *problems) {
	checkVariableNames(at+".vars", a.Vars, p)
	if len(a.Unset) == 0 {
		return
	}
	known := s.variableNames()
	if len(a.Unset) > len(known) {
		p.add(at+".unset", "there are %d names, and muster has only %d variables; remove some", len(a.Unset), len(known))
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
		p.add(itemPath(at+".unset", i), "muster sets no variable %s; %s", quoted(name), fix)
	}
}

// variableNames returns those of every variable that muster can give a host of this cluster.
func (s *Spec) variableNames() []string {
	names := slices.Clone(ownVariables)
	for _, network := range s.Networks {
		names = append(names, network.Name+"_ip")
	}
	for _, role := range s.Roles {
		for _, service := range role.Services {
			names = append(names, service+"_ip")
		}
	}
	return names
}

func checkVariableNames(at string, vars map[string]setting.Data, p *problems) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !variableName.allows(name) {
			p.add(keyPath(at, name), "Ansible's variables have letters, digits and underscores, and start with no digit; rename it")
		}
	}
}
