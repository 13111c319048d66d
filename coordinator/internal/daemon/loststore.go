package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/pkg/client"
)

const restoreAdvice = "with the daemon stopped, run muster restore BACKUP --replace-store; " +
	"with no backup, muster destroy -f FILE finds the earlier cluster's servers"

var errStoreLost = errors.New("the state directory's store has gone, and the daemon has begun an empty one")

// storeHasGone reports whether a daemon has run on a state directory that has no store now.
func storeHasGone(stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, store.FileName))
	return errors.Is(err, fs.ErrNotExist) && release.Kept(stateDir)
}

// openStore opens a state directory's store. It records it there if the store may lack what an earlier daemon knew.
func openStore(stateDir string) (*store.Store, store.Contents, error) {
	gone := storeHasGone(stateDir)
	path := filepath.Join(stateDir, store.FileName)
	db, stored, err := store.Open(path)
	if err != nil {
		return nil, store.Contents{}, err
	}
	rewound, err := db.MayHaveLostAWrite()
	switch {
	case err != nil:
	case gone:
		err = db.Write(store.Contents{Restore: &store.Restore{Lost: true}})
	case rewound && stored.Secrets != nil:
		const cause = "a header of the store is damaged, so its last write may be lost: it is held as a backup would be, until muster apply"
		slog.Error(cause)
		err = backup.MarkRestored(db, stored, time.Now(), time.Now(), client.Event{Kind: events.Daemon, Message: cause})
	default:
		return db, stored, nil
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, store.Contents{}, err
	}
	return store.Open(path)
}

// checkStoreKept fails from when a daemon starts in place of a lost store until a plan is approved.
func (d *Daemon) checkStoreKept() error {
	if state, _ := d.fleet.Desired(); d.storeLost && state.Bundle == nil {
		return fmt.Errorf("%w: %s", errStoreLost, restoreAdvice)
	}
	return nil
}

// watchStore tells of a store that is lost, before or after the daemon started, without waiting for a write to fail.
func (d *Daemon) watchStore(ctx context.Context) {
	said := false
	for {
		err := errors.Join(d.checkStoreKept(), d.store.Check())
		if err != nil && !said {
			slog.Error("the store is lost", "error", err)
			d.fleet.Events.Add(client.Event{Kind: events.Daemon, Message: err.Error()})
		}
		said = err != nil
		if retry.Sleep(ctx, time.Second, nil) != nil {
			return
		}
	}
}

func (d *Daemon) storeFinding() api.Check {
	switch err := d.fleet.Probe(); {
	case errors.Is(err, store.ErrLost):
		return doctor.Outcome("store", store.ErrLost, "", store.LostAdvice)
	case err == nil && d.checkStoreKept() != nil:
		return doctor.Outcome("store", errStoreLost, "", restoreAdvice)
	case err == nil && d.fleet.Held():
		return heldFinding
	default:
		return doctor.Outcome("store", err, "it takes writes", "free some space on its disk")
	}
}
