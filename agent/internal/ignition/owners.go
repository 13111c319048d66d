package ignition

import (
	"errors"
	"fmt"
	"os"
	"path"
	"syscall"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/ignition/accounts"
	"github.com/muster/muster/agent/internal/ignition/tree"
)

var anyOwner = tree.Owner{UID: -1, GID: -1}

// owners works out the owner and the mode that each path gets.
type owners struct {
	Options
	tree    *tree.Tree
	remarks *remarks
	// accounts are the host's, as the config will leave them.
	accounts accounts.Database
	// setgid has the directories whose entries set that bit.
	setgid map[string]bool
}

func (o *owners) withMode(node tree.Node, mode *int, name string) tree.Node {
	if mode == nil {
		return node
	}
	node.Mode = uint32(*mode)
	needed := uint32(0o400)
	if node.Kind == tree.Dir {
		needed = 0o700
	}
	if !privileged() && !o.DryRun && node.Mode&needed != needed {
		node.Mode |= needed
		o.remarks.note("kept the owner's access to %s: only root could do without it", name)
	}
	return node
}

// withOwner gives a node the entry's owner. A program never comes to run as someone whom the config did not choose.
func (o *owners) withOwner(node tree.Node, e entry) (tree.Node, error) {
	const setID = syscall.S_ISUID | syscall.S_ISGID
	owner, err := o.owner(e.Node, node.Owner)
	switch {
	case node.Kind != tree.File || node.Mode&setID == 0:
	case e.mode == nil && owner != node.Owner:
		// The bits were meant for the former owner, and chown too would clear them.
		node.Mode &^= setID
	case o.process() && namesOwner(e.Node):
		node.Mode &^= setID
		o.remarks.note("dropped the setuid and setgid bits of %s: a process node cannot give it its owner", e.Path)
	}
	node.Owner = owner
	return node, err
}

// newOwner returns the owner of a new node whose entry names none.
// Below a directory that the config makes setgid, it has that directory's group.
func (o *owners) newOwner(name string) tree.Owner {
	owner := o.defaultOwner()
	for dir := path.Dir(name); dir != "/" && owner != anyOwner; dir = path.Dir(dir) {
		node, err := o.tree.Stat(dir)
		if err != nil || node.Kind == tree.Dir && node.Mode&syscall.S_ISGID == 0 {
			break
		}
		if o.setgid[dir] {
			owner.GID = node.GID
			break
		}
	}
	return owner
}

func (o *owners) defaultOwner() tree.Owner {
	if privileged() && !o.process() {
		return tree.Owner{}
	}
	return anyOwner
}

func namesOwner(n types.Node) bool {
	return n.User != (types.NodeUser{}) || n.Group != (types.NodeGroup{})
}

// owner lays the entry's user and group over base. Without root, whoever runs the engine stands in for root.
func (o *owners) owner(n types.Node, base tree.Owner) (tree.Owner, error) {
	if o.process() {
		if namesOwner(n) {
			o.remarks.note("left out the owners of files: a process node has no accounts")
		}
		return base, nil
	}
	uid, gid := n.User.ID, n.Group.ID
	if util.NotEmpty(n.User.Name) {
		user, ok := o.accounts.Users[*n.User.Name]
		if !ok {
			return base, fmt.Errorf("this host has no user %s; install the package that makes it, or add it under passwd.users", *n.User.Name)
		}
		uid = &user.UID
	}
	if util.NotEmpty(n.Group.Name) {
		group, ok := o.accounts.Groups[*n.Group.Name]
		if !ok {
			return base, fmt.Errorf("this host has no group %s; add it under passwd.groups", *n.Group.Name)
		}
		gid = &group.GID
	}
	set := func(id, want *int, own int) error {
		switch {
		case want == nil || !privileged() && *want == 0:
		case privileged() || o.DryRun || *want == own:
			*id = *want
		default:
			return errors.New("only root can give it that owner")
		}
		return nil
	}
	if err := set(&base.UID, uid, os.Geteuid()); err != nil {
		return base, err
	}
	err := set(&base.GID, gid, os.Getegid())
	return base, err
}
