package backup

import (
	"cmp"
	"errors"
	"fmt"
	"github.com/muster/muster/coordinator/internal/dirlock"
	"github.com/muster/muster/coordinator/internal/shared"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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
	// Shared is nil unless the store is to be in etcd.
	Shared shared.Keys
	// Replace allows a store to be there already.
	Replace    bool
	Identities Identities
	// Address, if set, is where nodes reach the coordinator from now on.
	Address string
	// User goes on record.
	User string
	Now  time.Time
}

// asideName returns where to keep a store that is replaced.
func (r Request) asideName(kind string) string {
	return filepath.Join(r.StateDir, store.FileName+"."+kind+"-"+r.Now.UTC().Format("20060102T150405.000Z"))
}

// Restored is a restore's outcome.
type Restored struct {
	Manifest
	// SetAside has where each store that was replaced is now.
	SetAside []string
	// Suspended names the credentials that wait for muster access confirm.
	Suspended []string
}

// Restore puts a backup into a state directory or into etcd, unconfirmed until the next apply. When it refuses, it has changed nothing.
func Restore(from io.Reader, request Request) (done Restored, err error) {
	request.StateDir, err = filepath.Abs(request.StateDir)
	if err != nil {
		return done, err
	}
	existing, err := lockExisting(filepath.Join(request.StateDir, store.FileName), request.Replace)
	if err != nil {
		return done, err
	} else if existing != nil {
		defer existing.Close()
	}
	journal, err := checkShared(request)
	if err != nil {
		return done, err
	}
	s, err := newStage(request.StateDir)
	if err != nil {
		return done, err
	}
	defer os.RemoveAll(s.dir)
	done, err = s.unpack(from, request)
	if err != nil {
		return done, err
	}

	if existing != nil {
		done.SetAside = []string{request.asideName("replaced")}
		if err := os.Link(existing.Name(), done.SetAside[0]); err != nil {
			return done, err
		}
	}
	if journal != nil {
		return done, s.share(journal, request, &done)
	}
	if err := s.install(request.StateDir, existing != nil); err != nil {
		return done, err
	}
	return done, os.RemoveAll(filepath.Join(request.StateDir, dirlock.SharedName))
}

// unpack stages all of a backup, with its store marked as restored.
func (s *stage) unpack(from io.Reader, request Request) (Restored, error) {
	r, err := newReader(from, request.Identities)
	if err != nil {
		return Restored{}, err
	}
	if err := r.each(func(name string) error { return s.add(name, r) }); err != nil {
		return Restored{}, err
	}
	if r.Taken.Sub(request.Now) > clockSlack {
		return Restored{}, fmt.Errorf("it was taken at %s, which is later than this machine's time: set the clock", r.Taken.UTC().Format(time.DateTime+" MST"))
	}
	staged := filepath.Join(s.dir, store.FileName)
	suspended, err := markFileRestored(staged, r.Manifest, request)
	if err != nil {
		return Restored{}, errors.New(strings.ReplaceAll(err.Error(), staged, "the store in it"))
	}
	return Restored{Manifest: r.Manifest, Suspended: suspended}, nil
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

// markFileRestored is MarkRestored for the store that was unpacked from a backup. It names the credentials that it has suspended.
func markFileRestored(path string, m Manifest, request Request) (suspended []string, err error) {
	db, stored, err := store.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if stored.Secrets == nil {
		return nil, damaged(errors.New("its store is empty"))
	}
	if request.Address != "" && stored.Desired != nil && stored.Desired.Live() {
		*stored.Desired = stored.Desired.MovedTo(request.Address)
	}
	for _, c := range *cmp.Or(stored.Access, new([]store.Credential)) {
		if c.Live() {
			suspended = append(suspended, c.Name)
		}
	}
	event := client.Event{Kind: events.Command, User: request.User, Message: fmt.Sprintf("restored a backup of %s", m)}
	return suspended, MarkRestored(db, stored, m.Taken, request.Now, event)
}
