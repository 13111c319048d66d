package ignition

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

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
	// Directories are those that a config made, as entries or to hold one.
	Directories map[string]bool `json:"directories,omitempty"`
	// Pending are the changed files of sysctl.d and its kin that have yet to take effect.
	Pending []string `json:"pending,omitempty"`
	// Owned, by resolved path, and Units are those of the held config and, until they are undone, of the one before.
	Owned map[string]owned    `json:"owned,omitempty"`
	Units map[string]heldUnit `json:"units,omitempty"`
	// Logins are the held config's and, until they are withdrawn, those of the one before.
	Logins logins `json:"logins,omitzero"`
	// Cutting has the digest of each file from which appended pieces are about to be cut. With another, they were.
	Cutting map[string]string `json:"cutting,omitempty"`
	// Stale are the units that a restore has yet to see to. True means that one may have read other contents.
	Stale map[string]bool `json:"stale,omitempty"`

	// Reload are those that it has yet to reload.
	Reload []string `json:"reload,omitempty"`
	// path is the resolved ledgerPath, and found says that the file was there.
	path  string
	found bool
	// planned are the appends of this run.
	planned map[string]appended
}

func loadLedger(files *tree.Tree) (*ledger, error) {
	l := &ledger{Version: ledgerVersion, Made: map[string]bool{}, Appends: map[string]appended{}, planned: map[string]appended{},
		Owned: map[string]owned{}, Units: map[string]heldUnit{}, Stale: map[string]bool{}}
	var data []byte
	var err error
	l.path, err = files.Follow(ledgerPath)
	if err == nil {
		data, err = files.Read(l.path)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot read %s: %w; run this as root", ledgerPath, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", ledgerPath, err)
	}
	l.found = data != nil
	if l.found {
		err = json.Unmarshal(data, l)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w; restore it, or remove it: appends then repeat once, "+
			"and the files that a config made are guarded like any others", ledgerPath, err)
	case l.Version != ledgerVersion || l.Made == nil || l.Appends == nil || l.Owned == nil || l.Units == nil || l.Stale == nil:
		return nil, fmt.Errorf("cannot read %s: it has format %d, and this agent knows only %d", ledgerPath, l.Version, ledgerVersion)
	}
	if l.Directories == nil {
		l.Directories = map[string]bool{}
	}
	if l.Cutting == nil {
		l.Cutting = map[string]string{}
	}
	return l, nil
}

func (l *ledger) empty() bool {
	paths := len(l.Made) + len(l.Directories) + len(l.Appends) + len(l.Owned)
	return paths+len(l.Units)+len(l.Logins.Keys)+len(l.Logins.Passwords) == 0 && l.Pending == nil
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
	err = ensureDirectory(files, path.Dir(l.path), anyOwner)
	if err == nil {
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

// mayReplace reports whether the config may put something new at name, and claims the path if it is free.
func (l *ledger) mayReplace(n types.Node, name string, old tree.Node) bool {
	if old.Kind == tree.Absent {
		l.Made[name] = true
	}
	return old.Kind != tree.Dir && (util.IsTrue(n.Overwrite) || l.Made[name])
}

// accepted returns the file or link that was at name already, if it is just what the config wants there.
func (l *ledger) accepted(name string, want tree.Node) (tree.Node, bool) {
	before := l.Owned[name].Before
	return before.node(), before.Kind == want.Kind && path.Clean(before.Target) == path.Clean(want.Target) &&
		(want.Kind != tree.File || before.Digest == digest(want.Data))
}
