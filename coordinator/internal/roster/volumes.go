package roster

import (
	"maps"
	"slices"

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

// Mounts reports whether a node that stays has one of the key volumes mounted, or is on settings that mount it.
func Mounts(n *Node, volume string) bool {
	if !n.Wanted() || n.Server.ServerID == "" {
		return false
	}
	mounts := func(v wire.Volume) bool { return v.Name == volume && v.Storage.Path != "" }
	return slices.Contains(n.Report.Mounted, volume) || slices.ContainsFunc(n.Template.Shared().Volumes, mounts)
}
