package inventory

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/muster/muster/internal/cluster"
)

const (
	nodesGroup      = "nodes"
	newNodesGroup   = "new_nodes"
	mastersGroup    = "masters"
	newMastersGroup = "new_masters"
	etcdGroup       = "etcd"
	newEtcdGroup    = "new_etcd"
	openShiftGroup  = "OSEv3"
	overcloudGroup  = "overcloud"
	glusterGroup    = "glusterfs"
	balancerGroup   = "lb"
	nfsGroup        = "nfs"
)

var (
	kindGroups = map[cluster.Kind]string{cluster.Bootstrap: "bootstrap", cluster.Master: mastersGroup, cluster.Worker: "workers"}
	// newGroups has the group in which a host waits to join each group of installed ones.
	newGroups = map[string]string{nodesGroup: newNodesGroup, mastersGroup: newMastersGroup, etcdGroup: newEtcdGroup}
	// supportGroups are the other groups that openshift-ansible installs on.
	supportGroups = []string{glusterGroup, "glusterfs_registry", balancerGroup, nfsGroup}
)

// group has its hosts by name, except that masters and etcd have theirs by seniority.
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

func (inv *Inventory) join(name string, h *Host) {
	g := inv.group(name)
	g.hosts = append(g.hosts, h.Name)
}

// members returns a group's hosts and then its children's, as Ansible's groups variable does.
func (inv *Inventory) members(name string) []string {
	hosts := slices.Clone(inv.groups[name].hosts)
	for _, child := range inv.groups[name].children {
		hosts = append(hosts, inv.members(child)...)
	}
	return hosts
}

func (inv *Inventory) flat() bool { return inv.Style == cluster.StyleOpenShiftAnsible }

func (inv *Inventory) formGroups() {
	always := []string{nodesGroup, newNodesGroup, newMastersGroup, etcdGroup, newEtcdGroup}
	always = slices.AppendSeq(always, maps.Values(kindGroups))
	if inv.flat() {
		always = append(always, "cluster_hosts", "infra_hosts", "app", glusterGroup, "dns", balancerGroup, openShiftGroup)
	}
	for _, name := range always {
		inv.group(name)
	}
	for i := range inv.spec.Roles {
		role := inv.roles[inv.spec.Roles[i].Name]
		for _, name := range role.groups {
			inv.group(name)
		}
		if inv.Style == cluster.StyleTripleO {
			inv.nest(overcloudGroup, role.Group())
		}
	}
	for i := range inv.hosts {
		inv.place(&inv.hosts[i])
	}
	inv.placeControlPlane()

	if !inv.flat() {
		inv.nestMastersInEtcd()
		inv.nest(openShiftGroup, mastersGroup, nodesGroup, etcdGroup)
		for _, name := range supportGroups {
			if inv.groups[name] != nil {
				inv.nest(openShiftGroup, name)
			}
		}
	}
	if !inv.flat() || inv.scaleUp {
		inv.nest(openShiftGroup, newMastersGroup, newNodesGroup, newEtcdGroup)
	}
}

// place puts a host into its groups, but for masters and etcd.
func (inv *Inventory) place(h *Host) {
	for _, name := range inv.roleOf(h).groups {
		waits := name == nodesGroup && inv.scaleUp && h.isNew()
		if name != mastersGroup && !waits {
			inv.join(name, h)
		}
	}
	if h.isNew() {
		inv.join(newNodesGroup, h)
	}
	if h.isNewMaster() {
		inv.join(newMastersGroup, h)
	}
	if inv.roleOf(h).wantsEtcd && h.NewEtcd && !h.Unreachable {
		inv.join(newEtcdGroup, h)
	}
}

