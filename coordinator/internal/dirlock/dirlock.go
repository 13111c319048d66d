// Package dirlock has the locks on a state directory that are not its store's.
package dirlock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrDaemon means that a daemon has the directory.
var ErrDaemon = errors.New("a daemon is running there")

// take locks a file until it is closed, or closes it and fails with taken.
func take(file *os.File, taken error) (*os.File, error) {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = taken
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Playbooks locks the state directory itself.
func Playbooks(stateDir string) (*os.File, error) {
	dir, err := os.Open(stateDir)
	if err != nil {
		return nil, err
	}
	return take(dir, errors.New("another muster playbook is running on this cluster: wait for it; muster events says whose it is"))
}

// SharedName is the file that a state directory has in the place of a store, when that is in etcd. It says where.
const SharedName = "store.url"

// Shared claims a state directory for a store in etcd, until the file is closed.
func Shared(stateDir, url string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(stateDir, SharedName), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		file, err = take(file, ErrDaemon)
	}
	if err != nil {
		return nil, err
	}
	written, err := fmt.Fprintln(file, url)
	if err := errors.Join(err, file.Truncate(int64(written)), file.Sync()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// SharedURL returns where a state directory's store is, or nothing if no daemon has kept it in etcd.
func SharedURL(stateDir string) (string, error) {
	url, err := os.ReadFile(filepath.Join(stateDir, SharedName))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(url)), err
}
