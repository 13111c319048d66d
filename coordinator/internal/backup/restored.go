package backup

import (
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/pkg/client"
)

// MarkRestored makes a store safe to use although it may be older than the cluster. It drops the work that was under way, marks all that
// may have changed since it was taken, and logs the cause. stored must have secrets, and is out of date afterwards.
func MarkRestored(db *store.Store, stored store.Contents, taken, now time.Time, cause client.Event) error {
	// Nobody knows how far generations rose after the backup, but none rises faster than the seconds do.
	restore := store.Restore{Taken: taken, Unconfirmed: true, Floor: uint64(max(now.Unix(), taken.Unix()))}
	for i, record := range stored.Nodes {
		restore.Floor = max(restore.Floor, record.Generation)
		if record.Turn.Open() {
			restore.Interrupted = append(restore.Interrupted, record.Name)
		}
		if record.Pending != (roster.Newness{}) {
			restore.Installing = append(restore.Installing, record.Name)
		}
		stored.Nodes[i] = roster.Restored(record, now)
	}
	work := store.Work{Paused: stored.Work != nil && stored.Work.Paused}
	if stored.Desired != nil {
		stored.Desired.Agent, stored.Desired.FormerAgent = nil, nil // or the next apply would take nodes back from a later upgrade
		stored.Desired.Mark = ""                                    // or another cluster's servers would be taken for this one's
	}
	stored.Secrets.Rotation.Restored = true
	changed := store.Contents{Secrets: stored.Secrets, Desired: stored.Desired, Restore: &restore, Work: &work, Nodes: stored.Nodes}
	if stored.Access != nil {
		changed.Access = stored.Access
		for i := range *changed.Access {
			(*changed.Access)[i].Suspended = true
		}
	}
	if err := db.Write(changed); err != nil {
		return err
	}
	log, err := events.Open(db)
	if err != nil {
		return err
	}
	log.Add(cause)
	return log.Save()
}
