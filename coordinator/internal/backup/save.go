package backup

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Save fetches a backup, checks it, and puts it at path in one step. It replaces no file but an earlier backup of the same cluster.
func Save(path string, fetch func() ([]byte, error)) (Manifest, error) {
	earlier, err := earlierBackup(path)
	if err != nil {
		return Manifest{}, err
	}
	data, err := fetch()
	if err != nil {
		return Manifest{}, err
	}
	r, err := newReader(bytes.NewReader(data))
	if err == nil {
		err = r.each(func(name string) error { return r.copy(io.Discard, name) })
	}
	if err != nil {
		return Manifest{}, fmt.Errorf("what the daemon sent is of no use: %w", err)
	}
	if earlier != nil {
		if err := checkSuccessor(*earlier, r.Manifest); err != nil {
			return Manifest{}, err
		}
	}
	// renameio.WriteFile would keep the mode of the file that it replaces.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return Manifest{}, err
	}
	defer func() { _ = file.Cleanup() }() // does nothing once the file has its name
	if _, err := file.Write(data); err != nil {
		return Manifest{}, err
	}
	return r.Manifest, file.CloseAtomicallyReplace()
}
