package hostsfile

import (
	"slices"
	"sync"

	"github.com/muster/muster/internal/wire"
)

// Source holds the newest block. It changes whenever a node comes or goes, so it bypasses the runner of the steps.
// The zero value has an empty block, and is safe for concurrent use.
type Source struct {
	mu      sync.Mutex // guards the rest
	block   string
	err     error
	changed chan struct{}
}

// Set makes the block: the nodes' lines first, so that an address resolves back to its node, and then the API's and etcd's.
// directory may be nil.
func (s *Source) Set(table wire.HostsTable, directory *wire.Directory) {
	entries := table.Entries()
	if directory != nil {
		entries = slices.Concat(directory.Own, entries, directory.Hosts)
	}
	block, err := Block(entries)
	s.mu.Lock()
	defer s.mu.Unlock()
	if (block != s.block || err != nil) && s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
	s.block, s.err = block, err
}

// Block returns the newest block, and a channel that is closed when there is a newer.
func (s *Source) Block() (string, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.block, s.changed, s.err
}
