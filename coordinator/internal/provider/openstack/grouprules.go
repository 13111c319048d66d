package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// storedRule is an ingress rule in the cloud.
type storedRule struct {
	rule
	id, description string
	// remote is the id of the group that it lets in, if any.
	remote string
}

func (s *survey) ingressOf(g *groups.SecGroup) (found []storedRule) {
	for _, r := range g.Rules {
		if r.Direction != string(rules.DirIngress) {
			continue
		}
		parsed := rule{ipv6: r.EtherType == string(rules.EtherType6)}
		parsed.ports = setting.Port{From: r.PortRangeMin, To: r.PortRangeMax, Protocol: text.Line(r.Protocol, 32)}
		if source := cmp.Or(r.RemoteGroupID, r.RemoteAddressGroupID); source != "" {
			parsed.group = s.groupName(source)
		} else if from, err := netip.ParsePrefix(r.RemoteIPPrefix); err == nil {
			parsed.from = from.Masked()
		} else {
			parsed.from = anywhere(parsed.ipv6)
		}
		found = append(found, storedRule{rule: parsed.canonical(), id: r.ID, description: r.Description, remote: r.RemoteGroupID})
	}
	slices.SortFunc(found, func(a, b storedRule) int { return cmp.Compare(a.String(), b.String()) })
	return found
}

// groupRules sorts the ingress rules of one of the cluster's groups by who made them.
type groupRules struct {
	own, others []storedRule
	// blank means that muster has made the group and has yet to fill it. Its rules are then the cloud's template, and count as own.
	blank bool
}

func (s *survey) rulesOf(g *groups.SecGroup) groupRules {
	var sorted groupRules
	for _, r := range s.ingressOf(g) {
		if _, marked := s.mark.read(r.description); marked || slices.Contains(s.unmarked, r.id) {
			sorted.own = append(sorted.own, r)
		} else {
			sorted.others = append(sorted.others, r)
		}
	}
	if len(sorted.own) == 0 && !slices.ContainsFunc(s.ports.rows, func(p port) bool { return slices.Contains(p.SecurityGroups, g.ID) }) {
		return groupRules{own: sorted.others, blank: true}
	}
	return sorted
}

// effective returns muster's rules, and the wanted ones that someone else made first: Neutron takes no rule twice.
func (g groupRules) effective(wanted []rule) (all []rule) {
	for _, r := range g.own {
		if !g.blank || !slices.Contains(wanted, r.rule) { // a template's rule is made again, with the mark
			all = append(all, r.rule)
		}
	}
	for _, r := range g.others {
		if slices.Contains(wanted, r.rule) {
			all = append(all, r.rule)
		}
	}
	return all
}

func (g groupRules) missing(wanted []rule) []rule {
	present := g.effective(wanted)
	return slices.DeleteFunc(slices.Clone(wanted), func(r rule) bool { return slices.Contains(present, r) })
}

// lostWith names the ingress rules of others that Neutron deletes with a group: those in it, and those that let it in.
func (s *survey) lostWith(going *groups.SecGroup, key plan.Key) (notes []string) {
	for i := range s.groups.rows {
		g := &s.groups.rows[i]
		refers := func(r rules.SecGroupRule) bool { return r.RemoteGroupID == going.ID }
		if g.ID != going.ID && !slices.ContainsFunc(g.Rules, refers) {
			continue
		}
		others := s.ingressOf(g)
		if _, ours := s.mark.read(g.Description); ours {
			others = s.rulesOf(g).others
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
func (s *survey) mendRules(ctx context.Context, g *groups.SecGroup, name string) error {
	found, wanted := s.rulesOf(g), s.rulebook[name]
	var missing []rules.CreateOpts
	for _, r := range found.missing(wanted) {
		// A rule with no source would let in everyone. The task that makes the source adds it.
		if r.group == "" || s.id(keyOf(kindGroup, r.group)) != "" {
			missing = append(missing, s.ruleOptions(g.ID, name, r))
		}
	}
	going := slices.DeleteFunc(slices.Clone(found.own), func(r storedRule) bool { return slices.Contains(wanted, r.rule) })
	if found.blank {
		// The template goes first, as the first marked rule makes any that is left someone else's.
		if err := s.deleteRules(ctx, found.own); err != nil {
			return err
		}
		going, missing = nil, append(missing, s.egressFor(g, name)...)
	}
	if len(missing) > 0 {
		if err := rules.CreateBulk(ctx, s.neutron, missing).Err; err != nil {
			return err
		}
	}
	return s.deleteRules(ctx, going)
}

func (s *survey) deleteRules(ctx context.Context, going []storedRule) error {
	for _, r := range going {
		if err := session.IgnoreGone(rules.Delete(ctx, s.neutron, r.id).Err); err != nil {
			return err
		}
	}
	return nil
}

// egressFor gives nodes and pods a way out where the cloud's template has none, as they could not even reach the coordinator.
func (s *survey) egressFor(g *groups.SecGroup, name string) (all []rules.CreateOpts) {
	isEgress := func(r rules.SecGroupRule) bool { return r.Direction == string(rules.DirEgress) }
	if (name != groupCommon && name != groupPods) || slices.ContainsFunc(g.Rules, isEgress) {
		return nil
	}
	for _, ipv6 := range []bool{false, true} {
		options := s.ruleOptions(g.ID, name, rule{ipv6: ipv6, from: anywhere(ipv6)})
		options.Direction = rules.DirEgress
		all = append(all, options)
	}
	return all
}

func (s *survey) ruleOptions(groupID, name string, r rule) rules.CreateOpts {
	options := rules.CreateOpts{
		SecGroupID: groupID, Description: s.mark.of(keyOf(kindRule, name)), Direction: rules.DirIngress, EtherType: rules.EtherType4,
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
