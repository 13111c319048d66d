// Package hostsfile keeps muster's block in the text of a hosts file.
package hostsfile

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	begin = "# BEGIN muster: changes to this block are overwritten"
	end   = "# END muster"
)

var hostName = text.NewPattern(`^\w[\w.-]*$`)

// Block returns the entries between their markers, or "" when there are none.
func Block(entries []wire.HostsEntry) (string, error) {
	var lines strings.Builder
	for _, entry := range entries {
		if !entry.Address.IsValid() || entry.Address.Zone() != "" || len(entry.Names) == 0 {
			return "", fmt.Errorf("cannot put %q with names %q in a hosts file", entry.Address, entry.Names)
		}
		for _, name := range entry.Names {
			if len(name) > 253 || !hostName.MatchString(name) {
				return "", fmt.Errorf("cannot put %q in a hosts file: it is not a host name", name)
			}
		}
		lines.WriteString(entry.String() + "\n")
	}
	if lines.Len() == 0 {
		return "", nil
	}
	return begin + "\n" + lines.String() + end + "\n", nil
}

// Splice puts block in place of the one in text, or else at the end. Every other line stays.
// A marker that has lost its partner is dropped alone, since the lines beside it may be someone else's.
func Splice(text, block string) string {
	var out, held strings.Builder
	open := false
	for line := range strings.Lines(text) {
		switch marker := strings.TrimSpace(line); {
		case marker == begin:
			out.WriteString(held.String())
			held.Reset()
			open = true
		case marker == end:
			if open {
				out.WriteString(block)
				block = ""
			}
			held.Reset()
			open = false
		case open:
			held.WriteString(line)
		default:
			out.WriteString(line)
		}
	}
	rest := out.String() + held.String()
	if block != "" && rest != "" && !strings.HasSuffix(rest, "\n") {
		rest += "\n"
	}
	return rest + block
}

// Source holds the newest block. It changes whenever a node comes or goes, so it bypasses the runner of the steps.
// The zero value has an empty block, and is safe for concurrent use.
type Source struct {
	mu      sync.Mutex // guards the rest
	table   wire.HostsTable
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
	if (block != s.block || table.ID != s.table.ID || err != nil) && s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
	s.table, s.block, s.err = table, block, err
}

// Table returns the newest table. A nil Source has an empty one.
func (s *Source) Table() wire.HostsTable {
	if s == nil {
		return wire.HostsTable{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.table
}

// Changed returns a channel that is closed when there is a newer table. That of a nil Source never is.
func (s *Source) Changed() <-chan struct{} {
	if s == nil {
		return nil
	}
	_, changed, _ := s.Block()
	return changed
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
