package ignition

import (
	"fmt"
	"path"
	"strings"

	"github.com/muster/muster/agent/internal/ignition/tree"
)

// claimDirectories notes in the ledger the directories that are about to be made.
func (p *plan) claimDirectories() {
	for _, change := range p.tree.Changes() {
		if change.New.Kind == tree.Dir && change.Old.Kind != tree.Dir {
			p.ledger.Directories[change.Path] = true
		}
	}
}

// madeDirectory reports whether a config made a directory. The ledger of an earlier agent lists none,
// so one counts too if a config made something in it.
func (p *plan) madeDirectory(name string) bool {
	if p.ledger.Directories[name] {
		return true
	}
	for made := range p.ledger.Made {
		if strings.HasPrefix(made, name+"/") {
			return true
		}
	}
	return false
}

// vacate stages the removal of all that is in a directory, so that a file or link can take its place.
// Anything that no config made may be live data, and is a conflict.
func (p *plan) vacate(dir string) error {
	inside, err := p.tree.List(dir)
	if err != nil {
		return err
	}
	for _, name := range inside {
		node, err := p.tree.Stat(name)
		switch {
		case err != nil:
			return err
		case p.entries[name] != "":
			continue // this config needs it, which the tree reports
		case node.Kind == tree.Dir && p.madeDirectory(name):
			err = p.vacate(name)
		case node.Kind == tree.Dir || !p.madeFile(name):
			err = fmt.Errorf("a directory is there, and holds %s, which no config made; move that away, or change the config", name)
		}
		if err == nil {
			err = p.tree.Put(name, tree.Node{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// madeFile reports whether a file or link holds only what a config gave. One without contents is for others to write to.
func (p *plan) madeFile(name string) bool {
	return p.ledger.Made[name] && p.ledger.Owned[name].Only == "" || path.Base(name) == tree.TempName
}
