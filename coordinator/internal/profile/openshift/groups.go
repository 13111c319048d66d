package openshift

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

const (
	nodesGroup      = "nodes"
	newNodesGroup   = "new_nodes"
	mastersGroup    = "masters"
	newMastersGroup = "new_masters"
	etcdGroup       = "etcd"
	newEtcdGroup    = "new_etcd"
	openShiftGroup  = "OSEv3"
	glusterGroup    = "glusterfs"
	balancerGroup   = "lb"
	nfsGroup        = "nfs"
)

var (
	kindGroups = map[setting.Kind]string{setting.Bootstrap: "bootstrap", setting.Master: mastersGroup, setting.Worker: "workers"}
	// newGroups has the group in which a host waits to join each group of installed ones.
	newGroups = map[string]string{nodesGroup: newNodesGroup, mastersGroup: newMastersGroup, etcdGroup: newEtcdGroup}
	// supportGroups are the other groups that openshift-ansible installs on.
	supportGroups = []string{glusterGroup, "glusterfs_registry", balancerGroup, nfsGroup}
)

// arrangeGroups fills the groups that go by how far a host is installed, and nests them.
func (l *layout) arrangeGroups() {
	groups := l.inv.Groups
	groups.Add(nodesGroup, newNodesGroup, newMastersGroup, etcdGroup, newEtcdGroup)
	groups.Add(slices.Collect(maps.Values(kindGroups))...)
	groups.Add(openShiftGroup)
	if l.flat {
		groups.Add("cluster_hosts", "infra_hosts", "app", glusterGroup, "dns", balancerGroup)
	}
	if l.general {
		return // a group such as etcd or nodes is then a role's own
	}
	l.placeNewHosts()
	l.placeControlPlane()
	if !l.flat {
		l.nestMastersInEtcd()
		groups.Nest(openShiftGroup, mastersGroup, nodesGroup, etcdGroup)
		for _, name := range supportGroups {
			if groups[name] != nil {
				groups.Nest(openShiftGroup, name)
			}
		}
	}
	if !l.flat || l.scaleUp {
		groups.Nest(openShiftGroup, newMastersGroup, newNodesGroup, newEtcdGroup)
	}
}

func (l *layout) placeNewHosts() {
	groups := l.inv.Groups
	if l.scaleUp {
		groups[nodesGroup].Hosts = slices.DeleteFunc(groups[nodesGroup].Hosts, func(name string) bool { return l.hosts[name].isNew() })
	}
	for _, plain := range l.inv.Hosts {
		h := l.hosts[plain.Name]
		if h.isNew() {
			groups.Join(newNodesGroup, h.Name)
		}
		if h.isNewMaster() {
			groups.Join(newMastersGroup, h.Name)
		}
		if h.NewEtcd && !h.Unreachable && l.forEtcd(plain) {
			groups.Join(newEtcdGroup, h.Name)
		}
	}
}

// forEtcd reports whether a host is to be a member of etcd.
func (l *layout) forEtcd(h *inventory.Host) bool {
	return slices.Contains(l.inv.Roles[h.Role.Name].MayJoin, etcdGroup)
}

// placeControlPlane fills masters and etcd by seniority. The playbooks take the first host of each for the one that has the CA.
func (l *layout) placeControlPlane() {
	groups := l.inv.Groups
	masters := groups[mastersGroup].Hosts
	groups[mastersGroup].Hosts = nil
	var hosts []*Host
	for _, plain := range l.inv.Hosts {
		if h := l.hosts[plain.Name]; l.forEtcd(plain) || h.EtcdMember || slices.Contains(masters, h.Name) {
			hosts = append(hosts, h)
		}
	}
	slices.SortStableFunc(hosts, bySeniority)
	// The first install makes members of all that are in etcd. After that, the playbooks take each to be one already.
	founding := !l.scaleUp && !slices.ContainsFunc(hosts, func(h *Host) bool { return h.EtcdMember })
	for _, h := range hosts {
		waits := l.scaleUp && h.isNewMaster()
		if slices.Contains(masters, h.Name) && !waits {
			groups.Join(mastersGroup, h.Name)
		}
		if h.EtcdMember || (founding && l.forEtcd(&h.Host)) {
			groups.Join(etcdGroup, h.Name)
		}
	}
}

