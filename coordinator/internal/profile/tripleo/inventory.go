// Package tripleo holds what is particular to TripleO's inventories: their variables, and the file that it writes for each role.
package tripleo

import (
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// NestRoles makes the group of every role a child of overcloud.
func NestRoles(inv *inventory.Inventory) {
	for i := range inv.Spec.Roles {
		inv.Groups.Nest("overcloud", inv.Spec.Roles[i].Group())
	}
}

// HostVariables appends those that tripleo-ansible-inventory gives every host.
func HostVariables(vars inventory.Mapping, h *inventory.Host) inventory.Mapping {
	vars = vars.With("tripleo_role_name", inventory.Text(h.Role.Name)).With("enabled_networks", inventory.Texts(h.Role.Networks))
	if h.ServerID != "" {
		vars = vars.With("deploy_server_id", inventory.Text(h.ServerID))
	}
	return vars
}

// NodeVariables appends those of TripleO's files for OpenShift's masters and workers.
func NodeVariables(vars inventory.Mapping, inv *inventory.Inventory, h *inventory.Host) inventory.Mapping {
	if h.Role.Kind != setting.Master && h.Role.Kind != setting.Worker {
		return vars
	}
	service := inv.AddressOn(h, inv.Spec.ServiceNetwork)
	vars = vars.With("hostname", inventory.Text(h.Name)).
		With("containerized", inventory.Bool(true)).
		WithAddress(service, "etcd_ip", "openshift_ip", "openshift_public_ip", "openshift_public_hostname")
	// 3.10 and 3.11 refuse openshift_hostname, and openshift_schedulable keeps pods off their infra nodes.
	for39 := inv.Spec.Inventory.OpenShiftRelease == cluster.OpenShift39
	if for39 {
		vars = vars.WithAddress(service, "openshift_hostname")
	}
	if h.Role.Kind == setting.Master {
		return vars.WithAddress(service, "openshift_master_bind_addr")
	}
	if for39 {
		vars = vars.With("openshift_schedulable", inventory.Bool(h.Role.NodeGroup != "node-config-infra"))
	}
	return vars
}

// RoleFiles returns, by file name, what TripleO writes for each worker and master role. The hosts get the variables that add appends.
func RoleFiles(inv *inventory.Inventory, add func(inventory.Mapping, *inventory.Host) inventory.Mapping) map[string][]byte {
	files := map[string][]byte{}
	for _, role := range inv.Roles {
		if role.Kind == setting.Master || role.Kind == setting.Worker {
			files[role.Name+"_openshift_"+string(role.Kind)+".yml"] = roleFile(inv.Groups, role, inv.Standalone(role, add))
		}
	}
	return files
}

// roleFile gives a host's variables again in each of its groups, and leaves out an empty group, as TripleO does.
func roleFile(groups inventory.Groups, role *inventory.Role, hosts map[string]inventory.Mapping) (file []byte) {
	for _, name := range []string{"masters", "nodes", "new_masters", "new_nodes"} {
		file = inventory.AppendHosts(file, name, groups[name].Hosts, hosts)
	}
	if len(hosts) > 0 {
		file = inventory.AppendGroup(file, role.PrivateGroup(), inventory.Group{Hosts: slices.Sorted(maps.Keys(hosts)), Vars: role.Defaults})
	}
	if role.Kind == setting.Master {
		for _, name := range []string{"etcd", "new_etcd", "OSEv3"} {
			// Another role's host has its variables in another file, or in none.
			g := *groups[name]
			g.Hosts = slices.DeleteFunc(slices.Clone(g.Hosts), func(host string) bool { return hosts[host] == nil })
			file = inventory.AppendGroup(file, name, g)
		}
	}
	if len(file) == 0 {
		return []byte("all:\n  hosts: {}\n") // Ansible rejects an empty file
	}
	return file
}
