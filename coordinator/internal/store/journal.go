package store

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"log/slog"
	"os"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// Journal keeps a store away from this machine, as a copy of its file and the changes since. One call is made at a time.
type Journal interface {
	// String says where that is.
	fmt.Stringer
	// Replay returns what is kept. The file is nil if that is nothing.
	Replay() (file []byte, changes [][]byte, err error)
	// Append keeps a change. After an error, either it is not kept or no later one will be.
	Append(change []byte) error
	// Long reports whether the changes have outgrown the file.
	Long() bool
	// Restart puts a file in the place of all that is kept, in one step.
	Restart(file []byte) error
	// Abandon has every later Append fail, as the store no longer knows what is kept.
	Abandon(cause error)
}

// OpenJournal reads the store that a journal keeps, or begins an empty one there. The file lives in memory, and is the same as
// one on a disk. So there is one format, one migration and one kind of backup.
func OpenJournal(j Journal) (*Store, Contents, error) {
	file, changes, err := j.Replay()
	if err != nil {
		return nil, Contents{}, fmt.Errorf("cannot read %s: %w", j, err)
	}
	db, err := openInMemory(file)
	if err != nil {
		return nil, Contents{}, fmt.Errorf("cannot read %s: %w", j, err)
	}
	s := &Store{db: db, path: j.String(), journal: j}
	if file == nil {
		err = s.begin()
	} else {
		err = db.Update(func(tx *bolt.Tx) error { return replay(tx, changes) })
	}
	var contents Contents
	if err == nil {
		contents, err = s.readAll()
	}
	if err != nil {
		return nil, Contents{}, errors.Join(fmt.Errorf("cannot open %s: %w", j, err), db.Close())
	}
	return s, contents, nil
}

func openInMemory(file []byte) (*bolt.DB, error) {
	descriptor, err := unix.MemfdCreate(FileName, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make a file in memory: %w", err)
	}
	memory := os.NewFile(uintptr(descriptor), FileName)
	defer memory.Close()
	if _, err := memory.Write(file); err != nil {
		return nil, err
	}
	// bbolt opens a file of its own by this name, which keeps the memory alive.
	return bolt.Open(fmt.Sprint("/proc/self/fd/", descriptor), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true})
}

func (s *Store) begin() error {
	if err := s.db.Update(emptyStore().write); err != nil {
		return err
	}
	return s.restartJournal()
}

func (s *Store) restartJournal() error {
	file, _, err := s.Snapshot()
	if err != nil {
		return err
	}
	return s.journal.Restart(file)
}

// commitToJournal changes the file in memory only if the journal has kept the change.
func (s *Store) commitToJournal(b batch) error {
	s.journalling.Lock()
	defer s.journalling.Unlock()
	var kept bool
	err := s.db.Update(func(tx *bolt.Tx) error {
		encoded, err := b.encode(tx)
		if err == nil {
			err = b.write(tx)
		}
		if err == nil {
			err = s.journal.Append(encoded)
		}
		kept = err == nil
		return err
	})
	if err != nil && kept {
		s.journal.Abandon(err)
	}
	if err == nil && s.journal.Long() {
		if err := s.restartJournal(); err != nil {
			slog.Warn("cannot shorten the store's journal", "error", err)
		}
	}
	return err
}

// change is a batch as a journal keeps it, in gob. That cannot tell nil from empty, so it has a switch for each.
type change struct {
	Entries []changedEntry
	// Files has no contents for those that the store held before.
	Files     map[string][]byte
	SetsFiles bool
}

type changedEntry struct {
	Bucket, Key, Value []byte
	Deleted            bool
}

func (b batch) encode(before *bolt.Tx) ([]byte, error) {
	c := change{Files: map[string][]byte{}, SetsFiles: b.files != nil}
	for _, e := range b.entries {
		c.Entries = append(c.Entries, changedEntry{e.bucket, e.key, e.value, e.value == nil})
	}
	held := before.Bucket(filesBucket)
	for digest, contents := range b.files {
		if held != nil && held.Bucket([]byte(digest)) != nil {
			contents = nil
		}
		c.Files[digest] = contents
	}
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(c)
	return encoded.Bytes(), err
}

func replay(tx *bolt.Tx, changes [][]byte) error {
	for _, encoded := range changes {
		var c change
		if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&c); err != nil {
			return Damaged(err)
		}
		if err := c.batch().write(tx); err != nil {
			return err
		}
	}
	return nil
}

func (c change) batch() (b batch) {
	for _, e := range c.Entries {
		if e.Deleted {
			b.set(e.Bucket, e.Key, nil)
		} else {
			b.set(e.Bucket, e.Key, append([]byte{}, e.Value...))
		}
	}
	if c.SetsFiles {
		b.files = files{}
	}
	for digest, contents := range c.Files {
		b.files[digest] = append([]byte{}, contents...)
	}
	return b
}
