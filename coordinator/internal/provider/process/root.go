package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/wire"
)

// The provider's own files in a node's root.
const (
	recordName = "muster-node.json"
	logName    = wire.ProcessLog
)

const recordVersion = 1

// record is the first file in a root and the last to go, so that whatever a kill leaves is known for what it is.
type record struct {
	Version    int          `json:"version"`
	ClusterID  string       `json:"clusterID"`
	ID         string       `json:"id"`
	Generation uint64       `json:"generation"`
	Addresses  []netip.Addr `json:"addresses"`
	Stage      stage        `json:"stage"`
}

type stage string

const (
	claimed    stage = "claimed"
	configured stage = "configured"
	started    stage = "started"
	deleting   stage = "doomed"
)

// server is a node as it was found. The zero value means that there is none.
type server struct {
	record
	running bool
}

// root is the absolute path of a node's directory.
type root string

func (r root) path(name string) string { return filepath.Join(string(r), name) }

// inspect fails with fs.ErrNotExist where there is no record.
func (r root) inspect() (server, error) {
	var found server
	data, err := os.ReadFile(r.path(recordName))
	if err != nil {
		return found, fmt.Errorf("cannot read a node's record: %w", err)
	}
	if err := json.Unmarshal(data, &found.record); err != nil {
		return found, fmt.Errorf("cannot read %s: %w; restore it, or stop that node's agent and remove its directory", r.path(recordName), err)
	}
	if found.Version != recordVersion {
		return found, fmt.Errorf("cannot read %s: its format is version %d, and this muster reads version %d; use the muster that wrote it",
			r.path(recordName), found.Version, recordVersion)
	}
	_, found.running, err = r.lockHolder()
	return found, err
}

func (r root) write(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(r.path(name)), 0o755)
	}
	if err == nil {
		err = renameio.WriteFile(r.path(name), append(data, '\n'), 0o600, renameio.WithTempDir(string(r)))
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", r.path(name), err)
	}
	return nil
}

// advance changes rec only once the new stage is on disk.
func (r root) advance(rec *record, to stage) error {
	next := *rec
	next.Stage = to
	if err := r.write(recordName, next); err != nil {
		return err
	}
	*rec = next
	return nil
}

// checkVacant accepts no directory, or one with nothing but the temporary file of a record that was never finished.
func (r root) checkVacant() error {
	entries, err := os.ReadDir(string(r))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot make node %s: %w", filepath.Base(string(r)), err)
	}
	for _, entry := range entries {
		if draft, _ := filepath.Match("."+recordName+"*", entry.Name()); !draft {
			return fmt.Errorf("cannot make node %s: %s holds files that are not this cluster's; move it away, or use another state directory",
				filepath.Base(string(r)), r)
		}
	}
	return nil
}

// create makes the root, with all that the agent needs. It returns as much of the record as is on disk.
func (r root) create(clusterID string, addresses []netip.Addr, boot provider.BootFunc) (record, error) {
	if err := r.checkVacant(); err != nil {
		return record{}, err
	}
	start, err := boot(filepath.Base(string(r)))
	if err != nil {
		return record{}, err
	}
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return record{}, err
	}
	rec := record{Version: recordVersion, ClusterID: clusterID, ID: uuid.NewString(), Generation: start.Config.Generation, Addresses: addresses}
	if err := r.advance(&rec, claimed); err != nil {
		return record{}, err
	}
	start.Config.Addresses = addresses
	if err := r.write(wire.AgentConfigPath, start.Config); err != nil {
		return rec, err
	}
	err = r.advance(&rec, configured)
	return rec, err
}

// remove stops the agent and deletes the root, if that still belongs to the server with this id.
func (r root) remove(ctx context.Context, id string) error {
	found, err := r.inspect()
	if errors.Is(err, fs.ErrNotExist) || (err == nil && found.ID != id) {
		return nil
	} else if err != nil {
		return err
	}
	if err := r.advance(&found.record, deleting); err != nil {
		return err
	}
	if err := r.stop(ctx); err != nil {
		return err
	}
	// An Ignition config may have made directories that their owner cannot write to.
	err = filepath.WalkDir(string(r), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o700)
		}
		return err
	})
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(string(r))
	for _, entry := range entries {
		if entry.Name() != recordName {
			err = errors.Join(err, os.RemoveAll(r.path(entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(string(r))
}
