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

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

// within stops waiting for a call when ctx ends. The directory may be another machine's disk, which can hang for ever.
func within[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}

func (d directory) Names(ctx context.Context) (names []string, err error) {
	entries, err := within(ctx, func() ([]fs.DirEntry, error) { return os.ReadDir(string(d)) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (d directory) Put(ctx context.Context, name string, contents []byte) error {
	_, err := within(ctx, func() (any, error) {
		if err := os.MkdirAll(string(d), 0o700); err != nil {
			return nil, err
		}
		return nil, backup.WriteFile(d.path(name), contents)
	})
	return err
}

func (d directory) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return within(ctx, func() (io.ReadCloser, error) { return os.Open(d.path(name)) })
}

func (d directory) Delete(ctx context.Context, name string) error {
	_, err := within(ctx, func() (any, error) { return nil, os.Remove(d.path(name)) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
