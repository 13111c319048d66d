// Package secrecy reads what internal/cluster declares about showing each key's value, and hides the rest. It does no I/O.
//
// What stands in for a hidden value is the same for every value. A digest or a length would let a reader test guesses.
package secrecy

import (
	"encoding"
	"net/url"
	"reflect"
	"strings"
	"sync"

	"github.com/muster/muster/internal/setting"
)

// Hidden stands in for a value.
const Hidden = "(not shown)"

// Level is how much of a key's value may be shown. It also holds for a list's items and a map's values. A map's names are public.
type Level int

// The levels.
const (
	Secret Level = iota
	// Host is for a URL, whose path, query and user may each hold a token.
	Host
	Public
)

// Key is one key of a struct in internal/cluster.
type Key struct {
	Name  string
	Level Level
	// Optional means that its zero value is the same as leaving it out.
	Optional bool
	// Index is for reflect.Value.FieldByIndex.
	Index []int
	Tag   reflect.StructTag
}

// knownKeys has the result of Keys for each type, as finding fields by reflection is slow.
var knownKeys sync.Map

// Keys returns a struct's keys, with those of embedded structs inline. The caller must not change them.
func Keys(t reflect.Type) []Key {
	if known, ok := knownKeys.Load(t); ok {
		return known.([]Key)
	}
	var keys []Key
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && name != "" && name != "-" {
			keys = append(keys, Key{Name: name, Level: levelOf(field), Optional: options != "", Index: field.Index, Tag: field.Tag})
		}
	}
	knownKeys.Store(t, keys)
	return keys
}

func levelOf(field reflect.StructField) Level {
	switch {
	case field.Tag.Get("public") == "host":
		return Host
	case field.Tag.Get("public") == "true", field.Tag.Get("oneof") != "", !takesFreeText(field.Type):
		return Public
	}
	return Secret
}

// takesFreeText is false for a struct, as each of its keys has a level of its own.
func takesFreeText(t reflect.Type) bool {
	parsed := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	if parsed || t == reflect.TypeFor[setting.File]() {
		return false
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return takesFreeText(t.Elem())
	case reflect.Struct, reflect.Bool, reflect.Int:
		return false
	}
	return true
}

// Show returns as much of a value as may be shown.
func (l Level) Show(value string) string {
	if l == Public || value == "" {
		return value
	}
	if u, err := url.Parse(value); l == Host && err == nil && u.Scheme != "" {
		return u.Scheme + "://" + u.Host + "/" + Hidden
	}
	return Hidden
}
