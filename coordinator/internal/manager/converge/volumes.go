package converge

import (
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
)

// takesVolumeInUse reports whether a change would pull a volume from under a file system or a service.
func takesVolumeInUse(n *roster.Node, c plan.Change) bool {
	return c.Kind == plan.Volume && c.Action == plan.Delete && !c.Duplicate && roster.MayUse(n, plan.VolumeName(c.Key))
}

// sweepVolumes starts a run for the volumes that an earlier one had to leave, once their nodes have unmounted them.
// It returns when to look again, which is idle unless a volume is on its way out.
func (m *Manager) sweepVolumes(idle time.Duration) (time.Duration, error) {
	var inUse, free []string
	m.State.View(func(v *state.View) { inUse, free = v.LeavingVolumes() })
	// A run that leaves a volume for another reason would leave it again.
	if slices.ContainsFunc(free, func(id string) bool { return !m.swept[id] }) {
		err := m.State.Update(func(tx *state.Tx) error {
			if !tx.Work.Pending {
				tx.StartRunForTurns()
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	m.swept = plan.SetOf(free)
	if len(inUse) > 0 {
		return time.Second, nil
	}
	return idle, nil
}

func hasVolumeAmong(n *roster.Node, ids map[string]bool) bool {
	for _, volume := range n.Server.AllVolumes() {
		if ids[volume.ID] {
			return true
		}
	}
	return false
}
