package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/firewall"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

const (
	kindGroup = "security-group"
	// kindRule is only for marks. In a plan, a rule is a field of its group.
	kindRule   = "security-group-rule"
	rulePrefix = "ingress "
	// egressRules is how many rules Neutron puts in a new group, unless the cloud has a template of its own.
	egressRules = 2
	// statefulExtension is in a cloud whose groups can be stateless.
	statefulExtension = "stateful-security-group"
)

var (
	quotaGroups = neutronQuota("security groups", "security_group")
	quotaRules  = neutronQuota("security group rules", "security_group_rule")
)

// groupKind makes the security groups and their rules.
type groupKind struct {
	*scope
	table *table[groups.SecGroup]
	// rulebook has the wanted rules by group, and unmarked the ids of those that the first release made.
	rulebook map[string][]firewall.Rule
	unmarked []string
}

func newGroups(s *scope) *groupKind {
	s.neutron.require("security-group", "set createSecurityGroups to false", enabled(s.cloud.CreateSecurityGroups))
	k := &groupKind{scope: s}
	k.table = declare(&table[groups.SecGroup]{service: s.neutron, path: "security-groups", extension: "security-group", kinds: []string{kindGroup},
		identify: func(g *groups.SecGroup) identity { return identity{g.ID, g.Name, g.Description} }})
	switch {
	case s.request.Destroy || !enabled(s.cloud.CreateSecurityGroups):
	case s.request.Rules.OpenByDefault:
		k.rulebook = s.design.firstRulebook(s.spec)
	default:
		k.rulebook = s.design.emptyBook(s.spec).Complete(s.design.Rules)
	}
	return k
}

// groupsOf names a role's security groups.
func (d Design) groupsOf(spec *cluster.Spec, role *cluster.Role) []string {
	return firewall.GroupsOf(spec, role, d.Roles[role.Name].Groups)
}

// emptyBook has the groups that some node or pod is in.
func (d Design) emptyBook(spec *cluster.Spec) *firewall.Book {
	var names []string
	for i := range spec.Roles {
		if role := &spec.Roles[i]; role.Count > 0 {
			names = append(names, d.groupsOf(spec, role)...)
		}
	}
	if d.Pods.Group != "" {
		names = append(names, d.Pods.Group)
	}
	return firewall.NewBook(spec, names, d.Pods.Ranges)
}

func (d Design) firstRulebook(spec *cluster.Spec) map[string][]firewall.Rule {
	book := d.emptyBook(spec)
	d.FirstRules(book)
	return book.Rules
}

func (k *groupKind) list(ctx context.Context) error { return k.table.load(ctx) }

func (k *groupKind) describe() {
	k.findUnmarkedRules()
	for g, o := range k.table.owned(kindGroup) {
		found := k.rulesOf(g)
		o.Fields = append(ruleFields(found.effective(k.rulebook[o.Name])), field("name", g.Name))
		o.inUse = !found.blank
		o.cost = usage{quotaGroups: 1, quotaRules: len(found.own) + len(found.others) + egressRules}
	}
}

func ruleFields(all []firewall.Rule) []plan.Field {
	set := map[string]string{}
	for _, r := range all {
		set[r.String()] = "allowed"
	}
	return setFields(rulePrefix, set)
}

func (k *groupKind) want() error {
	order := firewall.Order(k.rulebook)
	for _, name := range slices.Sorted(maps.Keys(k.rulebook)) {
		key, title, wanted := keyOf(kindGroup, name), k.groupTitle(name), k.rulebook[name]
		w := k.wanted.add(key, append([]plan.Field{field("name", title)}, ruleFields(wanted)...)...)
		k.found.compareSet(w, rulePrefix)
		w.cost = usage{quotaGroups: 1, quotaRules: len(wanted) + egressRules}
		if kept := k.found.kept[key]; kept != nil { // the rules that go are still there when the new ones come
			w.cost[quotaRules] = kept.cost[quotaRules] + len(k.rulesOf(k.table.row(kept.ID)).missing(wanted))
		}
		for _, earlier := range order[name].After {
			w.Needs = append(w.Needs, keyOf(kindGroup, earlier))
		}
		w.update = func(ctx context.Context, id string) error { return k.mendGroup(ctx, id, name) }
		w.create = func(ctx context.Context) (string, error) {
			options := groups.CreateOpts{Name: title, Description: k.mark.of(key)}
			if k.neutron.extensions[statefulExtension] {
				options.Stateful = new(k.stateful())
			}
			id, err := k.table.createID(ctx, key, func() (*groups.SecGroup, error) {
				return groups.Create(ctx, k.neutron.client, options).Extract()
			})
			if err != nil {
				return "", err
			}
			k.found.setID(key, id) // its rules may refer to it
			err = k.mendGroup(ctx, id, name)
			for _, peer := range order[name].Completes {
				if err == nil {
					err = k.mendGroup(ctx, k.found.id(keyOf(kindGroup, peer)), peer)
				}
			}
			return id, err
		}
	}
	return nil
}

