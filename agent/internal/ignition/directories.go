package ignition

import (
	"fmt"
	"path"
	"strings"

	"github.com/muster/muster/agent/internal/ignition/tree"
)

// claimDirectories notes in the ledger the directories that are about to be made.
func (l *ledger) claimDirectories(changes []tree.Change) {
	for _, change := range changes {
		if change.New.Kind == tree.Dir && change.Old.Kind != tree.Dir {
			l.Directories[change.Path] = true
		}
	}
}

// madeDirectory reports whether a config made a directory. The ledger of an earlier agent lists none,
// so one counts too if a config made something in it.
func (l *ledger) madeDirectory(name string) bool {
	if l.Directories[name] {
		return true
	}
	for made := range l.Made {
		if strings.HasPrefix(made, name+"/") {
			return true
		}
	}
	return false
}

// vacate stages the removal of all that is in a directory, so that a file or link can take its place.
// Anything that no config made may be live data, and is a conflict.
func (s *storage) vacate(dir string) error {
	inside, err := s.tree.List(dir)
	if err != nil {
		return err
	}
	for _, name := range inside {
		node, err := s.tree.Stat(name)
		switch {
		case err != nil:
			return err
		case s.entries[name] != "":
			continue // this config needs it, which the tree reports
		case node.Kind == tree.Dir && s.ledger.madeDirectory(name):
			err = s.vacate(name)
		case node.Kind == tree.Dir || !s.ledger.madeFile(name):
			err = fmt.Errorf("a directory is there, and holds %s, which no config made; move that away, or change the config", name)
		}
		if err == nil {
			err = s.tree.Put(name, tree.Node{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// madeFile reports whether a file or link holds only what a config gave. One without contents is for others to write to.
func (l *ledger) madeFile(name string) bool {
	return l.Made[name] && l.Owned[name].Only == "" || path.Base(name) == tree.TempName
}
