package ignition

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/wire"
)

// originalsDir has, by digest, the files that a held config has replaced.
const originalsDir = wire.AgentStateDir + "/originals"

// owned is a file or link of a held config, and what to put there when a later config drops it.
type owned struct {
	// As is its path in the config.
	As     string   `json:"as"`
	Before original `json:"before,omitzero"`
	// Only is set where the config gives no contents. The file goes only if it still has this digest.
	Only string `json:"only,omitempty"`
}

// original is what stood at a path before any held config named it.
type original struct {
	Kind   tree.Kind `json:"kind"`
	Mode   uint32    `json:"mode,omitempty"`
	UID    int       `json:"uid"`
	GID    int       `json:"gid"`
	Digest string    `json:"digest,omitempty"`
	Target string    `json:"target,omitempty"`
}

func (o original) node() tree.Node {
	return tree.Node{Kind: o.Kind, Mode: o.Mode, Owner: tree.Owner{UID: o.UID, GID: o.GID}, Target: o.Target}
}

// ownPaths returns the config's paths for its files, links, units and drop-ins.
func ownPaths(config types.Config) map[string]bool {
	paths := map[string]bool{}
	for _, f := range config.Storage.Files {
		paths[f.Path] = true
	}
	for _, l := range config.Storage.Links {
		paths[l.Path] = true
	}
	for _, u := range config.Systemd.Units {
		if util.IsTrue(u.Mask) || util.NotEmpty(u.Contents) {
			paths[path.Join(ignconfig.UnitDir, u.Name)] = true
		}
		for _, dropin := range u.Dropins {
			if dropin.Contents != nil {
				paths[path.Join(ignconfig.UnitDir, u.Name+".d", dropin.Name)] = true
			}
		}
	}
	return paths
}

// pruner keeps what a held config displaces, and puts that back when a later config drops the path.
type pruner struct {
	Options
	bundle  *fetch.Bundle
	tree    *tree.Tree
	ledger  *ledger
	remarks *remarks
	owners  *owners
	// kept has the config's resolved paths, and originals the contents that it displaces, by digest.
	kept      map[string]bool
	originals map[string][]byte
	// cut has the keys of the appended pieces that go, by resolved path.
	cut map[string][]string
}

// own records that the config is about to put a file or link in the place of old.
func (p *pruner) own(as, name string, old tree.Node) error {
	if !p.Hold {
		return nil
	}
	entry, known := p.ledger.Owned[name]
	contents, isFile := p.bundle.Files[as]
	shared := isFile && contents.Data == nil
	if shared && !known && old.Kind != tree.Absent {
		return nil
	}
	entry.As, entry.Only = as, ""
	if shared {
		entry.Only = digest(bytes.Join(contents.Append, nil))
	}
	if !known && (old.Kind == tree.File || old.Kind == tree.Symlink) {
		entry.Before = original{Kind: old.Kind, Mode: old.Mode, UID: old.UID, GID: old.GID, Target: old.Target}
	}
	if !known && old.Kind == tree.File {
		data, err := p.tree.Read(name)
		if err != nil {
			return fmt.Errorf("cannot keep a copy of the file that is there: %w", err)
		}
		data, _ = p.Shared.Split(as, data)
		if before, after, found, err := cutKeys(string(data)); path.Base(name) == authorizedKeys && found && err == nil {
			// Keys that are withdrawn meanwhile must not come back with the copy.
			data = []byte(before + after)
		}
		entry.Before.Digest = digest(data)
		p.originals[entry.Before.Digest] = data
	}
	if entry.Before.Kind == tree.Absent && !shared {
		p.ledger.Made[name] = true
	}
	p.ledger.Owned[name], p.kept[name] = entry, true
	return nil
}

// prune stages the undoing of each path that an earlier held config had and that drop picks.
func (p *pruner) prune(drop func(name string, entry owned) bool) {
	for _, name := range slices.Sorted(maps.Keys(p.ledger.Owned)) {
		if entry := p.ledger.Owned[name]; drop(name, entry) {
			p.remarks.check(name, p.giveBack(name, entry))
		}
	}
}

func (p *pruner) giveBack(name string, entry owned) error {
	// A link above it or a directory in its place leads to what is not the config's.
	if resolved, err := p.tree.Resolve(name); err != nil || resolved != name {
		return err
	}
	if now, err := p.tree.Stat(name); err != nil || now.Kind == tree.Dir {
		return err
	}
	var current []byte
	var err error
	if entry.Only != "" || entry.As == p.Shared.Path {
		current, err = p.tree.Read(name)
		if err != nil || entry.Only != "" && digest(current) != entry.Only {
			return err
		}
	}
	node := entry.Before.node()
	if node.Kind == tree.File {
		node.Data, err = p.tree.ReadFollowing(originalsDir + "/" + entry.Before.Digest)
		if err != nil {
			return err
		} else if node.Data == nil {
			p.remarks.note("left %s as it is: the copy of the file that it replaced is lost", name)
			return nil
		}
	}
	if _, lines := p.Shared.Split(entry.As, current); lines != nil {
		node = tree.Node{Kind: tree.File, Mode: p.Shared.Mode, Owner: p.owners.defaultOwner(), Data: p.Shared.Join(node.Data, lines)}
	}
	return p.tree.Put(name, node)
}

func (p *pruner) saveOriginals() error {
	for sum, data := range p.originals {
		if _, err := host.WriteFile(p.Host, originalsDir+"/"+sum, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// forgetPruned comes after the writes: until then, a run after a kill must find the old config's paths in the ledger.
func (p *plan) forgetPruned(ctx context.Context) error {
	needed := map[string]bool{}
	for name, entry := range p.ledger.Owned {
		if p.pruner.kept[name] {
			needed[entry.Before.Digest] = true
		} else {
			delete(p.ledger.Owned, name)
			delete(p.ledger.Made, name)
		}
	}
	for name, u := range p.ledger.Units {
		if !p.named[name] {
			p.ledger.Units[name] = heldUnit{Changes: u.Changes, Gone: true}
		}
	}
	p.ledger.forgetCutPieces(p.pruner.cut)
	p.ledger.Logins = logins{}
	if !p.process() {
		p.ledger.Logins.add(p.bundle.Config.Passwd)
	}
	if err := p.ledger.save(ctx, p.Host.Root(), false); err != nil {
		return err
	}
	var err error
	for _, name := range host.List(p.Host, originalsDir, "*") {
		if !needed[path.Base(name)] {
			err = errors.Join(err, host.Remove(p.Host, name))
		}
	}
	return err
}
