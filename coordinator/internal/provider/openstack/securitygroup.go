package openstack

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/pkg/cluster"
)

const (
	rulePrefix = "ingress "
	// egressRules is how many rules Neutron puts in a new group. muster leaves egress alone.
	egressRules = 2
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

// ingressOf returns a group's ingress rules by id. nameOf gives the name of one of the cluster's groups.
func ingressOf(g *groups.SecGroup, nameOf func(id string) string) map[string]rule {
	found := map[string]rule{}
	for _, r := range g.Rules {
		if r.Direction != string(rules.DirIngress) {
			continue
		}
		parsed := rule{ports: cluster.Port{From: r.PortRangeMin, To: r.PortRangeMax, Protocol: r.Protocol}, ipv6: r.EtherType == string(rules.EtherType6)}
		if source := cmp.Or(r.RemoteGroupID, r.RemoteAddressGroupID); source != "" {
			parsed.group = cmp.Or(nameOf(source), source)
		} else if from, err := netip.ParsePrefix(r.RemoteIPPrefix); err == nil {
			parsed.from = from.Masked()
		} else {
			parsed.from = anywhere(parsed.ipv6)
		}
		found[r.ID] = parsed
	}
	return found
}

func ruleFields(all []rule) []plan.Field {
	set := map[string]string{}
	for _, r := range all {
		set[r.String()] = "allowed"
	}
	return setFields(rulePrefix, set)
}

func (s *survey) haveSecurityGroups() {
	owned := maps.Collect(s.groups.owned())
	nameOf := func(id string) string {
		if o := s.objects[id]; o != nil {
			return o.Name
		}
		return ""
	}
	for g, o := range owned {
		ingress := slices.Collect(maps.Values(ingressOf(g, nameOf)))
		o.Fields = append(ruleFields(ingress), field("name", g.Name))
		o.inUse, o.cost = len(ingress) > 0, usage{quotaGroups: 1, quotaRules: len(ingress) + egressRules}
	}
}

func (s *survey) wantSecurityGroups() {
	if !enabled(s.cloud.CreateSecurityGroups) {
		return
	}
	book := newRulebook(s.spec, s.cloud)
	names := slices.Sorted(maps.Keys(book))
	nameOf := func(id string) string {
		if at := slices.IndexFunc(names, func(name string) bool { return s.id(keyOf(kindGroup, name)) == id }); at >= 0 {
			return names[at]
		}
		return ""
	}
	for _, name := range names {
		key, title, wanted := keyOf(kindGroup, name), s.cloud.Prefix+"-"+name+"-secgrp", book[name]
		w := s.want(key, append([]plan.Field{field("name", title)}, ruleFields(wanted)...)...)
		s.compareSet(w, rulePrefix)
		w.cost = usage{quotaGroups: 1, quotaRules: len(wanted) + egressRules}
		for _, r := range wanted {
			if r.group != "" && r.group != name {
				w.Needs = append(w.Needs, keyOf(kindGroup, r.group))
			}
		}
		w.update = func(ctx context.Context, id string) error {
			return s.conn.Insist(ctx, func() error { return s.mendGroup(ctx, id, title, wanted, nameOf) })
		}
		w.create = func(ctx context.Context) (string, error) {
			options := groups.CreateOpts{Name: title, Description: s.mark.of(key)}
			id, err := s.groups.createID(ctx, key, func() (*groups.SecGroup, error) { return groups.Create(ctx, s.neutron, options).Extract() })
			if err != nil {
				return "", err
			}
			s.setID(key, id) // its rules may refer to it
			return id, w.update(ctx, id)
		}
	}
}

// mendGroup adds rules before it removes any, so that traffic which both allow never stops.
func (s *survey) mendGroup(ctx context.Context, id, title string, wanted []rule, nameOf func(string) string) error {
	current, err := s.groups.get(ctx, id)
	if err != nil || current == nil {
		return cmp.Or(err, errVanished)
	}
	if current.Name != title {
		if err := groups.Update(ctx, s.neutron, id, groups.UpdateOpts{Name: title}).Err; err != nil {
			return err
		}
	}
	ingress := ingressOf(current, nameOf)
	present := slices.Collect(maps.Values(ingress))
	var missing []rules.CreateOpts
	for _, r := range wanted {
		if !slices.Contains(present, r) {
			missing = append(missing, s.ruleOptions(id, r))
		}
	}
	if len(missing) > 0 {
		if err := rules.CreateBulk(ctx, s.neutron, missing).Err; err != nil {
			return err
		}
	}
	for ruleID, r := range ingress {
		if !slices.Contains(wanted, r) {
			if err := session.IgnoreGone(rules.Delete(ctx, s.neutron, ruleID).Err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) ruleOptions(groupID string, r rule) rules.CreateOpts {
	options := rules.CreateOpts{
		SecGroupID: groupID, Direction: rules.DirIngress, EtherType: rules.EtherType4,
		Protocol: rules.RuleProtocol(r.ports.Protocol), PortRangeMin: r.ports.From, PortRangeMax: r.ports.To,
	}
	if r.ipv6 {
		options.EtherType = rules.EtherType6
	}
	if r.group != "" {
		options.RemoteGroupID = s.id(keyOf(kindGroup, r.group))
	} else {
		options.RemoteIPPrefix = r.from.String()
	}
	return options
}
