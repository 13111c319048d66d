package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/pkg/client"
)

// clockSlack is how far this host's clock may be behind that of the one that took the backup.
const clockSlack = time.Minute

// Request is a restore.
type Request struct {
	StateDir string
	// Replace allows a store to be there already.
	Replace bool
	// User goes on record.
	User string
	Now  time.Time
}

// Restored is a restore's outcome.
type Restored struct {
	Manifest
	// SetAside is where the store that was replaced is now.
	SetAside string
}

// Restore puts a backup into a state directory, unconfirmed until the next apply. When it refuses, it has changed nothing.
func Restore(from io.Reader, request Request) (Restored, error) {
	dir, err := filepath.Abs(request.StateDir)
	if err != nil {
		return Restored{}, err
	}
	existing, err := lockExisting(filepath.Join(dir, store.FileName), request.Replace)
	if err != nil {
		return Restored{}, err
	} else if existing != nil {
		defer existing.Close()
	}
	r, err := newReader(from)
	if err != nil {
		return Restored{}, err
	}
	s, err := newStage(dir)
	if err != nil {
		return Restored{}, err
	}
	defer os.RemoveAll(s.dir)
	if err := r.each(func(name string) error { return s.add(name, r) }); err != nil {
		return Restored{}, err
	}
	if r.Taken.Sub(request.Now) > clockSlack {
		return Restored{}, fmt.Errorf("it was taken at %s, which is later than this machine's time: set the clock", r.Taken.UTC().Format(time.DateTime+" MST"))
	}
	staged := filepath.Join(s.dir, store.FileName)
	if err := markFileRestored(staged, r.Manifest, request); err != nil {
		return Restored{}, errors.New(strings.ReplaceAll(err.Error(), staged, "the store in it"))
	}

	done := Restored{Manifest: r.Manifest}
	if existing != nil {
		done.SetAside = existing.Name() + ".replaced-" + request.Now.UTC().Format("20060102T150405.000Z")
		if err := os.Link(existing.Name(), done.SetAside); err != nil {
			return Restored{}, err
		}
	}
	return done, s.install(dir, existing != nil)
}

// lockExisting takes the lock that a daemon holds on its store, which need not be readable. It returns nil if there is none.
func lockExisting(path string, replace bool) (*os.File, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("a daemon is running on %s: stop it first", filepath.Dir(path))
	} else if err == nil && !replace {
		err = fmt.Errorf("%s exists: pass another --state-dir, or --replace-store to set that store aside", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// markFileRestored is MarkRestored for the store that was unpacked from a backup.
func markFileRestored(path string, m Manifest, request Request) (err error) {
	db, stored, err := store.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if stored.Secrets == nil {
		return damaged(errors.New("its store is empty"))
	}
	event := client.Event{Kind: events.Command, User: request.User, Message: fmt.Sprintf("restored a backup of %s", m)}
	return MarkRestored(db, stored, m.Taken, request.Now, event)
}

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
	file, err := os.OpenFile(filepath.Join(s.dir, filepath.Base(name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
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
		if err := move(filepath.Join(s.dir, filepath.Base(name)), to); err != nil {
			return err
		}
		if err := store.SyncDir(filepath.Dir(to)); err != nil {
			return err
		}
	}
	return nil
}
