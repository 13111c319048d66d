package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/firewall"
	"github.com/muster/muster/internal/cluster"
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
	for _, name := range slices.Sorted(maps.Keys(k.rulebook)) {
		key, title, wanted := keyOf(kindGroup, name), k.groupTitle(name), k.rulebook[name]
		w := k.wanted.add(key, append([]plan.Field{field("name", title)}, ruleFields(wanted)...)...)
		k.found.compareSet(w, rulePrefix)
		w.cost = usage{quotaGroups: 1, quotaRules: len(wanted) + egressRules}
		if kept := k.found.kept[key]; kept != nil { // the rules that go are still there when the new ones come
			w.cost[quotaRules] = kept.cost[quotaRules] + len(k.rulesOf(k.table.row(kept.ID)).missing(wanted))
		}
		var peers []string
		for _, r := range wanted {
			// Of two groups that let each other in, the second waits for the first, and then completes it.
			mutual := k.letsIn(r.Group, name)
			if r.Group != "" && (!mutual || r.Group < name) {
				w.Needs = append(w.Needs, keyOf(kindGroup, r.Group))
			}
			if mutual && r.Group < name && !slices.Contains(peers, r.Group) {
				peers = append(peers, r.Group)
			}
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
			for _, peer := range peers {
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

func (k *groupKind) letsIn(name, source string) bool {
	return slices.ContainsFunc(k.rulebook[name], func(r firewall.Rule) bool { return r.Group == source })
}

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
