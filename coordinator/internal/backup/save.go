package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/coordinator/internal/store"
)

// Save fetches a backup, checks it, and puts it at path in one step. It replaces no file but an earlier backup of the same cluster.
// With recipients, it encrypts it.
func Save(path string, recipients Recipients, fetch func() ([]byte, error)) (Manifest, error) {
	earlier, err := earlierBackup(path)
	if err != nil {
		return Manifest{}, err
	}
	data, err := fetch()
	if err != nil {
		return Manifest{}, err
	}
	m, err := Check(data)
	if err != nil {
		return Manifest{}, fmt.Errorf("what the daemon sent is of no use: %w", err)
	}
	if earlier != nil {
		err = checkSuccessor(*earlier, m)
	}
	if err == nil && len(recipients) > 0 {
		data, err = recipients.Encrypt(data)
	}
	if err != nil {
		return Manifest{}, err
	}
	return m, WriteFile(path, data)
}

// WriteFile puts a file in place whole, on disk, and for its owner alone.
func WriteFile(path string, data []byte) error {
	// renameio.WriteFile would keep the mode of the file that it replaces.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // does nothing once the file has its name
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	_ = store.SyncDir(filepath.Dir(path)) // a directory need not be readable to take a file
	return nil
}

// earlierBackup returns the manifest of the backup at path, or nil if writing there loses nothing. It refuses any other file.
func earlierBackup(path string) (*Manifest, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err := os.Stat(filepath.Dir(path))
		return nil, err
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is a directory, link or device: name a plain file")
	case info.Size() == 0:
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := newReader(file, nil)
	if errors.Is(err, errEncrypted) {
		return nil, errors.New("it exists and is encrypted, so muster cannot tell what it holds: name another file, or remove that one")
	} else if err != nil {
		return nil, errors.New("it exists, and is not a muster backup: name another file, or remove that one")
	}
	if r.ClusterID == "" {
		r.ClusterID, err = r.storedClusterID(filepath.Dir(path))
		if err != nil {
			return nil, fmt.Errorf("cannot tell which cluster it is a backup of (%w): name another file, or remove that one", err)
		}
	}
	return &r.Manifest, nil
}

// storedClusterID reads the id from the store, for a backup whose manifest lacks it.
// The store has the cluster's keys, so it is unpacked in dir, where the backup is, and for its owner alone.
func (r *reader) storedClusterID(dir string) (id string, err error) {
	unpacked, err := os.CreateTemp(dir, ".muster-backup-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, unpacked.Close(), os.Remove(unpacked.Name())) }()
	err = r.each(func(name string) error {
		if name == store.FileName {
			return r.copy(unpacked, name)
		}
		return r.copy(io.Discard, name)
	})
	if err != nil {
		return "", err
	}
	db, stored, err := store.Open(unpacked.Name())
	if err != nil {
		return "", errors.New("its store cannot be read")
	}
	if stored.Secrets != nil {
		id = stored.Secrets.ClusterID
	}
	return id, db.Close()
}

// checkSuccessor refuses to replace a backup with one that is not a later state of the same cluster.
func checkSuccessor(earlier, next Manifest) error {
	var loss string
	switch {
	case earlier.ClusterID != next.ClusterID:
		loss = "another state directory's keys"
	case earlier.Cluster != "" && earlier.Cluster != next.Cluster:
		loss = "a cluster that this daemon no longer holds"
	case earlier.Revision > next.Revision:
		loss = "a later revision than this daemon's"
	default:
		return nil
	}
	return fmt.Errorf("it holds %s (%s): name another file, or remove that one; muster restore brings it back", loss, earlier)
}
