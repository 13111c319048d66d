package store

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/desired"
)

// FileName is the name of the store in a state directory.
const FileName = "muster.db"

var restoreKey = []byte("restore")

// Restore is what a store keeps of the last time that it came out of a backup, or should have.
type Restore struct {
	// Lost means that the store was begun empty, in a directory whose earlier store had gone.
	Lost bool `json:"lost,omitempty"`
	// Taken is when the backup was taken.
	Taken time.Time `json:"taken"`
	// Unconfirmed keeps the daemon from changing the cloud or any node. The next approved plan ends it.
	Unconfirmed bool `json:"held,omitempty"`
	// Floor is above every generation that was given out before the restore, also those that the backup never saw.
	Floor uint64 `json:"floor"`
	// Interrupted names the nodes that were in a rollout's turn in the backup.
	Interrupted []string `json:"interrupted,omitempty"`
	// Installing names those on which a playbook had begun, and had yet to succeed.
	Installing []string `json:"installing,omitempty"`
}

// largeSnapshot is the size from which a snapshot is unlikely to fit in the heap's gaps, and would come on top of them.
const largeSnapshot = 32 << 20

// Snapshot returns the whole file as of one transaction, and the spec that it holds. The spec's files are not to be used.
func (s *Store) Snapshot() ([]byte, desired.State, error) {
	var file bytes.Buffer
	spec := &desired.State{}
	err := s.db.View(func(tx *bolt.Tx) error {
		if tx.Size() >= largeSnapshot {
			debug.FreeOSMemory()
		}
		file.Grow(int(tx.Size()) + bytes.MinRead) // it would double to read the end
		_, err := tx.WriteTo(&file)
		return errors.Join(err, get(tx.Bucket(metaBucket), desiredKey, &spec))
	})
	if err != nil {
		return nil, desired.State{}, fmt.Errorf("cannot read %s: %w", s.path, err)
	}
	return file.Bytes(), *spec, nil
}
