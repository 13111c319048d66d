package vault

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/coordinator/internal/backup"
)

// directory is an absolute path.
type directory string

func newDirectory(path string) (Vault, error) {
	path, err := filepath.Abs(path)
	return directory(path), err
}

func (d directory) String() string { return string(d) }

func (d directory) Names(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (d directory) Put(_ context.Context, name string, contents []byte) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	return backup.WriteFile(filepath.Join(string(d), name), contents)
}

func (d directory) Get(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(filepath.Join(string(d), name))
}

func (d directory) Delete(_ context.Context, name string) error {
	if err := os.Remove(filepath.Join(string(d), name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
