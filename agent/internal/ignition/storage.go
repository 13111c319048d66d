package ignition

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/agent/internal/prepare/kubeletenv"
)

// entry is one of the config's files, directories or links. want says what should stand where old does.
type entry struct {
	types.Node
	// mode is nil if the entry gives none.
	mode        *int
	isDirectory bool
	last        bool
	want        func(name string, old tree.Node) (tree.Node, error)
}

// stageStorage goes shallow first, and hard links last, as Ignition does.
func (p *plan) stageStorage() {
	var entries []entry
	storage := p.bundle.Config.Storage
	for _, d := range storage.Directories {
		want := func(name string, old tree.Node) (tree.Node, error) { return p.directory(d, name, old) }
		entries = append(entries, entry{Node: d.Node, mode: d.Mode, isDirectory: true, want: want})
	}
	for _, f := range storage.Files {
		want := func(name string, old tree.Node) (tree.Node, error) { return p.file(f, name, old) }
		entries = append(entries, entry{Node: f.Node, mode: f.Mode, want: want})
	}
	for _, l := range storage.Links {
		want := func(name string, old tree.Node) (tree.Node, error) { return p.link(l, name, old) }
		entries = append(entries, entry{Node: l.Node, last: util.IsTrue(l.Hard), want: want})
	}
	rank := func(e entry) int {
		if e.last {
			return math.MaxInt
		}
		return e.Depth()
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(rank(a), rank(b)) })
	for _, e := range entries {
		p.check(e.Path, p.stage(e))
	}
}

func (p *plan) stage(e entry) error {
	name, err := p.tree.Resolve(e.Path)
	if err != nil || p.comparing && name == hostsPath {
		return err
	}
	if other, taken := p.entries[name]; taken {
		return fmt.Errorf("a link makes it the same path as %s", other)
	}
	p.entries[name] = e.Path
	old, err := p.tree.Stat(name)
	if err != nil {
		return err
	}
	if _, isOwned := p.ledger.Owned[name]; p.comparing && isOwned && old.Kind == tree.Dir {
		return errors.New("a directory is in its place; remove that")
	}
	if !e.isDirectory && (strings.HasPrefix(ledgerPath+"/", name+"/") || strings.HasPrefix(p.ledger.path+"/", name+"/")) {
		return fmt.Errorf("it would displace %s, which the agent needs", ledgerPath)
	}
	if old.Kind == tree.Dir && !e.isDirectory && !p.comparing && (util.IsTrue(e.Overwrite) || p.madeDirectory(name)) {
		if err := p.vacate(name); err != nil {
			return err
		}
		old = tree.Node{}
	}
	node, err := e.want(name, old)
	if err == nil && node.Kind != tree.Dir {
		err = p.own(e.Path, name, old)
	}
	if err != nil {
		return err
	}
	if node.Kind != tree.HardLink {
		if node, err = p.withOwner(node, e); err != nil {
			return err
		}
	}
	return p.tree.Put(name, node)
}

// mayReplace reports whether the config may put something new at name, and claims the path if it is free.
func (p *plan) mayReplace(n types.Node, name string, old tree.Node) bool {
	if old.Kind == tree.Absent {
		p.ledger.Made[name] = true
	}
	return old.Kind != tree.Dir && (util.IsTrue(n.Overwrite) || p.ledger.Made[name])
}

func occupied(old tree.Node) error {
	return fmt.Errorf("a different %s is there already, and overwrite is not true; set it, or remove the %[1]s", old.Kind)
}