func (k *groupKind) groupTitle(name string) string { return k.cloud.Prefix + "-" + name + "-secgrp" }

// stateful says what the cluster's groups are to be. Neutron cannot change one that is in use, nor put both sorts on a port.
func (k *groupKind) stateful() bool {
	common := k.found.kept[keyOf(kindGroup, firewall.Common)]
	return common == nil || k.table.row(common.ID).Stateful
}

func (k *groupKind) check(context.Context, []plan.Change, usage) (refusals error) {
	if !k.neutron.extensions[statefulExtension] || len(k.rulebook) == 0 {
		return nil
	}
	sort := map[bool]string{true: "stateful", false: "stateless"}
	for _, role := range k.spec.Roles {
		for _, name := range role.SecurityGroups {
			if g, err := k.table.lookUp(name, nil); err == nil && role.Count > 0 && g.Stateful != k.stateful() {
				err = fmt.Errorf("cannot give role %s the %s security group %q, as muster's are %s and a port cannot have both: "+
					"name another group, or set createSecurityGroups to false", role.Name, sort[g.Stateful], name, sort[k.stateful()])
				refusals = errors.Join(refusals, atKey(k.spec, &role, "securityGroups", err))
			}
		}
	}
	return refusals
}

func (k *groupKind) mendGroup(ctx context.Context, id, name string) error {
	return k.conn.RetryOnConflict(ctx, func() error {
		current, err := k.table.current(ctx, id)
		if err != nil {
			return err
		}
		if title := k.groupTitle(name); current.Name != title {
			if err := groups.Update(ctx, k.neutron.client, id, groups.UpdateOpts{Name: title}).Err; err != nil {
				return err
			}
		}
		return k.mendRules(ctx, current, name)
	})
}

// refs points at groups of the cluster's own, unless it is to make none.
func (k *groupKind) refs(names ...string) (refs []ref) {
	if enabled(k.cloud.CreateSecurityGroups) {
		for _, name := range names {
			refs = append(refs, ref{key: keyOf(kindGroup, name)})
		}
	}
	return refs
}

// of points at the groups of a role's ports: the cluster's own, then those that the role names.
func (k *groupKind) of(role *cluster.Role) ([]ref, error) {
	refs := k.refs(k.design.groupsOf(k.spec, role)...)
	for _, name := range role.SecurityGroups {
		group, err := k.table.lookUp(name, nil)
		if err != nil {
			return nil, atKey(k.spec, role, "securityGroups", err)
		}
		refs = append(refs, ref{id: group.ID})
	}
	return refs, nil
}

// defaultGroup points at the group that Neutron gives a port which names none, if the cloud has one.
func (k *groupKind) defaultGroup() []ref {
	for _, g := range k.table.rows {
		if g.Name == "default" && cmp.Or(g.ProjectID, g.TenantID) == k.conn.Project {
			return []ref{{id: g.ID}}
		}
	}
	return nil
}

// ids returns the ids of the groups that have these names or ids.
func (k *groupKind) ids(names []string) (ids []string) {
	for _, g := range k.table.rows {
		if slices.Contains(names, g.Name) || slices.Contains(names, g.ID) {
			ids = append(ids, g.ID)
		}
	}
	return ids
}

func (k *groupKind) names(ids []string) (names []string) {
	for _, id := range ids {
		name := id
		if g := k.table.row(id); g != nil && g.Name != "" {
			name = g.Name
		}
		names = append(names, name)
	}
	return names
}

