package openstack

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/pkg/client"
)

const (
	imageItem, flavorItem = ownPrefix + "image", ownPrefix + "flavor"
	// formerSuffix follows the name of the item that flavorItem was before a resize. It holds again if that is reverted.
	formerSuffix = "-before"
	// unstartedItem is on a server from its rebuild until it has been started.
	unstartedItem = ownPrefix + "unstarted"
)

// rebuildVersion is the first in which a rebuild takes user-data, and so the token of a new generation.
var rebuildVersion = microversion{"2.57", "imageChange: rebuild"}

// inPlace changes a server by a resize or a rebuild.
type inPlace struct {
	kind *serverKind
	spec serverSpec
}

// want says which of a server's fields its role lets the cloud change.
func (p inPlace) want(w *want) {
	role := p.spec.node.Role
	w.update, w.resize, w.rebuild = p.update, p.resize, p.rebuild
	w.Rebuildable, w.resizeObstacle = role.Rebuilds() && !p.bootsFromVolume(), p.spec.recipe.flavorObstacle
	for i := range w.Fields {
		switch f := &w.Fields[i]; {
		case f.Name == "image" && w.Rebuildable:
			f.Means = plan.Rebuild
		case f.Name != "flavor" || !role.Resizes():
		case p.shrinksDisk():
			w.makingNotes = append(slices.Clone(w.makingNotes),
				fmt.Sprintf("Servers of role %s are replaced, as Nova cannot resize one to a flavor with a smaller disk.", role.Name))
		default:
			f.Fixed, f.Means = false, plan.Resize
		}
	}
}

// bootsFromVolume can be true of a server that was taken over, whatever its role says.
func (p inPlace) bootsFromVolume() bool {
	kept := p.kind.found.kept[p.spec.key]
	return kept != nil && idIn(p.kind.table.own[kept.ID].Image) == ""
}

// shrinksDisk is false for a resize that is still open, since that can be reverted.
func (p inPlace) shrinksDisk() bool {
	kept := p.kind.found.kept[p.spec.key]
	if kept == nil || kept.Unconfirmed || p.spec.recipe.flavorObstacle != nil {
		return false
	}
	v := p.kind.table.own[kept.ID]
	has := p.kind.flavors.table.row(idIn(v.Flavor))
	return has != nil && idIn(v.Image) != "" && p.spec.recipe.flavor.Disk < has.Disk
}

func (p inPlace) machine(id string) machine {
	return machine{p.kind.conn, p.kind.nova.client, id, p.kind.options}
}

// resize leaves the server for the node's turn to confirm or revert.
func (p inPlace) resize(ctx context.Context, task plan.Task) error {
	if err := p.spec.recipe.flavorObstacle; err != nil {
		return err
	}
	m, flavor := p.machine(task.ID), p.spec.recipe.flavor.ID
	differs := func(v *servers.Server) bool { return idIn(v.Flavor) != flavor }
	v, err := m.await(ctx, isIdle)
	if err == nil && v.Status == serverResized {
		// Nova changes nothing else about a server in this state.
		if !differs(v) && !slices.ContainsFunc(task.Fields, func(f client.FieldChange) bool { return f.Name != "flavor" }) {
			return nil
		}
		v, err = m.revert(ctx)
	}
	if err == nil {
		err = p.update(ctx, task.ID)
	}
	if err != nil || !differs(v) {
		return err
	}
	// The record comes first, as Nova takes none until the resize is confirmed.
	items := servers.MetadataOpts{flavorItem: p.spec.own[flavorItem]}
	if strings.HasPrefix(v.Metadata[flavorItem], idIn(v.Flavor)+" ") {
		items[flavorItem+formerSuffix] = v.Metadata[flavorItem]
	}
	if err := m.conn.RetryOnConflict(ctx, func() error { return servers.UpdateMetadata(ctx, m.nova, m.id, items).Err }); err != nil {
		return err
	}
	v, err = m.order(ctx, differs, func(*servers.Server) error {
		return servers.Resize(ctx, m.nova, m.id, servers.ResizeOpts{FlavorRef: flavor}).Err
	})
	if err == nil && (differs(v) || v.Status == serverError) {
		return fmt.Errorf("it has not taken the flavor, and %w", unexpected(v))
	}
	return err
}

func (p inPlace) rebuild(ctx context.Context, id string, boot provider.BootFunc) error {
	m := p.machine(id)
	if err := m.confirm(ctx); err != nil {
		return err
	}
	if err := p.kind.mendServer(ctx, id, p.spec); err != nil {
		return err
	}
	// From the next generation on, the coordinator takes the present one for dead.
	if err := m.stop(ctx); err != nil {
		return err
	}
	start, err := boot(p.spec.node.Name)
	if err != nil {
		return err
	}
	generation := fmt.Sprint(start.Config.Generation)
	// The generation's mark goes in the call itself, so it shows whether that has taken effect. Nova takes only the whole set of items.
	v, err := m.order(ctx, func(v *servers.Server) bool { return v.Metadata[generationItem] != generation }, func(v *servers.Server) error {
		metadata := maps.Clone(v.Metadata)
		metadata[generationItem], metadata[imageItem], metadata[unstartedItem] = generation, p.spec.own[imageItem], "true"
		options := rebuildOptions{"imageRef": p.spec.recipe.image.ID, "metadata": metadata, "user_data": base64.StdEncoding.EncodeToString(start.UserData)}
		return servers.Rebuild(ctx, p.kind.nova.at(rebuildVersion.number), id, options).Err
	})
	if err != nil {
		return err
	}
	p.kind.found.note(p.spec.key, factsOf(v))
	return p.startRebuilt(ctx, id)
}

// startRebuilt is needed because a server that was off stays so through a rebuild.
func (p inPlace) startRebuilt(ctx context.Context, id string) error {
	m := p.machine(id)
	if err := m.start(ctx); err != nil {
		return err
	}
	p.kind.found.note(p.spec.key, facts{state: provider.Active})
	return m.conn.RetryOnConflict(ctx, func() error { return session.IgnoreGone(servers.DeleteMetadatum(ctx, m.nova, id, unstartedItem).Err) })
}

// update also finishes a rebuild that a kill has cut short.
func (p inPlace) update(ctx context.Context, id string) error {
	if v := p.kind.table.own[id]; v != nil && v.Metadata[unstartedItem] != "" {
		if err := p.startRebuilt(ctx, id); err != nil {
			return err
		}
	}
	return p.kind.mendServer(ctx, id, p.spec)
}

// rebuildOptions has the user-data, which gophercloud's type lacks.
type rebuildOptions map[string]any

func (o rebuildOptions) ToServerRebuildMap() (map[string]any, error) {
	return map[string]any{"rebuild": map[string]any(o)}, nil
}
