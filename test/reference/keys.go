// Package reference makes the manual's reference pages and the cluster file's schema from the code. Its tests compare each
// file with what the code now says, or under "make docs" rewrite it.
package reference

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strings"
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
	w := walker{comments: comments, faults: map[string]bool{}}
	return w.shapeOf(root, nil), w.err
}

type walker struct {
	comments map[string]string
	faults   map[string]bool
	err      error
}

// fail reports a fault once, however many keys have the type.
func (w *walker) fail(format string, args ...any) {
	if err := fmt.Errorf(format, args...); !w.faults[err.Error()] {
		w.faults[err.Error()], w.err = true, errors.Join(w.err, err)
	}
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
	w.fail("a key has the type %s: add it to scalars in test/reference", t)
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
		comment := w.comments[t.Name()+"."+field.Name]
		if !strings.HasPrefix(comment, field.Name+" ") && !strings.HasPrefix(comment, field.Name+", ") {
			w.fail("%s.%s needs a doc comment of its own that starts with its name, and tells an operator what the key means", t.Name(), field.Name)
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