func (p *plan) file(f types.File, name string, old tree.Node) (tree.Node, error) {
	if f.Path == kubeletenv.Path {
		current, err := p.tree.Read(name)
		if rest, own := kubeletenv.Split(current); own != nil {
			return p.fileWithCredentials(f, name, old, rest, own)
		} else if err != nil {
			return old, err
		}
	}
	contents := p.bundle.Files[f.Path]
	node := tree.Node{Kind: tree.File, Mode: 0o644, Owner: p.newOwner(name)}
	if contents.Data != nil {
		node.Data = contents.Data
		if len(contents.Append) > 0 {
			node.Data = bytes.Join(append([][]byte{contents.Data}, contents.Append...), nil)
		}
		if before, ok := p.accepted(name, node); ok && !util.IsTrue(f.Overwrite) && old.Kind != tree.Dir {
			node.Mode, node.Owner = before.Mode, before.Owner
		} else if !p.mayReplace(f.Node, name, old) {
			if same, err := p.tree.Holds(name, node.Data); !same {
				return node, cmp.Or(err, occupied(old))
			}
			node.Mode, node.Owner = old.Mode, old.Owner
		}
		return p.withMode(node, f.Mode, f.Path), nil
	}

	switch old.Kind {
	case tree.Absent:
		node.Data = []byte{}
	case tree.File:
		node.Mode, node.Owner = old.Mode, old.Owner
	default:
		return node, fmt.Errorf("a %s is there, and an entry without contents needs a regular file", old.Kind)
	}
	if len(contents.Append) > 0 {
		current, err := p.tree.Read(name)
		if err != nil {
			return node, err
		}
		node.Data, node.Edited = p.ledger.extend(name, current, contents.Append), true
	}
	return p.withMode(node, f.Mode, f.Path), nil
}

// fileWithCredentials applies an entry to the rest of the file, so that the role's credentials stay, and stay private.
func (p *plan) fileWithCredentials(f types.File, name string, old tree.Node, rest, own []byte) (tree.Node, error) {
	contents := p.bundle.Files[f.Path]
	node := tree.Node{Kind: tree.File, Mode: kubeletenv.Mode, Owner: old.Owner}
	if contents.Data == nil {
		node.Data = kubeletenv.Join(p.ledger.extend(name, rest, contents.Append), own)
		return node, nil
	}
	node.Data = kubeletenv.Join(bytes.Join(append([][]byte{contents.Data}, contents.Append...), nil), own)
	if len(rest) == 0 {
		old = tree.Node{}
	}
	if !p.mayReplace(f.Node, name, old) && !bytes.Equal(node.Data, kubeletenv.Join(rest, own)) {
		return node, occupied(old)
	}
	return node, nil
}

// directory never empties one that exists: on a booted host it may hold packages' files, a mounted volume or live data.
func (p *plan) directory(d types.Directory, name string, old tree.Node) (tree.Node, error) {
	node := tree.Node{Kind: tree.Dir, Mode: 0o755, Owner: p.newOwner(name)}
	switch {
	case util.IsTrue(d.Overwrite) || old.Kind == tree.Absent:
	case old.Kind == tree.Dir:
		node.Mode, node.Owner = old.Mode, old.Owner
	case !p.ledger.Made[name]:
		return node, occupied(old)
	}
	p.setgid[name] = d.Mode != nil && *d.Mode&syscall.S_ISGID != 0
	return p.withMode(node, d.Mode, d.Path), nil
}

func (p *plan) link(l types.Link, name string, old tree.Node) (tree.Node, error) {
	if !util.IsTrue(l.Hard) {
		node := tree.Node{Kind: tree.Symlink, Target: *l.Target, Owner: p.newOwner(name)}
		if before, ok := p.accepted(name, node); ok && !util.IsTrue(l.Overwrite) && old.Kind != tree.Dir {
			return before, nil
		}
		if p.mayReplace(l.Node, name, old) {
			return node, nil
		}
		if old.Kind != tree.Symlink || path.Clean(old.Target) != path.Clean(node.Target) {
			return node, occupied(old)
		}
		return old, nil
	}
	target, err := p.tree.Resolve(*l.Target)
	if err != nil {
		return tree.Node{}, err
	}
	switch shared, err := p.tree.Stat(target); {
	case err != nil:
		return tree.Node{}, err
	case shared.Kind == tree.Absent || shared.Kind == tree.Dir || target == name:
		return tree.Node{}, errors.New("its target " + *l.Target + " is not another file that exists")
	case !p.mayReplace(l.Node, name, old) && !p.tree.Linked(name, target):
		return tree.Node{}, occupied(old)
	}
	return tree.Node{Kind: tree.HardLink, Target: target}, nil
}

// ensureDirectory stages a private directory at name, unless there is a directory. It follows no link there.
func ensureDirectory(files *tree.Tree, name string, owner tree.Owner) error {
	switch old, err := files.Stat(name); {
	case err != nil || old.Kind == tree.Dir:
		return err
	case old.Kind != tree.Absent:
		return fmt.Errorf("%s is a %s, not a directory", name, old.Kind)
	}
	return files.Put(name, tree.Node{Kind: tree.Dir, Mode: 0o700, Owner: owner})
}
