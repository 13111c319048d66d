// Package storage looks after the store as a whole: it opens it, notices its loss, and copies it into backups.
package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"github.com/muster/muster/coordinator/internal/dirlock"
	"github.com/muster/muster/coordinator/internal/shared"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/pkg/client"
)

// Open opens a state directory's store. It records it there if the store may lack what an earlier daemon knew.
func Open(stateDir string) (*store.Store, store.Contents, error) {
	url, err := dirlock.SharedURL(stateDir)
	if url != "" {
		err = fmt.Errorf("the store of %s is in %s: pass that as --store; muster restore moves a cluster out of etcd", stateDir, url)
	}
	if err != nil {
		return nil, store.Contents{}, err
	}
	path := filepath.Join(stateDir, store.FileName)
	_, err = os.Stat(path)
	gone := errors.Is(err, fs.ErrNotExist) && release.Kept(stateDir) // a daemon has run here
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
		const cause = "a header of the store is damaged, so its last write may be lost: as after a restore, nothing changes until muster apply"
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

// OpenShared is Open for a store in etcd.
func OpenShared(stateDir string, keys shared.Keys) (*store.Store, store.Contents, error) {
	journal, err := shared.OpenJournal(keys)
	if err != nil {
		return nil, store.Contents{}, err
	}
	gone := journal.Empty() && release.Kept(stateDir) // a daemon has led from here
	db, stored, err := store.OpenJournal(journal)
	if err != nil || !gone {
		return db, stored, err
	}
	stored.Restore = &store.Restore{Lost: true}
	if err := db.Write(store.Contents{Restore: stored.Restore}); err != nil {
		return nil, store.Contents{}, errors.Join(err, db.Close())
	}
	return db, stored, nil
}

// Manager implements manager.Manager.
type Manager struct {
	State    *state.State
	Store    *store.Store
	Agents   *release.Offer
	StateDir string

	// said means that the store's loss has been told.
	said bool
}

// Ensure tells of a store that is lost, before or after the daemon started, without waiting for a write to fail.
func (m *Manager) Ensure(context.Context) (time.Duration, error) {
	err := errors.Join(state.Read(m.State, (*state.View).CheckStoreKept), m.Store.Check())
	if err != nil && !m.said {
		slog.Error("the store is lost", "error", err)
		m.State.Log("", "%v", err)
	}
	m.said = err != nil
	return time.Second, nil
}

// Backup returns a backup file. The daemon carries on meanwhile.
func (m *Manager) Backup() ([]byte, error) {
	// A backup of an empty store would push a good one out of the operator's rotation.
	if err := state.Read(m.State, (*state.View).CheckStoreKept); err != nil {
		return nil, err
	}
	defer m.Agents.Pin()() // the snapshot may name any agent that is on offer now
	if err := errors.Join(m.State.Save(), m.State.Events.Save()); err != nil {
		slog.Warn("the backup lacks the latest news from the nodes", "error", err) // a full disk is when a backup is needed most
	}
	snapshot, spec, err := m.Store.Snapshot()
	if err != nil {
		return nil, err
	}
	manifest := backup.Manifest{Muster: version.Version, Taken: time.Now().UTC(), ClusterID: m.State.CA.ClusterID, Revision: spec.Revision}
	if spec.Live() {
		manifest.Cluster = spec.Spec().Name
	}
	var file bytes.Buffer
	err = backup.Write(&file, manifest, snapshot, m.StateDir)
	return file.Bytes(), err
}
