package openstack

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	fromAnywhere = "anywhere"
	onBalancer   = "the load balancer"
)

// exposure is traffic that something outside the cluster may send in.
type exposure struct{ traffic, target, source string }

// ruleNotes says what is public after a plan that changes who may connect.
func (s *survey) ruleNotes(changes []plan.Change) (notes []string) {
	if s.cluster.Destroy {
		return nil
	}
	if slices.ContainsFunc(changes, changesAccess) {
		notes = append(notes, publicLine(slices.Concat(s.nodeExposures(), s.balancerExposures())))
	}
	if s.cluster.Rules.OpenByDefault && len(s.rulebook) > 0 {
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
func (s *survey) nodeExposures() (all []exposure) {
	for _, name := range s.unguarded {
		all = append(all, exposure{"everything", "network " + name + " (no port security)", fromAnywhere})
	}
	if !s.extensions["security-group"] {
		return append(all, exposure{"everything", "every node (no security groups)", fromAnywhere})
	}
	all = append(all, s.groupExposures(groupCommon, "every node")...)
	for i := range s.spec.Roles {
		role := &s.spec.Roles[i]
		if role.Count == 0 {
			continue
		}
		for _, name := range groupsOf(s.spec, role) {
			if name != groupCommon {
				all = append(all, s.groupExposures(name, role.Name)...)
			}
		}
		for _, g := range s.borrowedGroups(role) {
			all = append(all, s.foreignExposures(g, role.Name)...)
		}
	}
	return slices.Concat(all, s.addedExposures(), s.groupExposures(groupPods, "pods"))
}

// foreignExposures has the rules of a group that muster did not make.
func (s *survey) foreignExposures(g *groups.SecGroup, target string) (all []exposure) {
	for _, r := range s.ingressOf(g) {
		if r.remote != g.ID {
			all = s.expose(all, r.rule, target, " (group "+text.Line(g.Name, 255)+")")
		}
	}
	return all
}

// addedExposures has the rules of the groups that others put on nodes' ports.
func (s *survey) addedExposures() (all []exposure) {
	nodesWith := map[string][]string{}
	for _, node := range s.nodes {
		for id := range plan.SetOf(s.addedGroups[node.Name]) {
			nodesWith[id] = append(nodesWith[id], node.Name)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(nodesWith)) {
		target := listOf(nodesWith[id])
		if g := s.surveyedGroup(id); g != nil {
			all = append(all, s.foreignExposures(g, target)...)
		} else {
			all = append(all, exposure{"unknown ports", target, "unknown sources (group " + text.Line(id, 64) + ", which muster cannot read)"})
		}
	}
	return all
}

func (s *survey) groupExposures(name, target string) (all []exposure) {
	wanted, used := s.rulebook[name]
	for _, r := range wanted {
		all = s.expose(all, r, target, "")
	}
	if kept := s.kept[keyOf(kindGroup, name)]; used && kept != nil {
		for _, r := range s.rulesOf(s.surveyedGroup(kept.ID)).others {
			if !slices.Contains(wanted, r.rule) {
				all = s.expose(all, r.rule, target, " (not muster's rule)")
			}
		}
	}
	return all
}

// borrowedGroups returns the groups on a role's ports that muster does not make.
func (s *survey) borrowedGroups(role *cluster.Role) (all []*groups.SecGroup) {
	for _, name := range role.SecurityGroups {
		if g, err := s.groups.lookUp(name, nil); err == nil {
			all = append(all, g)
		}
	}
	if len(all) == 0 && !enabled(s.cloud.CreateSecurityGroups) {
		for _, g := range s.defaultGroup() {
			all = append(all, s.surveyedGroup(g.id))
		}
	}
	return all
}

func (s *survey) expose(all []exposure, r rule, target, remark string) []exposure {
	if _, own := s.rulebook[r.group]; own || s.isOwnRange(r.from) {
		return all
	}
	traffic, source := r.traffic(), rangeText(r.from)
	if r.group != "" {
		source = "group " + r.group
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
	case anywhere(false):
		return fromAnywhere
	case anywhere(true):
		return fromAnywhere + " (IPv6)"
	}
	return r.String()
}

// isOwnRange reports whether a range is that of a network that muster makes. An existing one has others on it.
func (s *survey) isOwnRange(r netip.Prefix) bool {
	if kuryr := s.cloud.Kuryr; kuryr != nil && (r == kuryr.PodCIDR || r == kuryr.ServiceCIDR) {
		return true
	}
	return slices.ContainsFunc(s.spec.Networks, func(n cluster.Network) bool { return n.Create && n.CIDR == r })
}

// balancerExposures goes by the listeners' filters, as the members' groups see only the load balancer's own address.
func (s *survey) balancerExposures() (all []exposure) {
	for _, f := range s.fronts {
		traffic := strconv.Itoa(f.port) + "/tcp"
		sources, driver := s.filterOf(f)
		if driver == driverOVN { // it keeps the client's address, so the masters' group decides
			sources = nil
			for _, r := range s.rulebook[groupMaster] {
				if r.group == "" && r.covers(rule{ports: tcp(f.memberPort)[0], ipv6: r.ipv6, from: r.from}) {
					sources = append(sources, r.from.String())
				}
			}
		} else if len(sources) == 0 {
			all = append(all, exposure{traffic, onBalancer, fromAnywhere})
		}
		for _, source := range sources {
			if r, err := netip.ParsePrefix(source); err == nil && !s.isOwnRange(r) {
				all = append(all, exposure{traffic, onBalancer, rangeText(r)})
			}
		}
	}
	return all
}

// filterOf returns the ranges that a front's listener lets in, or none for all, and the driver of its load balancer.
func (s *survey) filterOf(f front) (sources []string, driver string) {
	if f.balancer.id == "" {
		return f.sources, s.surveyedDriver().name
	}
	for _, b := range s.balancers.rows {
		if b.ID == f.balancer.id {
			driver = b.Provider
		}
	}
	for _, l := range s.listeners.rows {
		if l.ProtocolPort == f.port && l.DefaultPoolID == f.pool.id {
			sources = append(sources, l.AllowedCIDRs...)
		}
	}
	return sources, driver
}