// groupName returns the short name of one of the cluster's groups, which may have been made since the survey, and the id of any other.
func (k *groupKind) groupName(id string) string {
	if g := k.table.row(id); g != nil {
		if key, ours := k.mark.read(g.Description); ours {
			return key.Name
		}
	}
	for name := range k.rulebook {
		if k.found.id(keyOf(kindGroup, name)) == id {
			return name
		}
	}
	return text.Line(id, 64)
}

// storedRule is an ingress rule in the cloud.
type storedRule struct {
	firewall.Rule
	id, description string
	// remote is the id of the group that it lets in, if any.
	remote string
}

func (k *groupKind) ingressOf(g *groups.SecGroup) (found []storedRule) {
	for _, r := range g.Rules {
		if r.Direction != string(rules.DirIngress) {
			continue
		}
		parsed := firewall.Rule{IPv6: r.EtherType == string(rules.EtherType6)}
		parsed.Ports = setting.Port{From: r.PortRangeMin, To: r.PortRangeMax, Protocol: text.Line(r.Protocol, 32)}
		if source := cmp.Or(r.RemoteGroupID, r.RemoteAddressGroupID); source != "" {
			parsed.Group = k.groupName(source)
		} else if from, err := netip.ParsePrefix(r.RemoteIPPrefix); err == nil {
			parsed.From = from.Masked()
		} else {
			parsed.From = firewall.Anywhere(parsed.IPv6)
		}
		found = append(found, storedRule{Rule: parsed.Canonical(), id: r.ID, description: r.Description, remote: r.RemoteGroupID})
	}
	slices.SortFunc(found, func(a, b storedRule) int { return cmp.Compare(a.String(), b.String()) })
	return found
}

// findUnmarkedRules picks out the first release's rules. From the next approved plan on they go by id,
// so a rule that someone puts back by hand, after muster has removed it, is theirs.
func (k *groupKind) findUnmarkedRules() {
	history := k.request.Rules
	var first map[string][]firewall.Rule
	if spec := history.FirstSpec; spec != nil && spec.Provider.OpenStack != nil {
		first = k.profile(spec).firstRulebook(spec)
	}
	for i := range k.table.rows {
		group := &k.table.rows[i]
		key, ours := k.mark.read(group.Description)
		if !ours {
			continue
		}
		for _, r := range k.ingressOf(group) {
			if slices.Contains(history.Unmarked, r.id) || (r.description == "" && slices.Contains(first[key.Name], r.Rule)) {
				k.unmarked = append(k.unmarked, r.id)
			}
		}
	}
	slices.Sort(k.unmarked)
}

// groupRules sorts the ingress rules of one of the cluster's groups by who made them.
type groupRules struct {
	own, others []storedRule
	// blank means that muster has made the group and has yet to fill it. Its rules are then the cloud's template, and count as own.
	blank bool
}

func (k *groupKind) rulesOf(g *groups.SecGroup) groupRules {
	var sorted groupRules
	for _, r := range k.ingressOf(g) {
		if k.mark.owns(r.description) || slices.Contains(k.unmarked, r.id) {
			sorted.own = append(sorted.own, r)
		} else {
			sorted.others = append(sorted.others, r)
		}
	}
	if len(sorted.own) == 0 && !slices.ContainsFunc(tableOf[port](k.found).rows, func(p port) bool { return slices.Contains(p.SecurityGroups, g.ID) }) {
		return groupRules{own: sorted.others, blank: true}
	}
	return sorted
}

// effective returns muster's rules, and the wanted ones that someone else made first: Neutron takes no rule twice.
func (g groupRules) effective(wanted []firewall.Rule) (all []firewall.Rule) {
	for _, r := range g.own {
		if !g.blank || !slices.Contains(wanted, r.Rule) { // a template's rule is made again, with the mark
			all = append(all, r.Rule)
		}
	}
	for _, r := range g.others {
		if slices.Contains(wanted, r.Rule) {
			all = append(all, r.Rule)
		}
	}
	return all
}

func (g groupRules) missing(wanted []firewall.Rule) []firewall.Rule {
	present := g.effective(wanted)
	return slices.DeleteFunc(slices.Clone(wanted), func(r firewall.Rule) bool { return slices.Contains(present, r) })
}

