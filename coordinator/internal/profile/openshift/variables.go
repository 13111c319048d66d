package openshift

import (
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/profile/tripleo"
	"github.com/muster/muster/internal/cluster"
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
	case h.VolumePath == "" || h.Role.Storage.Path != "":
		return vars
	case h.Role.TypeGroup() == glusterGroup:
		return vars.With(glusterDevices, inventory.List{inventory.Text(h.VolumePath)})
	}
	return vars.With(dockerDevices, inventory.Text(h.VolumePath))
}
