package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/muster/muster/coordinator/internal/store"
)

// stage is a directory where files wait until all are known to be sound.
type stage struct {
	dir   string
	names []string
	// owner is that of the state directory, or of the nearest one above it.
	owner *syscall.Stat_t
}

func newStage(stateDir string) (*stage, error) {
	info, err := os.Stat(stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return newStage(filepath.Dir(stateDir))
	} else if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(stateDir, ".muster-restore-")
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s (%w): run as its owner, or pass another --state-dir", stateDir, errors.Unwrap(err))
	}
	return &stage{dir: dir, owner: info.Sys().(*syscall.Stat_t)}, nil
}

func (s *stage) add(name string, r *reader) error {
	mode := fs.FileMode(0o600)
	if filepath.Dir(name) != "." {
		mode = 0o700 // process nodes run the agent from here
	}
	if err := os.MkdirAll(filepath.Join(s.dir, filepath.Dir(name)), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	s.names = append(s.names, name)
	return errors.Join(r.copy(file, name), file.Sync(), file.Close(), s.handOver(file.Name()))
}

func (s *stage) handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Lchown(path, int(s.owner.Uid), int(s.owner.Gid))
}

func (s *stage) makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(s.makeDir(filepath.Dir(dir)), os.Mkdir(dir, 0o700), s.handOver(dir))
}

// install moves the store in last, so that a restore which is killed can be run again.
func (s *stage) install(stateDir string, replace bool) error {
	for _, name := range slices.Backward(s.names) {
		move, to := os.Rename, filepath.Join(stateDir, name)
		if name == store.FileName && !replace {
			move = os.Link // fails if a daemon has made one meanwhile
		}
		if err := s.makeDir(filepath.Dir(to)); err != nil {
			return err
		}
		if err := move(filepath.Join(s.dir, name), to); err != nil {
			return err
		}
		if err := store.SyncDir(filepath.Dir(to)); err != nil {
			return err
		}
	}
	return nil
}
