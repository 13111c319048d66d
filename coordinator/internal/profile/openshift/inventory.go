// Package openshift holds what is particular to OpenShift: openshift-ansible's groups and variables, and the runs of its playbooks.
package openshift

import (
	"cmp"
	"slices"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/profile/tripleo"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// Host is a node that has reported, with how far it has been installed.
type Host struct {
	inventory.Host
	// New, NewMaster and NewEtcd mean never installed as a node, as a master and as a member of etcd.
	// They count only for a reachable host that is meant to be one.
	New, NewMaster, NewEtcd bool
	EtcdMember              bool
	// Arrival is lower for a master or an etcd host that was installed earlier.
	Arrival int
}

func isNode(role *cluster.Role) bool {
	return role.Kind == setting.Master || role.Kind == setting.Worker
}

func (h *Host) isNew() bool { return isNode(h.Role) && h.New && !h.Unreachable }

func (h *Host) isNewMaster() bool {
	return h.Role.Kind == setting.Master && h.NewMaster && !h.Unreachable
}

// Inventory builds the inventory of a style, with tripleo in place of plain.
// It keeps the spec and the hosts' maps, which must not change afterwards.
func Inventory(spec *cluster.Spec, hosts []Host, o inventory.Options) *inventory.Inventory {
	return build(spec, slices.Clone(hosts), o, false)
}

// layout adds OpenShift's groups and variables to an inventory.
type layout struct {
	inv   *inventory.Inventory
	hosts map[string]*Host // by name
	// flat means that no group has children, as in openshift-ansible's own inventory script.
	flat bool
	// scaleUp keeps new hosts out of the groups of installed ones, as the scale-up playbooks need.
	scaleUp bool
	// general means that no host is OpenShift's, whatever its role is named.
	general bool
}

func build(spec *cluster.Spec, hosts []Host, o inventory.Options, scaleUp bool) *inventory.Inventory {
	o.Style = cmp.Or(o.Style, spec.Inventory.Style, cluster.StyleTripleO)
	l := &layout{hosts: make(map[string]*Host, len(hosts)), flat: o.Style == cluster.StyleOpenShiftAnsible, scaleUp: scaleUp}
	l.general = spec.IsGeneral()
	plain := make([]*inventory.Host, len(hosts))
	for i := range hosts {
		l.hosts[hosts[i].Name] = &hosts[i]
		plain[i] = &hosts[i].Host
	}
	inv := inventory.New(spec, plain, o)
	l.inv = inv
	inv.Additive = []string{nodeOpenPorts}
	// The playbooks wipe these disks, so no choice of the operator's is overruled.
	inv.Yielding = []string{glusterDevices, dockerDevices}
	inv.RoleFiles = func() map[string][]byte { return tripleo.RoleFiles(inv, l.roleFileVariables) }
	switch o.Style {
	case cluster.StyleOpenShiftAnsible:
		inv.HostVariables = l.scriptVariables
	case cluster.StyleLauncher:
		inv.HostVariables = l.nodeVariables
		inv.OldNames = true
	default:
		inv.HostVariables = l.tripleOVariables
		tripleo.NestRoles(inv)
	}
	for _, role := range inv.Roles {
		l.addGroups(role)
		role.Defaults = defaults(spec, role)
	}
	inv.PlaceHosts()
	l.arrangeGroups()
	inv.GiveVariables()
	if scaleUp {
		// A new host is installed with the variables of the group that it is about to join.
		for installed, waiting := range newGroups {
			inv.Groups[waiting].Vars = inv.Groups[installed].Vars.Overlaid(inv.Groups[waiting].Vars)
		}
	}
	return inv
}
