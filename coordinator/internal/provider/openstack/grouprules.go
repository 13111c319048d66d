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
	"github.com/muster/muster/coordinator/internal/provider/openstack/firewall"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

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

// lostWith names the ingress rules of others that Neutron deletes with a Group: those in it, and those that let it in.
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
		Protocol: rules.RuleProtocol(r.Ports.Protocol), PortRangeMin: r.Ports.From, PortRangeMax: r.Ports.To,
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
