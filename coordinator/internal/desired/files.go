package desired

import (
	"bytes"
	"slices"

	"github.com/muster/muster/internal/wire"
)

// mapper gives what is to stand in the place of a file's contents.
type mapper func(contents []byte) []byte

// MapFiles returns a copy of the State in which replace has stood in for each file that is not empty, wherever it appears.
func (s State) MapFiles(replace func(contents []byte) []byte) State {
	m := mapper(replace)
	if s.Bundle != nil {
		s.Bundle = new(*s.Bundle)
		s.Bundle.Files = mapValues(s.Bundle.Files, m.file)
	}
	s.Served = mapValues(s.Served, m.file)
	s.Former = mapValues(s.Former, m.assignment)
	return s
}

func (m mapper) file(contents []byte) []byte {
	if len(contents) == 0 {
		return contents
	}
	return m(contents)
}

func (m mapper) assignment(original *wire.Assignment) *wire.Assignment {
	a := *original
	a.Files = mapValues(a.Files, m.file)
	if a.Serve != nil {
		a.Serve = &wire.Serve{Endpoint: a.Serve.Endpoint, Configs: mapValues(a.Serve.Configs, m.file)}
	}
	if a.Ignition != nil {
		a.Ignition = new(*a.Ignition)
		a.Ignition.Config, a.Ignition.CA = m.file(a.Ignition.Config), m.file(a.Ignition.CA)
		if stored := a.Ignition.Stored; stored != nil {
			a.Ignition.Stored = &wire.Stored{Endpoint: stored.Endpoint, Config: m.file(stored.Config)}
		}
	}
	return &a
}

func mapValues[K comparable, V any](values map[K]V, replace func(V) V) map[K]V {
	if values == nil {
		return nil
	}
	mapped := make(map[K]V, len(values))
	for key, value := range values {
		mapped[key] = replace(value)
	}
	return mapped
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
