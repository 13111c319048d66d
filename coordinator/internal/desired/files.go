package desired

import (
	"bytes"
	"maps"
	"slices"

	"github.com/muster/muster/internal/wire"
)

// MapFiles returns a copy of the State with each file that is not empty replaced, wherever it appears.
func (s State) MapFiles(m wire.FileMapper) State {
	if s.Bundle != nil {
		s.Bundle = new(*s.Bundle)
		s.Bundle.Files = wire.MapFiles(s.Bundle.Files, m)
	}
	if s.Previous != nil {
		s.Previous = new(*s.Previous)
		s.Previous.Bundle = State{Bundle: s.Previous.Bundle}.MapFiles(m).Bundle
	}
	s.Served = wire.MapFiles(s.Served, m)
	s.Former = maps.Clone(s.Former)
	for version, settings := range s.Former {
		s.Former[version] = m.Assignment(settings)
	}
	return s
}

// Files holds one copy of each file's contents. Finding a copy that it holds already reads none of its bytes.
type Files [][]byte

// Share returns the State with these copies in place of its own, and adds the files that were missing.
func (f *Files) Share(s State) State {
	return s.MapFiles(func(contents []byte) []byte {
		if at := slices.IndexFunc(*f, func(held []byte) bool { return bytes.Equal(held, contents) }); at >= 0 {
			return (*f)[at]
		}
		*f = append(*f, contents)
		return contents
	})
}
