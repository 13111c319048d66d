package tree

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// The kernel's limits, in bytes.
const (
	maxName = 255
	maxPath = 4095
)

// Change is the difference at one path between the disk and what is staged.
type Change struct {
	Path     string
	Old, New Node
	// Replaced is set when New takes the place of Old, and not only gives it another mode or owner.
	Replaced bool
}

// Put stages node at name, with any directories that are missing above it. An Absent node removes what is there.
// Only an empty directory gives way to another kind.
func (t *Tree) Put(name string, node Node) error {
	switch base := path.Base(name); {
	case name == "/" || base == TempName && node.Kind != Absent:
		return fmt.Errorf("the name %s is reserved", base)
	case len(base) > maxName || len(name) > maxPath || len(node.Target) > maxPath:
		return fmt.Errorf("a name is over %d bytes, or a path over %d", maxName, maxPath)
	}
	if node.Kind != Absent {
		if err := t.putParent(path.Dir(name)); err != nil {
			return err
		}
	}
	current, err := t.Stat(name)
	if err != nil {
		return err
	}
	if current.Kind == Dir && node.Kind != Dir {
		inside, err := t.List(name)
		if err != nil {
			return err
		}
		if len(inside) > 0 {
			return fmt.Errorf("%s must stay a directory, to hold %s", name, inside[0])
		}
	}
	change := Change{Path: name, Old: current, New: node}
	if earlier := t.staged[name]; earlier != nil {
		change.Old = earlier.Old
	}
	change.Replaced, err = t.replaces(change)
	if err != nil {
		return err
	}
	if change.Replaced && change.Old.Kind != Absent {
		if err := t.checkUnmounted(name); err != nil {
			return err
		}
	}
	if t.staged[name] == nil {
		t.order = append(t.order, name)
	}
	if node.Kind == File && node.Data == nil {
		change.New.info = change.Old.info
	}
	t.staged[name] = &change
	return nil
}

func (t *Tree) putParent(dir string) error {
	switch node, err := t.Stat(dir); {
	case err != nil || node.Kind == Dir:
		return err
	case node.Kind != Absent:
		return fmt.Errorf("%s is a %s, not a directory", dir, node.Kind)
	}
	if err := t.putParent(path.Dir(dir)); err != nil {
		return err
	}
	above, err := t.Stat(path.Dir(dir))
	if err != nil {
		return err
	}
	node := Node{Kind: Dir, Mode: 0o755, Owner: Owner{-1, -1}}
	if above.Mode&syscall.S_ISGID != 0 {
		// The bit and the group pass down. Not every file system sees to that.
		node.Mode |= syscall.S_ISGID
		node.GID = above.GID
	}
	return t.Put(dir, node)
}

func (t *Tree) replaces(c Change) (bool, error) {
	switch {
	case c.New.Kind == HardLink:
		return !t.shares(c.Old, c.New.Target), nil
	case c.New.Kind != c.Old.Kind:
		return true, nil
	case c.New.Kind == File && c.New.Data != nil:
		same, err := t.holds(c.Path, c.Old, c.New.Data)
		return !same, err
	}
	return c.New.Target != c.Old.Target, nil
}

// Changes returns what differs from the disk, parents before their children.
func (t *Tree) Changes() []Change {
	var changes []Change
	for _, name := range t.order {
		if c := *t.staged[name]; c.Replaced || c.newMode() || c.newOwner() {
			changes = append(changes, c)
		}
	}
	return changes
}

// Paths returns every staged path that will exist, changed or not, and the directories above them.
func (t *Tree) Paths() []string {
	var paths []string
	for _, name := range t.order {
		for ; name != "/" && (t.staged[name] == nil || t.staged[name].New.Kind != Absent); name = path.Dir(name) {
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (c Change) newMode() bool {
	return (c.New.Kind == File || c.New.Kind == Dir) && c.New.Mode != c.Old.Mode
}

func (c Change) newOwner() bool {
	differs := func(want, have int) bool { return want != -1 && want != have }
	return c.New.Kind != Absent && c.New.Kind != HardLink && (differs(c.New.UID, c.Old.UID) || differs(c.New.GID, c.Old.GID))
}

// String describes the change on one line, without any contents.
func (c Change) String() string {
	verb, kind, details := "change", c.New.Kind, []string(nil)
	switch {
	case c.New.Kind == Absent:
		return fmt.Sprintf("remove %s %s", c.Old.Kind, c.Path)
	case c.Old.Kind == Absent:
		verb = "create"
	case c.Old.Kind != kind:
		details = append(details, "in place of a "+string(c.Old.Kind))
	}
	fresh := c.Old.Kind != kind
	detail := func(changed bool, label, old, next string) {
		if fresh {
			details = append(details, label+" "+next)
		} else if changed {
			details = append(details, label+" "+old+" -> "+next)
		}
	}
	switch kind {
	case File:
		if fresh {
			details = append(details, fmt.Sprintf("size %d", len(c.New.Data)))
		} else if c.Replaced {
			details = append(details, fmt.Sprintf("new contents, size %d -> %d", c.Old.info.Size(), len(c.New.Data)))
		}
		fallthrough
	case Dir:
		detail(c.newMode(), "mode", fmt.Sprintf("%04o", c.Old.Mode), fmt.Sprintf("%04o", c.New.Mode))
	default:
		detail(c.Replaced, "target", c.Old.Target, c.New.Target)
	}
	if c.newOwner() {
		detail(true, "owner", describeOwner(c.Old.Owner), describeOwner(c.New.Owner))
	}
	return fmt.Sprintf("%s %s %s (%s)", verb, kind, c.Path, strings.Join(details, ", "))
}

// describeOwner gives uid:gid, with a question mark for an id that is not known yet.
func describeOwner(o Owner) string {
	id := func(n int) string {
		if n < 0 {
			return "?"
		}
		return strconv.Itoa(n)
	}
	return id(o.UID) + ":" + id(o.GID)
}

// Drift describes the change from the other side: what has become of a path that once was as New. It gives no contents.
func (c Change) Drift() string {
	var details []string
	switch {
	case c.Old.Kind == Absent:
		return "removed"
	case c.New.Kind == Absent:
		return "added"
	case c.New.Kind == HardLink:
		return "not linked to the config's file"
	case c.Old.Kind != c.New.Kind:
		return "replaced by a " + string(c.Old.Kind)
	case c.Replaced && c.New.Kind == Symlink:
		details = append(details, "target changed")
	case c.Replaced:
		details = append(details, "contents changed")
	}
	if c.newMode() {
		details = append(details, fmt.Sprintf("mode %04o, not %04o", c.Old.Mode, c.New.Mode))
	}
	if c.newOwner() {
		details = append(details, "owner "+describeOwner(c.Old.Owner)+", not "+describeOwner(c.New.Owner))
	}
	return strings.Join(details, "; ")
}
