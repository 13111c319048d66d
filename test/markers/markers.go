// Package markers puts a marker in each key of a cluster file that is not declared public, and looks for it in output.
// It finds the keys by reflection, and shares no code with what hides them.
package markers

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// Set has each marker that was given out, and the key that got it.
type Set struct {
	// Origin starts each URL. It should be a server of the test's own.
	Origin string
	keys   map[string]string
}

// New returns a marker for something that is not a key, such as a file's contents. No two are the same.
func (s *Set) New(key string) string {
	if s.keys == nil {
		s.keys = map[string]string{}
	}
	marker := fmt.Sprintf("MARK%04dED", len(s.keys))
	s.keys[marker] = key
	return marker
}

// Keys returns those that have a marker, as in roles.metadata.
func (s *Set) Keys() (keys []string) {
	for _, key := range s.keys {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// In returns the keys whose markers are in a text: plain, encoded, or as the start of a digest.
func (s *Set) In(text string) (keys []string) {
	for marker, key := range s.keys {
		encoded := base64.StdEncoding.EncodeToString([]byte(marker[:9])) // whole groups of three bytes
		spellings := []string{marker, strings.ToLower(marker), fmt.Sprintf("%x", marker), encoded}
		for _, value := range [][]byte{[]byte(marker), fmt.Appendf(nil, "%q", marker)} {
			sums := fmt.Sprintf("%.6x %.6x %.6x", sha256.Sum256(value), sha1.Sum(value), md5.Sum(value))
			spellings = append(spellings, strings.Fields(sums)...)
		}
		if slices.ContainsFunc(spellings, func(spelling string) bool { return strings.Contains(text, spelling) }) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Fill gives new markers to a spec's keys. It adds no list item and turns nothing on, so that the spec can stay valid.
func (s *Set) Fill(spec *cluster.Spec) { filler{Set: s}.fill("", "", reflect.ValueOf(spec).Elem()) }

// Whole returns a spec that has every key with a marker. It is not valid: it has every provider, for one.
func (s *Set) Whole() *cluster.Spec {
	spec := &cluster.Spec{}
	filler{Set: s, grow: true}.fill("", "", reflect.ValueOf(spec).Elem())
	return spec
}

type filler struct {
	*Set
	grow bool
}

// fill reports whether it set anything.
func (f filler) fill(key string, tag reflect.StructTag, v reflect.Value) (filled bool) {
	if tag.Get("public") == "true" || tag.Get("oneof") != "" || v.Type() == reflect.TypeFor[setting.File]() {
		return false
	}
	if key == "roles.health.http" && !f.grow {
		return false // a role has one probe, and its command gets the marker
	}
	if parsed, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		// An address or a duration has no room for a marker. A type that has is free text.
		probe := reflect.New(v.Type()).Interface().(encoding.TextUnmarshaler)
		return probe.UnmarshalText([]byte("MARKED")) == nil && parsed.UnmarshalText([]byte(f.New(key))) == nil
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(f.value(key, tag, v.Type()))
		return true
	case reflect.Pointer:
		if v.IsNil() && f.grow {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return !v.IsNil() && f.fill(key, tag, v.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(v.Type()) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				filled = f.fill(strings.TrimPrefix(key+"."+name, "."), field.Tag, v.FieldByIndex(field.Index)) || filled
			}
		}
	case reflect.Slice:
		return f.fillList(key, tag, v)
	case reflect.Map:
		return f.fillMap(key, tag, v)
	}
	return filled
}

func (f filler) value(key string, tag reflect.StructTag, t reflect.Type) string {
	marker := f.New(key)
	switch {
	case t == reflect.TypeFor[setting.Data]():
		return fmt.Sprintf(`{%q:[%[1]q]}`, marker)
	case tag.Get("public") == "host":
		return fmt.Sprintf("%s/%s/x?token=%[2]s", f.Origin, marker)
	}
	return marker
}

func (f filler) fillList(key string, tag reflect.StructTag, v reflect.Value) (filled bool) {
	if v.Len() == 0 && (f.grow || v.Type().Elem().Kind() == reflect.String) {
		item := reflect.New(v.Type().Elem()).Elem()
		if !f.fill(key, tag, item) {
			return false
		}
		v.Set(reflect.Append(v, item))
		return true
	}
	for i := range v.Len() {
		filled = f.fill(key, tag, v.Index(i)) || filled
	}
	return filled
}

func (f filler) fillMap(key string, tag reflect.StructTag, v reflect.Value) bool {
	value := reflect.New(v.Type().Elem()).Elem()
	if !f.fill(key, tag, value) {
		return false
	}
	// Each map has a name of its own, or a role's entry would hide the cluster's. A sysctl needs a dot.
	name := "marked_" + strings.ReplaceAll(key, ".", "_")
	if strings.HasSuffix(key, ".sysctls") {
		name = "vm." + name
	}
	v.Set(reflect.MakeMap(v.Type()))
	v.SetMapIndex(reflect.ValueOf(name).Convert(v.Type().Key()), value)
	return true
}
