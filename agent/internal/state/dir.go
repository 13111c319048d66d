// Package state keeps what an agent must remember across restarts and reboots.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/wire"
)

// formatVersion is in every file.
const formatVersion = 1

// Dir is the agent's state directory, held by one agent at a time.
type Dir struct {
	path string
	lock *os.File
	// borrowed has what an agent on trial has saved, by path. It is nil otherwise.
	borrowed *sync.Map
}

// Open makes and locks the state directory below root.
func Open(root string) (*Dir, error) {
	path := filepath.Join(root, wire.AgentStateDir)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(root, wire.AgentLockPath), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return Resume(root, lock)
}

// Resume is Open with the lock's file open already. Closing any other descriptor of that would release the lock.
func Resume(root string, lock *os.File) (*Dir, error) {
	path := filepath.Join(root, wire.AgentStateDir)
	if err := unix.FcntlFlock(lock.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		lock.Close()
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			return nil, fmt.Errorf("another muster-agent is running on %s: stop it first", path)
		}
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return &Dir{path: path, lock: lock}, nil
}

// Lock is for the agent that takes over the process.
func (d *Dir) Lock() *os.File { return d.lock }

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }

type envelope struct {
	Version int             `json:"version"`
	Data    json.RawMessage `json:"data"`
}

// Load reads what Save stored under name, and leaves v alone if there is nothing.
func (d *Dir) Load(name string, v any) error {
	path := filepath.Join(d.path, name+".json")
	data, err := d.read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var e envelope
	if err = json.Unmarshal(data, &e); err == nil {
		if e.Version != formatVersion {
			return fmt.Errorf("%s has format %d and this agent reads format %d: install the agent that wrote it", path, e.Version, formatVersion)
		}
		err = json.Unmarshal(e.Data, v)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w): restore it, or replace the node", path, err)
	}
	return nil
}

// Save stores v under name, atomically, and returns once it would survive a power cut.
func (d *Dir) Save(name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if data, err = json.Marshal(envelope{formatVersion, data}); err != nil {
		return err
	}
	path := filepath.Join(d.path, name+".json")
	if d.borrowed != nil {
		d.borrowed.Store(path, data)
		return nil
	}
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(d.path)); err != nil {
		return fmt.Errorf("cannot save the agent's state: %w", err)
	}
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Forget removes each value whose name starts with one of the prefixes.
func (d *Dir) Forget(prefixes ...string) error {
	if d.borrowed != nil {
		return errors.New("an agent on trial cannot discard the node's state")
	}
	entries, err := os.ReadDir(d.path)
	for _, entry := range entries {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry.Name(), prefix) }) {
			err = errors.Join(err, os.Remove(filepath.Join(d.path, entry.Name())))
		}
	}
	return err
}
