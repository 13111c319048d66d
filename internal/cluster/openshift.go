package cluster

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// This file has the keys and defaults that are OpenShift's. Their rules are in openshift_validate.go.

// The styles of inventory.
const (
	StyleTripleO          = "tripleo"
	StyleOpenShiftAnsible = "openshift-ansible"
	StyleLauncher         = "launcher"
	StylePlain            = "plain"
)

// Styles returns the styles of inventory.
func Styles() []string {
	return []string{StylePlain, StyleTripleO, StyleOpenShiftAnsible, StyleLauncher}
}

// The releases of openshift-ansible whose variables the inventory can have.
const (
	OpenShift39  = "3.9"
	OpenShift311 = "3.11"
)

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
	// These are the style plain's.
	"muster_address", "muster_cluster", "muster_floating_address", "muster_fqdn", "muster_index", "muster_labels",
	"muster_node", "muster_role", "muster_server_id", "muster_volume_path", "muster_zone",
}

const etcdGroup = "etcd"

// builtInGroups are Ansible's own and those of the inventory, each with the kind of role that may take its name.
var builtInGroups = map[string]setting.Kind{
	"bootstrap": setting.Bootstrap, "masters": setting.Master, "workers": setting.Worker,
	"all": "", "ungrouped": "", "localhost": "", "nodes": "", "new_nodes": "", "new_masters": "",
	"overcloud": "", "OSEv3": "", etcdGroup: "", "new_etcd": "", "cluster_hosts": "", "infra_hosts": "",
}

// typeGroups has openshift-ansible's group for each host type, or for each sub-type of node.
var typeGroups = map[string]string{
	"infra": "infra_hosts", "app": "app", "cns": "glusterfs", "etcd": etcdGroup, "dns": "dns", "lb": "lb",
}

// Endpoint describes the config server on the bootstrap node.
type Endpoint struct {
	// Port is where the server listens. Default: 49500.
	Port int `json:"port,omitempty"`
	// Path comes before the kind of node. Default: /config, which gives /config/master and /config/worker.
	Path string `json:"path,omitempty" public:"true"`
	// CAFile has PEM certificates to trust, when the server is not muster's own.
	CAFile setting.File `json:"caFile,omitempty"`
	// InsecureSkipVerify trusts any certificate from the server. Not with CAFile.
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
}

// Serve names the whole configs that a bootstrap node's agent hands out.
type Serve struct {
	// Master is the config of the masters. It cannot be a pointer config.
	Master setting.File `json:"master,omitempty"`
	// Worker is the config of the workers. It cannot be a pointer config.
	Worker setting.File `json:"worker,omitempty"`
}

// Files returns the configs by the kind of node that asks for each. One that is not served is "".
func (s Serve) Files() map[setting.Kind]setting.File {
	return map[setting.Kind]setting.File{setting.Master: s.Master, setting.Worker: s.Worker}
}

// BootstrapRole returns the role of that kind, even when its count is 0, or nil.
func (s *Spec) BootstrapRole() *Role {
	for r := range s.Roles {
		if s.Roles[r].Kind == setting.Bootstrap {
			return &s.Roles[r]
		}
	}
	return nil
}

func defaultOpenShift(s *Spec) {
	s.Endpoint.Port = cmp.Or(s.Endpoint.Port, DefaultEndpointPort)
	s.Endpoint.Path = cmp.Or(s.Endpoint.Path, "/config")
	if s.BootstrapRole() != nil {
		s.APIPort = cmp.Or(s.APIPort, 6443)
	}
	s.APIPort = cmp.Or(s.APIPort, 8443)
	if s.IsGeneral() {
		return
	}
	for _, role := range s.eachRole() {
		switch role.Kind {
		case setting.Master:
			role.NodeGroup = cmp.Or(role.NodeGroup, "node-config-master")
		case setting.Worker:
			role.NodeGroup = cmp.Or(role.NodeGroup, "node-config-compute")
		}
		// An agent looks for etcd's data only where it watches a container.
		if len(role.Containers) == 0 && (RunsOpenShift(s, role) || role.AsksForEtcd()) {
			role.Containers = []string{"atomic-enterprise-node", "origin-node"}
		}
	}
}