// bySeniority puts installed hosts before blank ones, and then the older first.
func bySeniority(a, b *Host) int {
	blank := func(h *Host) int {
		if h.NewMaster && h.Role.Kind == setting.Master {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(blank(a), blank(b)), cmp.Compare(a.Arrival, b.Arrival))
}

// nestMastersInEtcd gives etcd and new_etcd TripleO's shape, with the masters as a child, wherever that holds the same hosts.
func (l *layout) nestMastersInEtcd() {
	groups := l.inv.Groups
	if hasEtcdHosts(l.inv.Spec) {
		return
	}
	for parent, child := range map[string]string{etcdGroup: mastersGroup, newEtcdGroup: newMastersGroup} {
		if slices.Equal(groups[parent].Hosts, groups[child].Hosts) {
			groups[parent].Hosts = nil
			groups.Nest(parent, child)
		} else {
			// As a child of etcd, its variables win over those of nodes. That must not change during a scale-up.
			groups[child].Vars = inventory.Mapping{}.With("ansible_group_priority", inventory.Number("2"))
		}
	}
}

func hasEtcdHosts(spec *cluster.Spec) bool {
	return slices.ContainsFunc(spec.Roles, func(r cluster.Role) bool { return r.Count+len(r.Adopted) > 0 && r.IsEtcdHost() })
}

func wantsEtcd(spec *cluster.Spec, role *cluster.Role) bool {
	return role.AsksForEtcd() || slices.Contains(spec.Inventory.Groups, etcdGroup) ||
		(role.Kind == setting.Master && !hasEtcdHosts(spec))
}

var notInTag = regexp.MustCompile(`[^A-Za-z0-9-]`)

// addGroups adds OpenShift's groups to a role's. The tags keep their hyphens, because playbooks name them.
func (l *layout) addGroups(role *inventory.Role) {
	spec := l.inv.Spec
	hostType, _ := role.HostTypes()
	if l.general {
		hostType = strings.ToLower(role.Name)
	}
	tag := func(key, value string) string { return "tag_" + key + "_" + notInTag.ReplaceAllString(value, "_") }
	role.Groups = append(role.Groups,
		tag("env", spec.Name), tag("host-type", hostType), tag("env-host-type", spec.Name+"-openshift-"+hostType))
	if l.flat {
		role.Groups = append(role.Groups, "cluster_hosts", role.MetadataGroup(spec))
	}
	if l.general {
		return
	}
	role.Groups = append(role.Groups, kindGroups[role.Kind])
	if isNode(role.Role) {
		role.Groups = append(role.Groups, nodesGroup)
	}
	if wantsEtcd(spec, role.Role) {
		role.MayJoin = []string{etcdGroup}
	}
	if l.flat || slices.Contains(supportGroups, role.TypeGroup()) {
		role.Groups = append(role.Groups, role.TypeGroup())
	}
	// etcd goes by membership.
	role.Groups = slices.DeleteFunc(role.Groups, func(name string) bool { return name == "" || name == etcdGroup })
	if l.flat && installedOn(role) {
		role.Groups = append(role.Groups, openShiftGroup)
	}
}

// installedOn reports whether openshift-ansible installs on one of a role's groups.
func installedOn(role *inventory.Role) bool {
	return slices.ContainsFunc(slices.Concat(role.Groups, role.MayJoin), func(name string) bool {
		return name == nodesGroup || name == mastersGroup || name == etcdGroup || slices.Contains(supportGroups, name)
	})
}
