package ignition

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/internal/wire"
)

const (
	ledgerPath    = wire.AgentStateDir + "/ignition.json"
	ledgerVersion = 1
)

// ledger is what a later run cannot tell from the files alone. It is saved before the writes that it describes.
type ledger struct {
	Version int `json:"version"`
	// Made has the paths that were free when a config first named them, so "overwrite: false" does not guard them.
	Made    map[string]bool     `json:"made,omitempty"`
	Appends map[string]appended `json:"appends,omitempty"`
	// Pending are the changed files of sysctl.d and its kin that have yet to take effect.
	Pending []string `json:"pending,omitempty"`
	// Owned, by resolved path, and Units are those of the held config and, until they are undone, of the one before.
	Owned map[string]owned    `json:"owned,omitempty"`
	Units map[string]heldUnit `json:"units,omitempty"`
	// Stale are the units that a restore has yet to see to. True means that one may have read other contents.
	Stale map[string]bool `json:"stale,omitempty"`

	// path is the resolved ledgerPath, and found says that the file was there.
	path  string
	found bool
	// planned are the appends of this run.
	planned map[string]appended
}

// appended names the pieces that were added to one file.
type appended struct {
	Done []string `json:"done,omitempty"`
	// Last were about to be added to a file whose digest was Before. If it still is, they never were.
	Last   []string `json:"last"`
	Before string   `json:"before"`
}

func loadLedger(files *tree.Tree) (*ledger, error) {
	l := &ledger{Version: ledgerVersion, Made: map[string]bool{}, Appends: map[string]appended{}, planned: map[string]appended{},
		Owned: map[string]owned{}, Units: map[string]heldUnit{}, Stale: map[string]bool{}}
	var data []byte
	var err error
	if l.path, err = files.Follow(ledgerPath); err == nil {
		data, err = files.Read(l.path)
	}
	if l.found = err == nil && data != nil; l.found {
		err = json.Unmarshal(data, l)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", ledgerPath, err)
	case l.Version != ledgerVersion || l.Made == nil || l.Appends == nil || l.Owned == nil || l.Units == nil || l.Stale == nil:
		return nil, fmt.Errorf("cannot read %s: it has format %d, and this agent knows only %d", ledgerPath, l.Version, ledgerVersion)
	}
	return l, nil
}

// extend returns current with each piece added that an earlier run did not add, or that has since been taken out.
func (l *ledger) extend(name string, current []byte, pieces [][]byte) []byte {
	entry := l.Appends[name]
	next := appended{Done: slices.Clone(entry.Done), Before: digest(current)}
	if entry.Before != next.Before {
		next.Done = append(next.Done, entry.Last...)
	}
	result, repeats := append([]byte{}, current...), map[string]int{}
	for _, piece := range pieces {
		sum := digest(piece)
		repeats[sum]++
		key := fmt.Sprintf("%s#%d", sum, repeats[sum])
		if len(piece) == 0 || slices.Contains(next.Done, key) && bytes.Contains(current, piece) {
			continue
		}
		next.Done = slices.DeleteFunc(next.Done, func(done string) bool { return done == key })
		next.Last, result = append(next.Last, key), append(result, piece...)
	}
	if len(next.Last) > 0 {
		l.planned[name] = next
	}
	return result
}

func (l *ledger) empty() bool {
	return len(l.Made)+len(l.Appends)+len(l.Owned)+len(l.Units) == 0 && l.Pending == nil
}

func (l *ledger) save(ctx context.Context, root string, withAppends bool) error {
	if withAppends {
		maps.Copy(l.Appends, l.planned)
	}
	if l.empty() && !l.found {
		return nil
	}
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	files, err := tree.Open(root)
	if err != nil {
		return err
	}
	defer files.Close()
	if err = ensureDirectory(files, path.Dir(l.path), anyOwner); err == nil {
		err = files.Put(l.path, tree.Node{Kind: tree.File, Mode: 0o600, Owner: anyOwner, Data: data})
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", ledgerPath, err)
	}
	return files.Commit(ctx)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
