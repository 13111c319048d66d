package openstack

import (
	"context"
	"net/http"
	"slices"
	"strings"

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

// record returns the tags that the port is to have. Most ports have only marked groups, and need none.
func (g portGroups) record() []string {
	if tags := g.tags(); len(tags)+len(g.dropped) > 0 {
		return append(tags, recordedTag)
	}
	return nil
}

// tags returns those that name groups.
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

// tagNewPort sets all tags in one write, which is safe only before anyone else can have added one.
// It does without a record where the cloud forbids tags.
func (k *portKind) tagNewPort(ctx context.Context, p *port, tags []string) error {
	if len(tags) == 0 {
		return nil
	}
	err := k.conn.Write(ctx, func() error {
		return attributestags.ReplaceAll(ctx, k.neutron.client, "ports", p.ID, attributestags.ReplaceAllOpts{Tags: tags}).Err
	})
	if session.Is(err, http.StatusForbidden, http.StatusNotFound) {
		return nil
	}
	return err
}

func (k *portKind) untagPort(ctx context.Context, p *port, tags ...string) error {
	for _, tag := range tags {
		err := k.conn.Write(ctx, func() error {
			return session.IgnoreGone(attributestags.Delete(ctx, k.neutron.client, "ports", p.ID, tag).Err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// recordGroups makes the record match, once the port has its groups.
func (k *portKind) recordGroups(ctx context.Context, p *port, g portGroups) error {
	wanted := g.tags()
	stale := slices.DeleteFunc(groupTags(p), func(tag string) bool { return slices.Contains(wanted, tag) })
	if err := k.untagPort(ctx, p, stale...); err != nil {
		return err
	}
	return k.tagPort(ctx, p, g.record()...)
}
