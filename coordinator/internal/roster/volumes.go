package roster

import (
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/wire"
)

// volumesEverHad returns the last that the node has had under each name. The map must not be changed.
func volumesEverHad(c *Cloud) wire.CloudVolumes {
	former := c.Former.AllVolumes()
	if len(former) == 0 {
		return c.Server.AllVolumes()
	}
	all := maps.Clone(former)
	maps.Copy(all, c.Server.AllVolumes())
	return all
}

// MayUse reports whether a node that stays has a volume mounted, is on settings that have it among the key volumes, or has yet to
// finish leaving such settings. One that has not been heard since a restore may have any.
func MayUse(n *Node, volume string) bool {
	if !n.Wanted() || n.Server.ServerID == "" {
		return false
	}
	changing := n.Turn.Operation == rollout.OpSettings && n.Turn.Stage == rollout.Settle
	listed := slices.ContainsFunc(n.Template.Shared().Volumes, func(v wire.Volume) bool { return v.Name == volume })
	return listed || changing || n.UnheardSinceRestore() || slices.Contains(n.Report.Mounted, volume)
}