// placeControlPlane fills masters and etcd. The playbooks take the first host of each for the one that has the CA.
func (inv *Inventory) placeControlPlane() {
	var hosts []*Host
	for i := range inv.hosts {
		h := &inv.hosts[i]
		if role := inv.roleOf(h); role.wantsEtcd || h.EtcdMember || slices.Contains(role.groups, mastersGroup) {
			hosts = append(hosts, h)
		}
	}
	slices.SortStableFunc(hosts, bySeniority)
	// The first install makes members of all that are in etcd. After that, the playbooks take each to be one already.
	founding := !inv.scaleUp && !slices.ContainsFunc(hosts, func(h *Host) bool { return h.EtcdMember })
	for _, h := range hosts {
		role := inv.roleOf(h)
		waits := inv.scaleUp && h.isNewMaster()
		if slices.Contains(role.groups, mastersGroup) && !waits {
			inv.join(mastersGroup, h)
		}
		if h.EtcdMember || (founding && role.wantsEtcd) {
			inv.join(etcdGroup, h)
		}
	}
}

// bySeniority puts installed hosts before blank ones, and then the older first.
func bySeniority(a, b *Host) int {
	blank := func(h *Host) int {
		if h.NewMaster && h.Role.Kind == cluster.Master {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(blank(a), blank(b)), cmp.Compare(a.Arrival, b.Arrival))
}

// nestMastersInEtcd gives etcd and new_etcd TripleO's shape, with the masters as a child, wherever that holds the same hosts.
func (inv *Inventory) nestMastersInEtcd() {
	if hasEtcdHosts(inv.spec) {
		return
	}
	for parent, child := range map[string]string{etcdGroup: mastersGroup, newEtcdGroup: newMastersGroup} {
		if slices.Equal(inv.groups[parent].hosts, inv.groups[child].hosts) {
			inv.groups[parent].hosts = nil
			inv.nest(parent, child)
		} else {
			// As a child of etcd, its variables win over those of nodes. That must not change during a scale-up.
			inv.groups[child].vars = mapping{{"ansible_group_priority", number("2")}}
		}
	}
}

func hasEtcdHosts(spec *cluster.Spec) bool {
	return slices.ContainsFunc(spec.Roles, func(r cluster.Role) bool { return r.Count+len(r.Adopted) > 0 && r.IsEtcdHost() })
}

func wantsEtcd(spec *cluster.Spec, role *cluster.Role) bool {
	return role.AsksForEtcd() || slices.Contains(spec.Inventory.Groups, etcdGroup) ||
		(role.Kind == cluster.Master && !hasEtcdHosts(spec))
}

var notInTag = regexp.MustCompile(`[^A-Za-z0-9-]`)

// groupsOf returns the groups that all of a role's hosts are in, but for etcd, which goes by membership.
// The tags keep their hyphens, because playbooks name them.
func (inv *Inventory) groupsOf(role *cluster.Role) []string {
	spec := inv.spec
	hostType, _ := role.HostTypes()
	tag := func(key, value string) string { return "tag_" + key + "_" + notInTag.ReplaceAllString(value, "_") }
	groups := slices.Concat(spec.Inventory.Groups, role.Inventory.Groups, spec.ServiceGroups(role), []string{
		role.Group(), kindGroups[role.Kind],
		tag("env", spec.Name), tag("host-type", hostType), tag("env-host-type", spec.Name+"-openshift-"+hostType),
	})
	if isNode(role) {
		groups = append(groups, nodesGroup)
	}
	if inv.flat() || slices.Contains(supportGroups, role.TypeGroup()) {
		groups = append(groups, role.TypeGroup())
	}
	if inv.flat() {
		groups = append(groups, "cluster_hosts", role.MetadataGroup(spec))
	}
	if inv.flat() && (wantsEtcd(spec, role) || installedOn(groups)) {
		groups = append(groups, openShiftGroup)
	}
	slices.Sort(groups)
	return slices.DeleteFunc(slices.Compact(groups), func(name string) bool { return name == "" || name == etcdGroup })
}

// installedOn reports whether openshift-ansible installs on one of these groups. It does so on etcd too.
func installedOn(groups []string) bool {
	return slices.ContainsFunc(groups, func(name string) bool {
		return name == nodesGroup || name == mastersGroup || slices.Contains(supportGroups, name)
	})
}
