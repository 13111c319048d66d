package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/text"
)

const (
	// kindRule is only for marks. In a plan, a rule is a field of its group.
	kindRule   = "security-group-rule"
	rulePrefix = "ingress "
	// egressRules is how many rules Neutron puts in a new group, unless the cloud has a template of its own.
	egressRules = 2
	// statefulExtension is in a cloud whose groups can be stateless.
	statefulExtension = "stateful-security-group"
)

// groupRefs points at groups of the cluster's own, unless it is to make none.
func (s *survey) groupRefs(names ...string) (refs []ref) {
	if enabled(s.cloud.CreateSecurityGroups) {
		for _, name := range names {
			refs = append(refs, ref{key: keyOf(kindGroup, name)})
		}
	}
	return refs
}

// defaultGroup points at the group that Neutron gives a port which names none, if the cloud has one.
func (s *survey) defaultGroup() []ref {
	for _, g := range s.groups.rows {
		if g.Name == "default" && cmp.Or(g.ProjectID, g.TenantID) == s.conn.Project {
			return []ref{{id: g.ID}}
		}
	}
	return nil
}

// surveyedGroup returns any group that the project could see, or nil.
func (s *survey) surveyedGroup(id string) *groups.SecGroup {
	if at := slices.IndexFunc(s.groups.rows, func(g groups.SecGroup) bool { return g.ID == id }); at >= 0 {
		return &s.groups.rows[at]
	}
	return nil
}

// groupName returns the short name of one of the cluster's groups, which may have been made since the survey, and the id of any other.
func (s *survey) groupName(id string) string {
	if g := s.surveyedGroup(id); g != nil {
		if key, ours := s.mark.read(g.Description); ours {
			return key.Name
		}
	}
	for name := range s.rulebook {
		if s.id(keyOf(kindGroup, name)) == id {
			return name
		}
	}
	return text.Line(id, 64)
}

func ruleFields(all []rule) []plan.Field {
	set := map[string]string{}
	for _, r := range all {
		set[r.String()] = "allowed"
	}
	return setFields(rulePrefix, set)
}

func (s *survey) wantedRules() map[string][]rule {
	switch {
	case s.cluster.Destroy || !enabled(s.cloud.CreateSecurityGroups):
		return nil
	case s.cluster.Rules.OpenByDefault:
		return firstRulebook(s.spec, s.cloud)
	}
	return newRulebook(s.spec, s.cloud)
}

func (s *survey) haveSecurityGroups() {
	s.rulebook = s.wantedRules()
	s.findUnmarkedRules()
	for g, o := range s.groups.owned() {
		found := s.rulesOf(g)
		o.Fields = append(ruleFields(found.effective(s.rulebook[o.Name])), field("name", g.Name))
		o.inUse = !found.blank
		o.cost = usage{quotaGroups: 1, quotaRules: len(found.own) + len(found.others) + egressRules}
		o.notes = s.lostWith(g, o.Key)
	}
}

func (s *survey) wantSecurityGroups() {
	s.checkStatefulness()
	for _, name := range slices.Sorted(maps.Keys(s.rulebook)) {
		key, title, wanted := keyOf(kindGroup, name), s.groupTitle(name), s.rulebook[name]
		w := s.want(key, append([]plan.Field{field("name", title)}, ruleFields(wanted)...)...)
		s.compareSet(w, rulePrefix)
		w.cost = usage{quotaGroups: 1, quotaRules: len(wanted) + egressRules}
		if kept := s.kept[key]; kept != nil { // the rules that go are still there when the new ones come
			w.cost[quotaRules] = kept.cost[quotaRules] + len(s.rulesOf(s.surveyedGroup(kept.ID)).missing(wanted))
		}
		var peers []string
		for _, r := range wanted {
			// Of two groups that let each other in, the second waits for the first, and then completes it.
			mutual := s.letsIn(r.group, name)
			if r.group != "" && (!mutual || r.group < name) {
				w.Needs = append(w.Needs, keyOf(kindGroup, r.group))
			}
			if mutual && r.group < name && !slices.Contains(peers, r.group) {
				peers = append(peers, r.group)
			}
		}
		w.update = func(ctx context.Context, id string) error { return s.mendGroup(ctx, id, name) }
		w.create = func(ctx context.Context) (string, error) {
			options := groups.CreateOpts{Name: title, Description: s.mark.of(key)}
			if s.extensions[statefulExtension] {
				options.Stateful = new(s.stateful())
			}
			id, err := s.groups.createID(ctx, key, func() (*groups.SecGroup, error) {
				return groups.Create(ctx, s.neutron, options).Extract()
			})
			if err != nil {
				return "", err
			}
			s.setID(key, id) // its rules may refer to it
			err = s.mendGroup(ctx, id, name)
			for _, peer := range peers {
				if err == nil {
					err = s.mendGroup(ctx, s.id(keyOf(kindGroup, peer)), peer)
				}
			}
			return id, err
		}
	}
}

func (s *survey) groupTitle(name string) string { return s.cloud.Prefix + "-" + name + "-secgrp" }

func (s *survey) letsIn(name, source string) bool {
	return slices.ContainsFunc(s.rulebook[name], func(r rule) bool { return r.group == source })
}

// stateful says what the cluster's groups are to be. Neutron cannot change one that is in use, nor put both sorts on a port.
func (s *survey) stateful() bool {
	common := s.kept[keyOf(kindGroup, groupCommon)]
	return common == nil || s.surveyedGroup(common.ID).Stateful
}

func (s *survey) checkStatefulness() {
	if !s.extensions[statefulExtension] || len(s.rulebook) == 0 {
		return
	}
	sort := map[bool]string{true: "stateful", false: "stateless"}
	for _, role := range s.spec.Roles {
		for _, name := range role.SecurityGroups {
			if g, err := s.groups.lookUp(name, nil); err == nil && role.Count > 0 && g.Stateful != s.stateful() {
				err = fmt.Errorf("cannot give role %s the %s security group %q, as muster's are %s and a port cannot have both: "+
					"name another group, or set createSecurityGroups to false", role.Name, sort[g.Stateful], name, sort[s.stateful()])
				s.refusals = append(s.refusals, s.atKey(&role, "securityGroups", err))
			}
		}
	}
}

func (s *survey) mendGroup(ctx context.Context, id, name string) error {
	return s.conn.Insist(ctx, func() error {
		current, err := s.groups.get(ctx, id)
		if err != nil || current == nil {
			return cmp.Or(err, errVanished)
		}
		if title := s.groupTitle(name); current.Name != title {
			if err := groups.Update(ctx, s.neutron, id, groups.UpdateOpts{Name: title}).Err; err != nil {
				return err
			}
		}
		return s.mendRules(ctx, current, name)
	})
}
