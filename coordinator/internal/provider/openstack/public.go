package openstack

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/firewall"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	fromAnywhere = "anywhere"
)

// exposure is traffic that something outside the cluster may send in.
type exposure struct{ traffic, target, source string }

// publicAccess makes nothing. It tells the reader of a plan what can be reached from outside the cluster.
type publicAccess struct {
	*scope
	networks *networkKind
	groups   *groupKind
	ports    *portKind
	fronts   *frontKind
}

// notes says what is public after a plan that changes who may connect.
func (k *publicAccess) notes(changes []plan.Change) (notes []string) {
	if k.request.Destroy {
		return nil
	}
	if slices.ContainsFunc(changes, changesAccess) {
		notes = append(notes, publicLine(slices.Concat(k.nodeExposures(), k.balancerExposures())))
	}
	if k.request.Rules.OpenByDefault && len(k.groups.rulebook) > 0 {
		notes = append(notes, "The security groups keep the first release's open ports until a file is applied: "+
			"muster plan -f FILE shows each rule that will go.")
	}
	return notes
}

func changesAccess(c plan.Change) bool {
	regrouped := slices.ContainsFunc(c.Fields, func(f client.FieldChange) bool { return f.Name == "securityGroups" })
	return c.Kind == kindGroup || c.Kind == kindListener || (regrouped && c.Action == plan.Update)
}

// publicLine names each target and source once where it can.
func publicLine(all []exposure) string {
	all = merge(all, func(e *exposure) *string { return &e.target })
	all = merge(all, func(e *exposure) *string { return &e.source })
	all = merge(all, func(e *exposure) *string { return &e.traffic })
	if len(all) == 0 {
		return "Public: nothing."
	}
	var parts []string
	for _, e := range all {
		parts = append(parts, e.traffic+" on "+e.target+" from "+e.source)
	}
	return "Public: " + strings.Join(parts, "; ") + "."
}

// merge joins the exposures that differ in one part alone, and drops those that repeat.
func merge(all []exposure, part func(*exposure) *string) (merged []exposure) {
	seen, at := map[exposure]bool{}, map[exposure]int{}
	for _, e := range all {
		rest := e
		*part(&rest) = ""
		i, found := at[rest]
		if !found {
			at[rest], merged = len(merged), append(merged, e)
		} else if !seen[e] {
			*part(&merged[i]) += ", " + *part(&e)
		}
		seen[e] = true
	}
	return merged
}

// nodeExposures has muster's rules, those that others added to its groups, and those of every other group on a node's ports.
func (k *publicAccess) nodeExposures() (all []exposure) {
	for _, name := range k.networks.unguarded {
		all = append(all, exposure{"everything", "network " + name + " (no port security)", fromAnywhere})
	}
	if !k.neutron.extensions["security-group"] {
		return append(all, exposure{"everything", "every node (no security groups)", fromAnywhere})
	}
	all = append(all, k.groupExposures(firewall.Common, "every node")...)
	for i := range k.spec.Roles {
		role := &k.spec.Roles[i]
		if role.Count == 0 {
			continue
		}
		for _, name := range k.design.groupsOf(k.spec, role) {
			if name != firewall.Common {
				all = append(all, k.groupExposures(name, role.Name)...)
			}
		}
		for _, g := range k.borrowedGroups(role) {
			all = append(all, k.foreignExposures(g, role.Name)...)
		}
	}
	return slices.Concat(all, k.addedExposures(), k.groupExposures(k.design.Pods.Group, "pods"))
}

// foreignExposures has the rules of a group that muster did not make.
func (k *publicAccess) foreignExposures(g *groups.SecGroup, target string) (all []exposure) {
	for _, r := range k.groups.ingressOf(g) {
		if r.remote != g.ID {
			all = k.expose(all, r.Rule, target, " (group "+text.Line(g.Name, 255)+")")
		}
	}
	return all
}

