package converge

import (
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
)

// isMounted reports whether a change would pull a volume from under a file system.
func isMounted(n *roster.Node, c plan.Change) bool {
	return c.Kind == plan.Volume && c.Action == plan.Delete && !c.Duplicate && roster.Mounts(n, plan.VolumeName(c.Key))
}

// sweepVolumes starts a run for the volumes that an earlier one had to leave, once their nodes have unmounted them.
// It returns when to look again, which is idle unless a volume is on its way out.
func (m *Manager) sweepVolumes(idle time.Duration) (time.Duration, error) {
	var mounted, free []string
	m.State.View(func(v *state.View) { mounted, free = v.LeavingVolumes() })
	// A run that leaves a volume for another reason would leave it again.
	if slices.ContainsFunc(free, func(id string) bool { return !slices.Contains(m.swept, id) }) {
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
	m.swept = free
	if len(mounted) > 0 {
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
