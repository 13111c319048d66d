package state

import (
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
)

// LeavingVolumes returns the ids of the volumes that an approved plan takes from nodes that stay: those that a node may still
// use, and those that the cloud is free to delete.
func (v *View) LeavingVolumes() (inUse, free []string) {
	if len(v.Work.Deletions) == 0 || v.Work.Error != "" || v.Restore.Unconfirmed {
		return nil, nil
	}
	deletions := plan.SetOf(v.Work.Deletions)
	for _, n := range v.Roster.Nodes() {
		for name, volume := range n.Server.AllVolumes() {
			switch {
			case !n.Wanted() || n.Role.HasVolume(name) || !deletions[volume.ID]:
			case v.Order(n) != nil: // the volume goes with the server, in its turn
			case roster.MayUse(n, name):
				inUse = append(inUse, volume.ID)
			default:
				free = append(free, volume.ID)
			}
		}
	}
	return inUse, free
}
