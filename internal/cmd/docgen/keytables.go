package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/internal/manual"
)

// keyTables returns a table for each of the named Go types. The keys of any other type are rows of the table above them, so
// a new type needs no new table.
func keyTables(spec *shape, names []string) map[string]string {
	t := tabulator{names: names, tables: map[string]string{}, listed: map[string]string{}}
	t.add(spec, "", spec.goName)
	return t.tables
}

type tabulator struct {
	names  []string
	tables map[string]string
	// listed has the key under which each struct's keys were first shown.
	listed map[string]string
}

func (t *tabulator) add(s *shape, prefix, outer string) {
	for _, k := range s.keys {
		table, path := outer, prefix+k.name
		if i := slices.IndexFunc(k.owners, func(name string) bool { return slices.Contains(t.names, name) }); i >= 0 {
			table, path = k.owners[i], k.name
		}
		inner, innerPrefix := k.shape, path
		for ; inner.element != nil; inner = inner.element {
			innerPrefix += map[reflect.Kind]string{reflect.Slice: "[]", reflect.Map: ".*"}[inner.kind]
		}
		takes := k.takes()
		first, repeated := t.listed[inner.goName]
		if repeated {
			takes = "the same as `" + first + "`"
		}
		if k.required {
			takes += "; required"
		}
		if t.tables[table] == "" {
			t.tables[table] = "| Key | Takes | Meaning |\n|---|---|---|\n"
		}
		t.tables[table] += fmt.Sprintf("| `%s` | %s | %s |\n", path, takes, manual.Cell(k.meaning))
		if inner.kind == reflect.Struct && !repeated {
			t.listed[inner.goName] = path
			t.add(inner, innerPrefix+".", table)
		}
	}
}

func (s *shape) takes() string {
	switch {
	case s.kind == reflect.Slice && s.element.plural != "" && len(s.element.oneOf) == 0:
		return "list of " + s.element.plural
	case s.kind == reflect.Slice && s.element.shorthand != nil:
		return "list, each item " + s.element.takes()
	case s.kind == reflect.Slice:
		return "list of " + s.element.takes()
	case s.kind == reflect.Map:
		return "map to " + s.element.takes()
	case s.shorthand != nil:
		return "keys, or its `" + s.shorthand.name + "` alone"
	case s.kind == reflect.Struct:
		return "keys"
	case len(s.oneOf) > 0:
		return "`" + strings.Join(s.oneOf, "`, `") + "`"
	}
	return s.word
}
