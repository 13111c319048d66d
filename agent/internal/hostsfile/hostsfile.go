// Package hostsfile keeps muster's block in the text of a hosts file.
package hostsfile

import (
	"fmt"
	"strings"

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
