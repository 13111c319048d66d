package inventory

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/pkg/cluster"
)

const (
	nodesGroup      = "nodes"
	newNodesGroup   = "new_nodes"
	mastersGroup    = "masters"
	newMastersGroup = "new_masters"
	etcdGroup       = "etcd"
	newEtcdGroup    = "new_etcd"
	openShiftGroup  = "OSEv3"
)

var kindGroups = map[cluster.Kind]string{cluster.Bootstrap: "bootstrap", cluster.Master: mastersGroup, cluster.Worker: "workers"}

// group has its hosts by name.
type group struct {
	hosts, children []string
	vars            mapping
}

// group makes one that is not there yet: empty groups are kept.
func (inv *Inventory) group(name string) *group {
	if inv.groups[name] == nil {
		inv.groups[name] = &group{}
	}
	return inv.groups[name]
}

func (inv *Inventory) groupNames() []string { return slices.Sorted(maps.Keys(inv.groups)) }

func (inv *Inventory) nest(parent string, children ...string) {
	for _, child := range children {
		if inv.group(child) != inv.group(parent) {
			inv.group(parent).children = append(inv.group(parent).children, child)
		}
	}
}

func roleGroup(role *cluster.Role) string { return strings.ReplaceAll(role.Name, "-", "_") }

func (inv *Inventory) formGroups() {
	flat := inv.Style == cluster.StyleOpenShiftAnsible
	for _, name := range slices.Concat(slices.Collect(maps.Values(kindGroups)), []string{nodesGroup, newNodesGroup, newMastersGroup, etcdGroup, newEtcdGroup}) {
		inv.group(name)
	}
	if flat {
		for _, name := range []string{"cluster_hosts", "infra_hosts", "app", "glusterfs", "dns", "lb", openShiftGroup} {
			inv.group(name)
		}
	}
	ownEtcd := slices.ContainsFunc(inv.spec.Roles, func(r cluster.Role) bool { return r.TypeGroup() == etcdGroup && r.Count > 0 })
	byRole := map[string][]string{}
	for i := range inv.spec.Roles {
		role := &inv.spec.Roles[i]
		byRole[role.Name] = inv.groupsOf(role, ownEtcd)
		for _, name := range byRole[role.Name] {
			inv.group(name)
		}
		if inv.Style == cluster.StyleTripleO {
			inv.nest("overcloud", roleGroup(role))
		}
	}
	for i := range inv.hosts {
		inv.place(&inv.hosts[i], byRole[inv.hosts[i].Role.Name])
	}

	if !ownEtcd && flat {
		inv.group(newEtcdGroup).hosts = inv.group(newMastersGroup).hosts
	} else if !ownEtcd {
		inv.nest(etcdGroup, mastersGroup)
		inv.nest(newEtcdGroup, newMastersGroup)
	}
	if !flat {
		inv.nest(openShiftGroup, mastersGroup, nodesGroup, etcdGroup)
		inv.nest(openShiftGroup, slices.DeleteFunc([]string{"glusterfs", "lb"}, func(name string) bool { return inv.groups[name] == nil })...)
	}
	if !flat || inv.scaleUp {
		inv.nest(openShiftGroup, newMastersGroup, newNodesGroup, newEtcdGroup)
	}
}

func (inv *Inventory) place(h *Host, groups []string) {
	join := func(name string) { inv.groups[name].hosts = append(inv.groups[name].hosts, h.Name) }
	for _, name := range groups {
		installedOnly := (name == nodesGroup && h.isNew()) || ((name == mastersGroup || name == etcdGroup) && h.isNewMaster())
		if !inv.scaleUp || !installedOnly {
			join(name)
		}
	}
	if h.isNew() {
		join(newNodesGroup)
	}
	if h.isNewMaster() {
		join(newMastersGroup)
	}
}

var notInTag = regexp.MustCompile(`[^A-Za-z0-9-]`)

// groupsOf returns the groups that all of a role's hosts are in. The tags keep their hyphens, because playbooks name them.
func (inv *Inventory) groupsOf(role *cluster.Role, ownEtcd bool) []string {
	spec, flat := inv.spec, inv.Style == cluster.StyleOpenShiftAnsible
	hostType, _ := role.HostTypes()
	tag := func(key, value string) string { return "tag_" + key + "_" + notInTag.ReplaceAllString(value, "_") }
	groups := slices.Concat(spec.Inventory.Groups, role.Inventory.Groups, role.Services, []string{
		roleGroup(role), kindGroups[role.Kind], tag("env", spec.Name), tag("host-type", hostType), tag("env-host-type", spec.Name+"-openshift-"+hostType),
	})
	isNode, byType := role.Kind == cluster.Master || role.Kind == cluster.Worker, role.TypeGroup()
	if isNode {
		groups = append(groups, nodesGroup)
	}
	if flat || byType == etcdGroup || byType == "glusterfs" || byType == "lb" {
		groups = append(groups, byType)
	}
	if flat {
		groups = append(groups, "cluster_hosts", role.MetadataGroup(spec))
		if isNode || byType == etcdGroup || byType == "lb" {
			groups = append(groups, openShiftGroup)
		}
		if role.Kind == cluster.Master && !ownEtcd {
			groups = append(groups, etcdGroup)
		}
	}
	slices.Sort(groups)
	return slices.DeleteFunc(slices.Compact(groups), func(name string) bool { return name == "" })
}

func (inv *Inventory) giveGroupsVariables() {
	settings := inv.spec.Inventory
	data := map[string]map[string]cluster.Data{}
	give := func(name string, vars map[string]cluster.Data) {
		if len(vars) > 0 && data[name] == nil {
			data[name] = map[string]cluster.Data{}
		}
		maps.Copy(data[name], vars)
	}
	for name, vars := range settings.GroupVars {
		give(name, vars)
	}
	give("all", settings.Vars)
	for i := range inv.spec.Roles {
		give(roleGroup(&inv.spec.Roles[i]), inv.spec.Roles[i].Inventory.Vars)
	}
	inv.vars = inv.withHostKeys(data["all"], true)
	delete(data, "all")
	for name, given := range data {
		inv.group(name).vars = inv.withHostKeys(given, false)
	}
}
