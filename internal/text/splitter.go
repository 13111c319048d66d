package text

import (
	"bytes"
	"unicode/utf8"
)

// Splitter finds the lines in output that comes in pieces.
type Splitter struct {
	// Limit is in bytes. A longer line comes in parts.
	Limit int
	// Take gets each line without its ending, or a part of one. goesOn means that more of the same line follows.
	Take func(line string, goesOn bool)

	held []byte
}

// Add takes the next piece.
func (s *Splitter) Add(piece []byte) {
	rest := append(s.held, piece...)
	for {
		line, after, whole := bytes.Cut(rest, []byte("\n"))
		switch {
		case len(line) > s.Limit:
			cut := s.Limit
			for cut > max(1, s.Limit-utf8.UTFMax) && !utf8.RuneStart(line[cut]) {
				cut--
			}
			s.Take(string(line[:cut]), true)
			rest = rest[cut:]
		case whole:
			s.Take(string(bytes.TrimSuffix(line, []byte("\r"))), false)
			rest = after
		default:
			s.held = bytes.Clone(rest)
			return
		}
	}
}

// Flush ends a last line that has no ending.
func (s *Splitter) Flush() {
	if len(s.held) > 0 {
		s.Add([]byte("\n"))
	}
}
