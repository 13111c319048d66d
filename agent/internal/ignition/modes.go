package ignition

import (
	"path"
	"syscall"

	"github.com/muster/muster/agent/internal/ignition/tree"
)

func (p *plan) withMode(node tree.Node, mode *int, name string) tree.Node {
	if mode == nil {
		return node
	}
	node.Mode = uint32(*mode)
	needed := uint32(0o400)
	if node.Kind == tree.Dir {
		needed = 0o700
	}
	if !p.privileged && !p.DryRun && node.Mode&needed != needed {
		node.Mode |= needed
		p.note("kept the owner's access to %s: only root could do without it", name)
	}
	return node
}

// withOwner gives a node the entry's owner. A program never comes to run as someone whom the config did not choose.
func (p *plan) withOwner(node tree.Node, e entry) (tree.Node, error) {
	const setID = syscall.S_ISUID | syscall.S_ISGID
	owner, err := p.owner(e.Node, node.Owner)
	switch {
	case node.Kind != tree.File || node.Mode&setID == 0:
	case e.mode == nil && owner != node.Owner:
		// The bits were meant for the former owner, and chown too would clear them.
		node.Mode &^= setID
	case p.process && namesOwner(e.Node):
		node.Mode &^= setID
		p.note("dropped the setuid and setgid bits of %s: a process node cannot give it its owner", e.Path)
	}
	node.Owner = owner
	return node, err
}

// newOwner returns the owner of a new node whose entry names none.
// Below a directory that the config makes setgid, it has that directory's group.
func (p *plan) newOwner(name string) tree.Owner {
	owner := p.defaultOwner()
	for dir := path.Dir(name); dir != "/" && owner != anyOwner; dir = path.Dir(dir) {
		node, err := p.tree.Stat(dir)
		if err != nil || node.Kind == tree.Dir && node.Mode&syscall.S_ISGID == 0 {
			break
		}
		if p.setgid[dir] {
			owner.GID = node.GID
			break
		}
	}
	return owner
}
