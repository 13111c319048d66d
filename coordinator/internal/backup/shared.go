package backup

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/muster/muster/coordinator/internal/dirlock"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/shared"
	"github.com/muster/muster/coordinator/internal/store"
)

// checkShared refuses to replace or leave a store in etcd unasked. It returns the journal to restore into, or nil.
func checkShared(request Request) (*shared.Journal, error) {
	if request.Shared == nil {
		url, err := dirlock.SharedURL(request.StateDir)
		if url != "" && !request.Replace {
			err = fmt.Errorf("the store of %s is in %s: pass that as --store or, to leave etcd once every daemon on it is stopped, --replace-store",
				request.StateDir, url)
		}
		return nil, err
	}
	journal, err := shared.OpenJournal(request.Shared)
	if err == nil && !journal.Empty() && !request.Replace {
		err = fmt.Errorf("%s has a store already: give --store another /NAME, or pass --replace-store to set that store aside", journal)
	}
	return journal, err
}

// share moves the staged store into etcd in one step, after the agents that it names.
func (s *stage) share(journal *shared.Journal, request Request, done *Restored) error {
	file, err := os.ReadFile(filepath.Join(s.dir, store.FileName))
	if err := errors.Join(err, s.makeDir(request.StateDir)); err != nil {
		return err
	}
	if err := s.keepReplaced(journal, request, done); err != nil {
		return err
	}
	if err := release.Publish(s.dir, shared.Agents{Keys: request.Shared}, func() error { return journal.Restart(file) }); err != nil {
		return err
	}
	claim, err := dirlock.Shared(request.StateDir, journal.String())
	if err != nil {
		return err
	}
	return errors.Join(claim.Close(), s.handOver(claim.Name()), os.RemoveAll(filepath.Join(request.StateDir, store.FileName)))
}

// keepReplaced sets aside what etcd holds, as a file. A store that cannot be read is the very reason for a restore.
func (s *stage) keepReplaced(journal *shared.Journal, request Request, done *Restored) error {
	if journal.Empty() {
		return nil
	}
	db, _, err := store.OpenJournal(journal)
	if errors.Is(err, store.ErrDamaged) {
		slog.Warn("the store in etcd cannot be set aside", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	defer db.Close()
	file, _, err := db.Snapshot()
	if err != nil {
		return err
	}
	path := request.asideName("replaced-in-etcd")
	done.SetAside = append(done.SetAside, path)
	return errors.Join(WriteFile(path, file), s.handOver(path))
}