// RunsOpenShift reports whether any key says that a role's nodes belong to OpenShift.
func RunsOpenShift(s *Spec, r *Role) bool {
	return r.Kind != "" || r.HostType != "" || r.NodeGroup != "" || namesOpenShift(slices.Concat(s.Inventory.Groups, r.Inventory.Groups, r.Services))
}

func namesOpenShift(groups []string) bool {
	return slices.ContainsFunc(groups, func(group string) bool {
		return group == "OSEv3" || group == "nodes" || group == "masters" || strings.HasPrefix(group, "openshift_")
	})
}

// kindPorts returns the ports on which OpenShift listens on the role's nodes.
func (r *Role) kindPorts(s *Spec) []setting.Port {
	switch r.Kind {
	case setting.Bootstrap:
		return []setting.Port{tcp(s.Endpoint.Port), tcp(s.APIPort)}
	case setting.Master:
		return []setting.Port{tcp(s.Endpoint.Port), tcp(s.APIPort), tcp(2379), tcp(2380), tcp(10250)}
	case setting.Worker:
		return []setting.Port{tcp(10250), tcp(10255), {From: 30000, To: 32767, Protocol: "tcp"}}
	}
	return nil
}

// HostTypes returns a role's host-type and sub-host-type, as openshift-ansible has them.
// Neither they nor what follows from them mean anything in a cluster that IsGeneral.
func (r *Role) HostTypes() (hostType, subType string) {
	hostType = cmp.Or(r.HostType, string(r.Kind), strings.ToLower(r.Name))
	switch {
	case hostType != string(setting.Worker) && hostType != "node":
		return hostType, "default"
	case r.NodeGroup == "node-config-infra":
		return "node", "infra"
	}
	return "node", "app"
}

// TypeGroup returns the group that openshift-ansible's inventory has for the role's host type, if it has one.
func (r *Role) TypeGroup() string {
	hostType, subType := r.HostTypes()
	if hostType == "node" {
		hostType = subType
	}
	return typeGroups[hostType]
}

// IsEtcdHost reports whether the role's host type is etcd. Such hosts run etcd in place of the masters.
func (r *Role) IsEtcdHost() bool { return r.TypeGroup() == etcdGroup }

// AsksForEtcd reports whether the role's hosts are to be members of etcd, by their type or by inventory.groups.
func (r *Role) AsksForEtcd() bool {
	return r.IsEtcdHost() || slices.Contains(r.Inventory.Groups, etcdGroup)
}

// Labels returns the role's nodeLabels or, without any, the region that openshift-ansible gives its type.
func (r *Role) Labels() map[string]string {
	if len(r.NodeLabels) > 0 {
		return r.NodeLabels
	}
	return map[string]string{"region": cmp.Or(map[string]string{"infra_hosts": "infra", "app": "primary"}[r.TypeGroup()], "default")}
}

func (s *Spec) clusterID() string { return strings.TrimSuffix(s.Name+"."+s.Domain, ".") }

// MetadataGroup returns the group that openshift-ansible names in a server's metadata, such as masters.demo.example.com.
func (r *Role) MetadataGroup(s *Spec) string {
	group, subType := r.HostTypes()
	switch {
	case s.IsGeneral():
		group = strings.ToLower(r.Name)
	case subType == "infra":
		group = "infra"
	case subType == "app":
		group = "nodes"
	case group == "master", group == "etcd":
		group += "s"
	}
	return group + "." + s.clusterID()
}

func (s *Spec) upstreamMetadata(node Node) map[string]string {
	hostType, subType := node.Role.HostTypes()
	labels := node.Role.Labels()
	if s.IsGeneral() {
		hostType, subType = strings.ToLower(node.Role.Name), "default"
		labels = (&Role{RoleCloud: RoleCloud{NodeLabels: node.Role.NodeLabels}}).Labels()
	}
	labelText, _ := json.Marshal(labels) // a map of strings always encodes
	return map[string]string{
		"group":              node.Role.MetadataGroup(s),
		"environment":        cmp.Or(s.Environment, s.Domain, s.Name),
		"clusterid":          s.clusterID(),
		"host-type":          hostType,
		"sub-host-type":      subType,
		"node_labels":        string(labelText),
		"openshift_hostname": node.Name,
		"env":                s.Name,
		"env-host-type":      s.Name + "-openshift-" + hostType,
	}
}