// addedExposures has the rules of the groups that others put on nodes' ports.
func (k *publicAccess) addedExposures() (all []exposure) {
	added, nodesWith := map[string][]string{}, map[string][]string{}
	for port, ids := range k.ports.addedGroups {
		node := k.found.objects[port].Node
		added[node] = append(added[node], ids...)
	}
	for _, node := range k.nodes {
		for id := range plan.SetOf(added[node.Name]) {
			nodesWith[id] = append(nodesWith[id], node.Name)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(nodesWith)) {
		target := listOf(nodesWith[id])
		if g := k.groups.table.row(id); g != nil {
			all = append(all, k.foreignExposures(g, target)...)
		} else {
			all = append(all, exposure{"unknown ports", target, "unknown sources (group " + text.Line(id, 64) + ", which muster cannot read)"})
		}
	}
	return all
}

func (k *publicAccess) groupExposures(name, target string) (all []exposure) {
	wanted, used := k.groups.rulebook[name]
	for _, r := range wanted {
		all = k.expose(all, r, target, "")
	}
	if kept := k.found.kept[keyOf(kindGroup, name)]; used && kept != nil {
		for _, r := range k.groups.rulesOf(k.groups.table.row(kept.ID)).others {
			if !slices.Contains(wanted, r.Rule) {
				all = k.expose(all, r.Rule, target, " (not muster's rule)")
			}
		}
	}
	return all
}

// borrowedGroups returns the groups on a role's ports that muster does not make.
func (k *publicAccess) borrowedGroups(role *cluster.Role) (all []*groups.SecGroup) {
	for _, name := range role.SecurityGroups {
		if g, err := k.groups.table.lookUp(name, nil); err == nil {
			all = append(all, g)
		}
	}
	if len(all) == 0 && !enabled(k.cloud.CreateSecurityGroups) {
		for _, g := range k.groups.defaultGroup() {
			all = append(all, k.groups.table.row(g.id))
		}
	}
	return all
}

func (k *publicAccess) expose(all []exposure, r firewall.Rule, target, remark string) []exposure {
	if _, own := k.groups.rulebook[r.Group]; own || k.isOwnRange(r.From) {
		return all
	}
	traffic, source := r.Traffic(), rangeText(r.From)
	if r.Group != "" {
		source = "group " + r.Group
	}
	switch traffic {
	case "icmp", "ipv6-icmp":
		traffic = "ping"
	case "all":
		traffic = "everything"
	}
	return append(all, exposure{traffic, target, source + remark})
}

func rangeText(r netip.Prefix) string {
	switch r {
	case firewall.Anywhere(false):
		return fromAnywhere
	case firewall.Anywhere(true):
		return fromAnywhere + " (IPv6)"
	}
	return r.String()
}

// isOwnRange reports whether a range is that of a network that muster makes. An existing one has others on it.
func (k *publicAccess) isOwnRange(r netip.Prefix) bool {
	return slices.Contains(k.design.Pods.Ranges, r) ||
		slices.ContainsFunc(k.spec.Networks, func(n cluster.Network) bool { return n.Create && n.CIDR == r })
}

// balancerExposures goes by the listeners' filters, as the members' groups see only the load balancer's own address.
func (k *publicAccess) balancerExposures() (all []exposure) {
	for _, f := range k.fronts.all {
		traffic, target := f.Port.String(), "load balancer "+f.of.Name
		if f.of.Name == cluster.APIBalancer {
			target = "the load balancer"
		}
		memberPort := firewall.Span(f.MemberPort, f.MemberPort, f.Port.Protocol)[0]
		sources, driver := k.fronts.filterOf(f)
		if driver == cluster.DriverOVN { // it keeps the client's address, so the members' group decides
			sources = nil
			for _, r := range k.groups.rulebook[f.of.Group] {
				if r.Group == "" && r.Covers(firewall.Rule{Ports: memberPort, IPv6: r.IPv6, From: r.From}) {
					sources = append(sources, r.From.String())
				}
			}
		} else if len(sources) == 0 {
			all = append(all, exposure{traffic, target, fromAnywhere})
		}
		for _, source := range sources {
			if r, err := netip.ParsePrefix(source); err == nil && !k.isOwnRange(r) {
				all = append(all, exposure{traffic, target, rangeText(r)})
			}
		}
	}
	return all
}
