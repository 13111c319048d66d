package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/cluster"
)

// Plain builds the inventory of the style plain, whose groups are the roles, labels and zones, and the operator's own.
// It keeps the spec and the hosts' maps, which must not change afterwards.
func Plain(spec *cluster.Spec, hosts []Host, o Options) *Inventory {
	labels := selector.LabelsOf(spec)
	names := nameGroups(spec, derivedGroups(spec, labels))
	inv := New(names.rewrite(spec), pointersTo(hosts), o)
	for i := range spec.Roles {
		role := inv.Roles[spec.Roles[i].Name]
		// As a child, a role's group wins over those of labels and zones, whatever their names.
		inv.Groups.Nest(names[clusterGroup(spec)], role.Group())
		var shown Mapping
		for _, key := range slices.Sorted(maps.Keys(labels[role.Name])) {
			value := labels[role.Name][key]
			role.Groups = append(role.Groups, names[labelGroup(key, value)])
			shown = shown.With(key, Text(value))
		}
		role.Defaults = role.Defaults.With("muster_labels", shown)
	}
	inv.Groups.Add(slices.Collect(maps.Values(names))...)
	nodeNames := inv.renameHostsLikeGroups()
	inv.HostVariables = func(vars Mapping, h *Host) Mapping {
		return plainVariables(vars, spec, h, cmp.Or(nodeNames[h.Name], h.Name))
	}
	inv.PlaceHosts()
	for _, h := range inv.Hosts {
		if zone := h.zone(); zone != "" {
			inv.Groups.Join(names[zoneGroup(zone)], h.Name)
		}
	}
	inv.GiveVariables()
	return inv
}

// ForSSH returns an inventory that is good only for KnownHostsFile and SSHConfig, which are the same in every style.
func ForSSH(spec *cluster.Spec, hosts []Host, o Options) *Inventory {
	return New(spec, pointersTo(hosts), o)
}

func pointersTo(hosts []Host) []*Host {
	copies := slices.Clone(hosts)
	pointers := make([]*Host, len(copies))
	for i := range copies {
		pointers[i] = &copies[i]
	}
	return pointers
}

// zone returns where the cluster file puts the server, or "".
func (h *Host) zone() string {
	zones := h.Role.AvailabilityZone
	if len(zones) == 0 || h.Index == cluster.AdoptedIndex {
		return ""
	}
	return zoneOf(zones[h.Index%len(zones)])
}

// zoneOf leaves out the host that an entry of availabilityZone may name after a colon.
func zoneOf(entry string) string {
	zone, _, _ := strings.Cut(entry, ":")
	return zone
}

// derivedGroups returns those that muster makes up. A zone has one while it is empty, so that a play on it draws no warning.
func derivedGroups(spec *cluster.Spec, labels map[string]map[string]string) map[groupKey]bool {
	groups := map[groupKey]bool{clusterGroup(spec): true}
	for _, role := range spec.Roles {
		for key, value := range labels[role.Name] {
			groups[labelGroup(key, value)] = true
		}
		for _, entry := range role.AvailabilityZone {
			groups[zoneGroup(zoneOf(entry))] = true
		}
	}
	delete(groups, zoneGroup(""))
	return groups
}

// renameHostsLikeGroups adds the domain to a host that has a group's name, of which Ansible warns. The group keeps its name, as
// plays and group_vars go by it. The result has the node's name for each new one.
func (inv *Inventory) renameHostsLikeGroups() map[string]string {
	taken := map[string]bool{"all": true, "ungrouped": true}
	for name := range inv.Groups {
		taken[name] = true
	}
	var clashing []*Host
	for _, h := range inv.Hosts {
		if taken[h.Name] {
			clashing = append(clashing, h)
		}
		taken[h.Name] = true
	}
	nodeNames := map[string]string{}
	inv.hostNames = map[string]string{}
	for _, h := range clashing {
		node := h.Name
		for taken[h.Name] {
			h.Name += "." + inv.Spec.Domain
		}
		nodeNames[h.Name] = node
		inv.hostNames[node] = h.Name
	}
	sortHosts(inv.Hosts)
	return nodeNames
}

func plainVariables(vars Mapping, spec *cluster.Spec, h *Host, node string) Mapping {
	vars = vars.With("muster_cluster", Text(spec.Name)).
		With("muster_role", Text(h.Role.Name)).
		With("muster_node", Text(node)).
		With("muster_fqdn", Text(node+"."+spec.Domain)).
		WithAddress(h.Addresses[spec.Primary().Name], "muster_address").
		WithAddress(h.FloatingIP, "muster_floating_address").
		withText("muster_zone", h.zone()).
		withText("muster_server_id", h.ServerID).
		withText("muster_volume_path", h.VolumePath)
	if h.Index == cluster.AdoptedIndex {
		return vars
	}
	return vars.With("muster_index", Number(strconv.Itoa(h.Index)))
}

// withText leaves the variable undefined if the text is empty.
func (m Mapping) withText(name, text string) Mapping {
	if text == "" {
		return m
	}
	return m.With(name, Text(text))
}
