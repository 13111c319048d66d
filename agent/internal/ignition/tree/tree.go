// Package tree stages changes to the files below a root, and then makes them one atomic step at a time.
//
// Paths are absolute, as a process confined to the root would see them. No path or link leads out of it.
package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// maxRead is the size of the largest file that Read takes from the disk.
const maxRead = 256 << 20

// Kind is what stands at a path.
type Kind string

// The kinds of node. HardLink is only ever staged; on the disk it is its target's kind.
const (
	Absent   Kind = ""
	File     Kind = "file"
	Dir      Kind = "directory"
	Symlink  Kind = "link"
	HardLink Kind = "hard link"
	Special  Kind = "special file"
)

// Owner is a user and a group. A negative id is left to the kernel.
type Owner struct{ UID, GID int }

// Node is a file, directory or link.
type Node struct {
	Kind Kind
	// Mode holds chmod's twelve bits.
	Mode uint32
	Owner
	// Data is a staged file's contents. Nil keeps those on the disk.
	Data []byte
	// Edited means that Data continues the file on the disk, whose ACL and extended attributes stay.
	Edited bool
	// Target is a symbolic link's text, or the resolved path that a hard link shares.
	Target string

	info fs.FileInfo // nil unless the node is on the disk
}

// Tree is the disk with the staged changes laid over it. Every method but Resolve and Follow takes a resolved path.
type Tree struct {
	root   *os.Root
	staged map[string]*Change
	order  []string
	mounts []string // nil until a change needs them
}

// Open returns the tree below dir, with nothing staged.
func Open(dir string) (*Tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the root: %w", err)
	}
	return &Tree{root: root, staged: map[string]*Change{}}, nil
}

// Close releases the root.
func (t *Tree) Close() { _ = t.root.Close() }

// Reset drops all that is staged.
func (t *Tree) Reset() { t.staged, t.order = map[string]*Change{}, nil }

// Resolve follows the links in all but the last element of name.
func (t *Tree) Resolve(name string) (string, error) {
	name = path.Join("/", name)
	dir, err := t.Follow(path.Dir(name))
	return path.Join(dir, path.Base(name)), err
}

// Follow follows every link in name.
func (t *Tree) Follow(name string) (string, error) {
	return securejoin.SecureJoinVFS("/", name, linkView{t})
}

// Stat returns what will stand at name. Nothing there is not an error.
func (t *Tree) Stat(name string) (Node, error) {
	if change := t.staged[name]; change != nil {
		return change.New, nil
	}
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		if change := t.staged[dir]; change != nil && (change.Old.Kind != Dir || change.New.Kind != Dir) {
			return Node{}, nil
		}
	}
	info, err := t.root.Lstat("." + name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return Node{}, nil
	} else if err != nil {
		return Node{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	node := Node{Kind: Special, Mode: stat.Mode & 0o7777, Owner: Owner{int(stat.Uid), int(stat.Gid)}, info: info}
	switch info.Mode().Type() {
	case 0:
		node.Kind = File
	case fs.ModeDir:
		node.Kind = Dir
	case fs.ModeSymlink:
		node.Kind = Symlink
		node.Target, err = t.root.Readlink("." + name)
	}
	return node, err
}

// Read returns what the file at name will hold, or nil if there will be no file.
func (t *Tree) Read(name string) ([]byte, error) {
	node, err := t.Stat(name)
	switch {
	case node.Kind == HardLink:
		return t.Read(node.Target)
	case err != nil || node.Kind != File:
		return nil, err
	case node.Data != nil:
		return node.Data, nil
	}
	return t.readDisk(name, node.info)
}

// ReadFollowing is Read for a path that is not resolved.
func (t *Tree) ReadFollowing(name string) ([]byte, error) {
	name, err := t.Follow(name)
	if err != nil {
		return nil, err
	}
	return t.Read(name)
}

func (t *Tree) readDisk(name string, seen fs.FileInfo) ([]byte, error) {
	if seen.Size() > maxRead {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxRead>>20)
	}
	file, err := t.root.OpenFile("."+name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !os.SameFile(info, seen) {
		return nil, fmt.Errorf("%s changed while it was being read", name)
	}
	return io.ReadAll(io.LimitReader(file, maxRead))
}

// Holds reports whether name will be a file with exactly these contents.
func (t *Tree) Holds(name string, data []byte) (bool, error) {
	node, err := t.Stat(name)
	if err != nil || node.Kind != File {
		return false, err
	}
	return t.holds(name, node, data)
}

func (t *Tree) holds(name string, file Node, data []byte) (bool, error) {
	if file.Data != nil {
		return bytes.Equal(file.Data, data), nil
	}
	if file.info.Size() != int64(len(data)) {
		return false, nil
	}
	have, err := t.readDisk(name, file.info)
	return err == nil && bytes.Equal(have, data), err
}

// Linked reports whether name and target will be one file without a new link being made.
func (t *Tree) Linked(name, target string) bool {
	node, err := t.Stat(name)
	return err == nil && t.shares(node, target)
}

func (t *Tree) shares(node Node, target string) bool {
	other, err := t.Stat(target)
	if change := t.staged[target]; change != nil {
		if change.Replaced {
			return false
		}
		other = change.Old
	}
	return err == nil && node.info != nil && other.info != nil && os.SameFile(node.info, other.info)
}

// List returns the sorted paths that will be in the directory name.
func (t *Tree) List(name string) ([]string, error) {
	node, err := t.Stat(name)
	if err != nil || node.Kind != Dir {
		return nil, err
	}
	if change := t.staged[name]; change != nil {
		node = change.Old
	}
	found := map[string]bool{}
	if node.Kind == Dir {
		entries, err := fs.ReadDir(t.root.FS(), path.Join(".", name))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			found[path.Join(name, entry.Name())] = true
		}
	}
	for staged, change := range t.staged {
		if path.Dir(staged) == name {
			found[staged] = change.New.Kind != Absent
		}
	}
	maps.DeleteFunc(found, func(_ string, there bool) bool { return !there })
	return slices.Sorted(maps.Keys(found)), nil
}

// linkView shows securejoin the staged tree. All that it asks is whether a path is a link, and to where.
type linkView struct{ tree *Tree }

type linkInfo struct {
	fs.FileInfo
	mode fs.FileMode
}

func (i linkInfo) Mode() fs.FileMode { return i.mode }

func (v linkView) Lstat(name string) (fs.FileInfo, error) {
	node, err := v.tree.Stat(path.Clean(name))
	if node.Kind == Symlink {
		return linkInfo{mode: fs.ModeSymlink}, err
	}
	return linkInfo{}, err
}

func (v linkView) Readlink(name string) (string, error) {
	node, err := v.tree.Stat(path.Clean(name))
	return node.Target, err
}
