package openstack

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/attributestags"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

// A group that muster made has the cluster's mark. An existing one that muster put on a port is recorded in the port's tags.
const (
	groupTag = ownPrefix + "group:"
	// recordedTag says that the port's record is whole. Without it, the groups that the spec has dropped count as muster's.
	recordedTag = ownPrefix + "groups-recorded"
)

// portGroups are the security groups that muster manages on one port.
type portGroups struct {
	wanted []ref
	// dropped has the ids of the existing groups that earlier specs named.
	dropped []string
}

// tags returns the record that the port is to have.
func (g portGroups) tags() (tags []string) {
	for _, r := range g.wanted {
		if r.id != "" {
			tags = append(tags, groupTag+r.id)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func groupTags(p *port) []string {
	tags := slices.DeleteFunc(slices.Clone(p.Tags), func(tag string) bool { return !strings.HasPrefix(tag, groupTag) })
	slices.Sort(tags)
	return tags
}

// splitGroups sorts a port's groups into those that muster set or is to set, and those that others added.
func (k *portKind) splitGroups(p *port, g portGroups) (ours, others []string) {
	wanted, recorded := k.found.resolveAll(g.wanted), slices.Contains(p.Tags, recordedTag)
	for _, id := range p.SecurityGroups {
		set := k.found.object(id) != nil || slices.Contains(p.Tags, groupTag+id) || (!recorded && slices.Contains(g.dropped, id))
		if set || slices.Contains(wanted, id) {
			ours = append(ours, id)
		} else {
			others = append(others, id)
		}
	}
	return ours, others
}

// compareGroups leaves the groups of others out of the comparison.
func (k *portKind) compareGroups(key plan.Key, g portGroups) {
	kept := k.found.kept[key]
	if kept == nil {
		return
	}
	p := k.table.own[kept.ID]
	ours, others := k.splitGroups(p, g)
	kept.Fields = append(kept.Fields, field("securityGroups", plan.JoinIDs(ours...)))
	k.addedGroups[p.ID] = others
	if slices.Contains(p.Tags, recordedTag) && !slices.Equal(groupTags(p), g.tags()) {
		kept.Unfinished = staleRecord
	}
}

// tagPort adds the missing tags. It does without a record where the cloud forbids tags.
func (k *portKind) tagPort(ctx context.Context, p *port, tags ...string) error {
	for _, tag := range tags {
		if slices.Contains(p.Tags, tag) {
			continue
		}
		err := k.conn.Write(ctx, func() error { return attributestags.Add(ctx, k.neutron.client, "ports", p.ID, tag).Err })
		if session.Is(err, http.StatusForbidden, http.StatusNotFound) && !slices.Contains(p.Tags, recordedTag) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recordGroups makes the record match, once the port has its groups. Most ports have only marked groups, and need none.
func (k *portKind) recordGroups(ctx context.Context, p *port, g portGroups) error {
	wanted := g.tags()
	for _, tag := range groupTags(p) {
		if slices.Contains(wanted, tag) {
			continue
		}
		err := k.conn.Write(ctx, func() error {
			return session.IgnoreGone(attributestags.Delete(ctx, k.neutron.client, "ports", p.ID, tag).Err)
		})
		if err != nil {
			return err
		}
	}
	if len(wanted)+len(g.dropped) == 0 {
		return nil
	}
	return k.tagPort(ctx, p, append(wanted, recordedTag)...)
}

// noteLosses names what others have added to the cluster's ports, and the ports of others that use its resources.
func (k *portKind) noteLosses(losses []*loss) {
	// On a port that no spec describes and that has no record, all that any role names or has dropped counts as muster's.
	var named []string
	for _, role := range k.spec.Roles {
		named = slices.Concat(named, k.request.Dropped[role.Name].SecurityGroups, role.SecurityGroups)
	}
	if !enabled(k.cloud.CreateSecurityGroups) {
		named = append(named, "default")
	}
	leaving, users := portGroups{dropped: k.groups.ids(named)}, k.foreignPorts()
	for _, l := range losses {
		if p := k.table.own[l.ID]; p != nil {
			others := k.addedGroups[p.ID]
			if k.wanted.byKey[l.Key] == nil {
				_, others = k.splitGroups(p, leaving)
			}
			l.releases("security groups", k.groups.names(others))
			k.noteAdditions(l, p)
		}
		if l.Kind == plan.Server {
			l.tell("The deletion of %s unplugs ports that muster did not make, and Nova deletes those that it made itself: %s.", users[l.ID])
		} else {
			l.tell("Ports that muster did not make use %s, which cannot be deleted until they let go: %s.", users[l.ID])
		}
	}
}

// foreignPorts names the ports of others, by the id of each server, router, subnet and security group that they use.
func (k *portKind) foreignPorts() map[string][]string {
	ownVIPs := map[string]bool{}
	for _, b := range tableOf[loadbalancers.LoadBalancer](k.found).rows {
		ownVIPs[b.VipPortID] = k.found.objects[b.ID] != nil
	}
	users := map[string][]string{}
	for _, p := range k.table.rows {
		// Neutron removes its own ports, such as those for DHCP, by itself.
		neutrons := strings.HasPrefix(p.DeviceOwner, "network:") && !strings.Contains(p.DeviceOwner, "interface")
		if k.found.objects[p.ID] != nil || ownVIPs[p.ID] || neutrons {
			continue
		}
		used := append([]string{p.DeviceID}, p.SecurityGroups...)
		for _, ip := range p.FixedIPs {
			used = append(used, ip.SubnetID)
		}
		for _, id := range used {
			users[id] = append(users[id], strings.TrimSpace(p.Name+" ("+p.ID+")"))
		}
	}
	return users
}

func (k *portKind) noteAdditions(l *loss, p *port) {
	var pairs, addresses, tags []string
	for _, pair := range p.AddressPairs {
		pairs = append(pairs, pair.IPAddress)
	}
	own := p.fixedIP(k.spec)
	for _, ip := range p.FixedIPs {
		if ip != own && ip.SubnetID == own.SubnetID { // Neutron itself adds one of the other family
			addresses = append(addresses, ip.IPAddress)
		}
	}
	for _, tag := range p.Tags {
		if !strings.HasPrefix(tag, ownPrefix) {
			tags = append(tags, tag)
		}
	}
	l.loses("allowed address pairs", pairs)
	l.loses("fixed addresses", addresses)
	l.loses("tags", tags)
}
