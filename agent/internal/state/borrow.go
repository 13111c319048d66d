package state

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/muster/muster/internal/wire"
)

// Borrow returns the state directory for an agent on trial. It takes no lock, and what it saves stays in memory,
// so the agent that watches can always read the state.
func Borrow(root string) *Dir {
	return &Dir{path: filepath.Join(root, wire.AgentStateDir), borrowed: &sync.Map{}, rebuildable: []string{machineFile}}
}

func (d *Dir) read(path string) ([]byte, error) {
	if d.borrowed != nil {
		if data, saved := d.borrowed.Load(path); saved {
			return data.([]byte), nil
		}
	}
	return os.ReadFile(path)
}
