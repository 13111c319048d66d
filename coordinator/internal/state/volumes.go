package state

import (
	"slices"

	"github.com/muster/muster/coordinator/internal/roster"
)

// LeavingVolumes returns the ids of the volumes that an approved plan takes from nodes that stay: those that a node still has
// mounted, and those that the cloud is free to delete.
func (v *View) LeavingVolumes() (mounted, free []string) {
	if len(v.Work.Deletions) == 0 || v.Work.Error != "" || v.Restore.Unconfirmed {
		return nil, nil
	}
	for _, n := range v.Roster.Nodes() {
		for name, volume := range n.Server.AllVolumes() {
			switch {
			case !n.Wanted() || n.Role.HasVolume(name) || !slices.Contains(v.Work.Deletions, volume.ID):
			case v.Order(n) != nil: // the volume goes with the server, in its turn
			case roster.Mounts(n, name):
				mounted = append(mounted, volume.ID)
			default:
				free = append(free, volume.ID)
			}
		}
	}
	return mounted, free
}
