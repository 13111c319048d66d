package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Save fetches a backup, checks it, and puts it at path in one step. It replaces no file but a backup.
func Save(path string, fetch func() ([]byte, error)) (Manifest, error) {
	if err := checkReplaceable(path); err != nil {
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

func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is a directory, link or device: name a plain file")
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := newReader(file); err != nil {
		return errors.New("it exists, and is not a muster backup: name another file, or remove that one")
	}
	return nil
}
