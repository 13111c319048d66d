package main

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// key is a key of the cluster file.
type key struct {
	name, meaning string
	required      bool
	// owners are the Go types whose field it is: the one that declares it, and each that embeds that.
	owners []string
	*shape
}

// shape is what a key takes.
type shape struct {
	// kind is Struct, Slice or Map, or Invalid for a single value.
	kind reflect.Kind
	// goName is a struct's type.
	goName string
	keys   []*key
	// shorthand is the key that plain text in place of a struct sets.
	shorthand *key
	// element is that of a list or a map.
	element *shape
	scalar
	oneOf []string
}

// readKeys describes root, whose types' source is in dirs.
func readKeys(root reflect.Type, dirs ...string) (*shape, error) {
	comments, err := readComments(dirs)
	if err != nil {
		return nil, err
	}
	w := walker{comments: comments, faults: map[string]error{}}
	s := w.shapeOf(root, nil)
	return s, errors.Join(slices.Collect(maps.Values(w.faults))...)
}

type walker struct {
	comments map[string]string
	// faults are by type or field, so that each is reported once.
	faults map[string]error
}

func (w *walker) shapeOf(t reflect.Type, oneOf []string) *shape {
	if known, ok := scalars[t]; ok {
		return &shape{scalar: known, oneOf: oneOf}
	}
	switch {
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &shape{scalar: scalars[reflect.TypeFor[string]()], oneOf: oneOf}
	case t.Kind() == reflect.Pointer:
		return w.shapeOf(t.Elem(), oneOf)
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return &shape{kind: t.Kind(), element: w.shapeOf(t.Elem(), oneOf)}
	case t.Kind() == reflect.Struct:
		s := &shape{kind: reflect.Struct, goName: t.Name()}
		w.addKeys(s, t, t, nil)
		return s
	}
	w.faults[t.String()] = fmt.Errorf("a key has the type %s: add it to scalars in docgen", t)
	return &shape{}
}

// addKeys gives s the keys of t, which is whole or is embedded in it.
func (w *walker) addKeys(s *shape, whole, t reflect.Type, outer []string) {
	owners := append([]string{t.Name()}, outer...)
	for field := range t.Fields() {
		if field.Anonymous && keyName(field) == "" {
			w.addKeys(s, whole, field.Type, owners)
		}
		if keyName(field) == "" {
			continue
		}
		name := t.Name() + "." + field.Name
		comment := w.comments[name]
		if !strings.HasPrefix(comment, field.Name+" ") && !strings.HasPrefix(comment, field.Name+", ") {
			w.faults[name] = fmt.Errorf("%s needs a doc comment of its own that starts with its name, and tells an operator what the key means", name)
		}
		oneOf := strings.FieldsFunc(field.Tag.Get("oneof"), func(r rune) bool { return r == ',' })
		k := &key{name: keyName(field), meaning: withKeys(comment, whole), required: !strings.Contains(field.Tag.Get("json"), ",omit"),
			owners: owners, shape: w.shapeOf(field.Type, oneOf)}
		if field.Tag.Get("list") == "comma" {
			k.shape = &shape{kind: reflect.Slice, element: k.shape}
		}
		s.keys = append(s.keys, k)
		if field.Tag.Get("shorthand") != "" {
			s.shorthand = k
		}
	}
}

// keyName returns a field's key in the file, if it has one.
func keyName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	if !field.IsExported() || name == "-" {
		return ""
	}
	return name
}

// scalar is a kind of single value.
type scalar struct {
	// word and plural are the manual's names for it.
	word, plural string
	// types are those that an editor's YAML reader may give it; with none, any. pattern binds it when it is a string.
	types   []string
	pattern string
}

var (
	// muster reads 1.10 and "no" as text where a key takes text, and an editor does not.
	textTypes   = []string{"string", "number", "boolean"}
	numberTypes = []string{"integer", "string"}
	stringType  = []string{"string"}
)

var scalars = map[reflect.Type]scalar{
	reflect.TypeFor[string]():             {"text", "text", textTypes, ""},
	reflect.TypeFor[int]():                {"number", "numbers", numberTypes, `^[-+]?(0|[1-9][0-9]*)$`},
	reflect.TypeFor[bool]():               {"switch", "switches", []string{"boolean", "string"}, `^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$`},
	reflect.TypeFor[netip.Addr]():         {"address", "addresses", stringType, `^([0-9]+(\.[0-9]+){3}|[0-9A-Fa-f]*:[0-9A-Fa-f:.]+)$`},
	reflect.TypeFor[netip.Prefix]():       {"range", "ranges", stringType, `^[0-9A-Fa-f:.]+/[0-9]+$`},
	reflect.TypeFor[setting.File]():       {"file", "files", textTypes, ""},
	reflect.TypeFor[setting.Duration]():   {"duration", "durations", stringType, `^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+$`},
	reflect.TypeFor[setting.Port]():       {"port", "ports", numberTypes, `^[1-9][0-9]*(-[1-9][0-9]*)?(/([Tt][Cc]|[Uu][Dd]|[Ss][Cc][Tt])[Pp])?$`},
	reflect.TypeFor[setting.Protocol]():   {"protocol", "protocols", numberTypes, `^([A-Za-z][A-Za-z0-9-]*|[1-9][0-9]{0,2})$`},
	reflect.TypeFor[cluster.PortSource](): {"source", "sources", textTypes, ""},
	reflect.TypeFor[cluster.Amount]():     {"count or share", "counts or shares", numberTypes, `^[1-9][0-9]*%?$`},
	reflect.TypeFor[setting.Mode]():       {"permissions", "permissions", numberTypes, `^(0o)?0?[0-7]{3}$`},
	reflect.TypeFor[setting.Data]():       {"any value", "any values", nil, ""},
}