func (k *groupKind) noteLosses(losses []*loss) {
	for _, l := range losses {
		if g := k.table.own[l.ID]; g != nil {
			*l.notes = append(*l.notes, k.lostWith(g, l.Key)...)
		}
	}
}

// lostWith names the ingress rules of others that Neutron deletes with a group: those in it, and those that let it in.
func (k *groupKind) lostWith(going *groups.SecGroup, key plan.Key) (notes []string) {
	for i := range k.table.rows {
		g := &k.table.rows[i]
		refers := func(r rules.SecGroupRule) bool { return r.RemoteGroupID == going.ID }
		if g.ID != going.ID && !slices.ContainsFunc(g.Rules, refers) {
			continue
		}
		others := k.ingressOf(g)
		if k.mark.owns(g.Description) {
			others = k.rulesOf(g).others
		}
		var lost []string
		for _, r := range others {
			if g.ID == going.ID || r.remote == going.ID {
				lost = append(lost, r.String())
			}
		}
		if len(lost) > 0 {
			notes = append(notes, fmt.Sprintf("Deleting %s also deletes what someone else put in the group %q: %s.",
				key, text.Line(g.Name, 255), strings.Join(lost, ", ")))
		}
	}
	return notes
}

// mendRules adds rules before it removes any, so that traffic which both allow never stops. It removes only muster's.
func (k *groupKind) mendRules(ctx context.Context, g *groups.SecGroup, name string) error {
	found, wanted := k.rulesOf(g), k.rulebook[name]
	var missing []rules.CreateOpts
	for _, r := range found.missing(wanted) {
		// A rule with no source would let in everyone. The task that makes the source adds it.
		if r.Group == "" || k.found.id(keyOf(kindGroup, r.Group)) != "" {
			missing = append(missing, k.ruleOptions(g.ID, name, r))
		}
	}
	going := slices.DeleteFunc(slices.Clone(found.own), func(r storedRule) bool { return slices.Contains(wanted, r.Rule) })
	if found.blank {
		// The template goes first, as the first marked rule makes any that is left someone else's.
		if err := k.deleteRules(ctx, found.own); err != nil {
			return err
		}
		going, missing = nil, append(missing, k.egressFor(g, name)...)
	}
	if len(missing) > 0 {
		if err := rules.CreateBulk(ctx, k.neutron.client, missing).Err; err != nil {
			return err
		}
	}
	return k.deleteRules(ctx, going)
}

func (k *groupKind) deleteRules(ctx context.Context, going []storedRule) error {
	for _, r := range going {
		if err := session.IgnoreGone(rules.Delete(ctx, k.neutron.client, r.id).Err); err != nil {
			return err
		}
	}
	return nil
}

// egressFor gives nodes and pods a way out where the cloud's template has none, as they could not even reach the coordinator.
func (k *groupKind) egressFor(g *groups.SecGroup, name string) (all []rules.CreateOpts) {
	isEgress := func(r rules.SecGroupRule) bool { return r.Direction == string(rules.DirEgress) }
	if (name != firewall.Common && name != k.design.Pods.Group) || slices.ContainsFunc(g.Rules, isEgress) {
		return nil
	}
	for _, ipv6 := range []bool{false, true} {
		options := k.ruleOptions(g.ID, name, firewall.Rule{IPv6: ipv6, From: firewall.Anywhere(ipv6)})
		options.Direction = rules.DirEgress
		all = append(all, options)
	}
	return all
}

func (k *groupKind) ruleOptions(groupID, name string, r firewall.Rule) rules.CreateOpts {
	options := rules.CreateOpts{
		SecGroupID: groupID, Description: k.mark.of(keyOf(kindRule, name)), Direction: rules.DirIngress, EtherType: rules.EtherType4,
		Protocol: rules.RuleProtocol(r.NeutronProtocol()), PortRangeMin: r.Ports.From, PortRangeMax: r.Ports.To,
	}
	if r.IPv6 {
		options.EtherType = rules.EtherType6
	}
	if r.Group != "" {
		options.RemoteGroupID = k.found.id(keyOf(kindGroup, r.Group))
	} else {
		options.RemoteIPPrefix = r.From.String()
	}
	return options
}
