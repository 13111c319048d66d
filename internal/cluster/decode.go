package cluster

import (
	"encoding"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/secrecy"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

type value = yamldoc.Value

func describe(v *value) string {
	switch v.Kind {
	case yaml.MappingNode:
		return "a set of keys"
	case yaml.SequenceNode:
		return "a list"
	}
	return quoted(v.Text)
}

// shorthandOf returns the index of the field that plain text sets, or nil.
func shorthandOf(t reflect.Type) []int {
	for _, f := range secrecy.Keys(t) {
		if f.Tag.Get("shorthand") != "" {
			return f.Index
		}
	}
	return nil
}

// readsText reports whether a type parses its own text.
func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (s *source) reject(v *value, format string, args ...any) {
	s.problems = append(s.problems, s.placed(v.Origin, Problem{Line: v.Line, Path: v.Path, Message: fmt.Sprintf(format, args...)}))
}

func (s *source) fail(v *value, path, format string, args ...any) {
	s.unread[path] = true
	s.reject(v, format, args...)
}

// decode stores v in out, whose place in the Spec is path.
func (s *source) decode(v *value, path string, out reflect.Value) {
	s.written[path] = v
	switch kind := out.Kind(); {
	case v.Broken:
		s.unread[path] = true
	case v.Plain && yamldoc.Typography(v.Text) != "":
		s.fail(v, path, "%s", yamldoc.Typography(v.Text))
	case v.Text == Placeholder && path != "":
		s.fail(v, path, placeholderMessage)
	case out.Type() == dataType:
		out.SetString(s.data(v, path, false))
	case kind == reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		if out.Elem().Kind() == reflect.Struct && v.Null && v.Text != "" {
			s.fail(v, path, "%s could mean on or off; write {} to turn it on, or remove the key", v.Text)
			return
		}
		s.decode(v, path, out.Elem())
	case readsText(out.Type()) || (kind != reflect.Struct && kind != reflect.Slice && kind != reflect.Map):
		s.decodeScalar(v, path, out)
	case out.Type() == reflect.TypeFor[BalancedPort]() && v.Kind == yaml.MappingNode:
		s.decodeBalancedPort(v, path, out.Addr().Interface().(*BalancedPort))
	case out.Type() == reflect.TypeFor[Opening]():
		s.decodeOpening(v, path, out.Addr().Interface().(*Opening))
	case out.Type() == reflect.TypeFor[[]PortSource]() && (v.Null || v.Kind == yaml.SequenceNode && len(v.Children) == 0):
		s.fail(v, path, noSources)
	case v.Null && s.hidesDefault[v]:
		s.fail(v, path, "has no value, and defaults sets it too; give it a value, or remove the key to inherit")
	case v.Null:
		// All that was under the key has been commented out.
	case kind == reflect.Slice:
		s.decodeList(v, path, out)
	case kind == reflect.Struct && v.Kind == yaml.ScalarNode && shorthandOf(out.Type()) != nil:
		s.decodeScalar(v, path, out.FieldByIndex(shorthandOf(out.Type())))
	case v.Kind != yaml.MappingNode && out.Type() == reflect.TypeFor[Secret]():
		s.fail(v, path, "a secret's own value is never written here; write {generate: 32}, {file: PATH} or {env: NAME}")
	case v.Kind != yaml.MappingNode:
		s.fail(v, path, "expected a set of keys, not %s; write %s", describe(v), example(out.Type(), v.Text))
	case kind == reflect.Map:
		s.decodeMap(v, path, out)
	default:
		s.decodeStruct(v, path, out)
	}
}

// example shows the shape of a struct or a map.
func example(t reflect.Type, text string) string {
	if t == reflect.TypeFor[Provider]() && slices.Contains(providerNames, text) {
		return "{" + text + ": {}}"
	}
	if t.Kind() == reflect.Map {
		return "{key: value}"
	}
	if fields := secrecy.Keys(t); len(fields) > 0 {
		return "{" + fields[0].Name + ": ...}"
	}
	return "{}"
}

func (s *source) decodeStruct(v *value, path string, out reflect.Value) {
	fields := secrecy.Keys(out.Type())
	var unknown []*value
	for _, child := range v.Children {
		i := slices.IndexFunc(fields, func(f secrecy.Key) bool { return f.Name == child.Key })
		if i < 0 {
			unknown = append(unknown, child)
			continue
		}
		target := out.FieldByIndex(fields[i].Index)
		// A text field may hold a list, joined by commas. That keeps its struct comparable.
		if fields[i].Tag.Get("list") == "comma" && child.Kind == yaml.SequenceNode {
			var items []string
			s.decode(child, keyPath(path, child.Key), reflect.ValueOf(&items).Elem())
			target.SetString(strings.Join(items, ","))
			continue
		}
		s.decode(child, keyPath(path, child.Key), target)
		// JSON cannot tell an empty list or map from none.
		if kind := target.Kind(); fields[i].Optional && (kind == reflect.Slice || kind == reflect.Map) && target.Len() == 0 {
			target.SetZero()
		}
	}
	for _, child := range unknown {
		s.unknownKey(child, path, out.Type())
	}
}

// decodeBalancedPort takes a protocol as an entry of a role's ports does.
func (s *source) decodeBalancedPort(v *value, path string, p *BalancedPort) {
	s.decodeStruct(v, path, reflect.ValueOf(p).Elem())
	if port := v.Entry("port"); port != nil {
		traffic := Opening{Port: p.Port, Protocol: p.Protocol}
		traffic.foldProtocol(port.Text)
		p.Port, p.Protocol = traffic.Port, traffic.Protocol
	}
}

// decodeOpening reads an entry of a role's ports, which is a port or a set of keys.
func (s *source) decodeOpening(v *value, path string, o *Opening) {
	var protocol setting.Protocol
	namesProtocol := protocol.UnmarshalText([]byte(v.Text)) == nil && strings.Trim(v.Text, "0123456789") != ""
	port := v.Entry("port")
	switch {
	case v.Kind != yaml.MappingNode && namesProtocol:
		s.fail(v, path, "cannot use %s: it is not a port; to open a protocol, write {protocol: NAME}", quoted(v.Text))
	case v.Kind != yaml.MappingNode:
		s.decodeScalar(v, path, reflect.ValueOf(&o.Port).Elem())
	case port != nil && port.Kind == yaml.SequenceNode:
		s.fail(port, path, "takes one port or range, not a list; write an entry for each")
	default:
		s.decodeStruct(v, path, reflect.ValueOf(o).Elem())
		if port != nil {
			o.foldProtocol(port.Text)
		}
		// One mistake gets one message: an entry whose protocol cannot be read does not also lack a port.
		if s.unread[keyPath(path, "protocol")] {
			s.unread[keyPath(path, "port")] = true
		}
	}
}

func keysOf(t reflect.Type) []string {
	var keys []string
	for _, f := range secrecy.Keys(t) {
		keys = append(keys, f.Name)
	}
	if t == reflect.TypeFor[Spec]() {
		keys = append(keys, "defaults")
	}
	return keys
}

func (s *source) unknownKey(v *value, path string, t reflect.Type) {
	key, _, lacksSpace := strings.Cut(v.Key, ":")
	nearest, near := text.Nearest(key, keysOf(t))
	if len(nearest) == 0 {
		s.reject(v, "unknown key; %s takes none", parentPath(v.Path))
		return
	}
	meant := nearest[0]
	// One mistake gets one message: the key that was meant is not also missing.
	if near && s.written[keyPath(path, meant)] == nil {
		s.unread[keyPath(path, meant)] = true
	}
	switch {
	case v.Broken && yamldoc.Typography(v.Key) != "":
	case t == reflect.TypeFor[Provider]() && !near:
		s.fail(v, path, "unknown key; the providers are %s", strings.Join(providerNames, ", "))
	case t == reflect.TypeFor[Provider]():
		s.fail(v, path, "unknown key; did you mean %q?", meant)
	case lacksSpace && meant == key:
		s.reject(v, "unknown key; put a space after the colon")
	case t == reflect.TypeFor[Spec]() && slices.Contains(keysOf(reflect.TypeFor[Role]()), key):
		s.reject(v, "unknown key here; it belongs in a role, or under defaults")
	case near:
		s.reject(v, "unknown key; did you mean %q?", meant)
	case s.origins[v.Origin].override != nil:
		s.reject(v, "unknown key; the nearest known key is %q", meant)
	default:
		s.reject(v, "unknown key; check its indentation or remove it (the nearest known key is %q)", meant)
	}
}

func (s *source) decodeMap(v *value, path string, out reflect.Value) {
	out.Set(reflect.MakeMap(out.Type()))
	for _, child := range v.Children {
		element := reflect.New(out.Type().Elem()).Elem()
		s.decode(child, keyPath(path, child.Key), element)
		out.SetMapIndex(reflect.ValueOf(child.Key), element)
	}
}

func (s *source) decodeList(v *value, path string, out reflect.Value) {
	items := v.Children
	switch v.Kind {
	case yaml.MappingNode:
		s.fail(v, path, `expected a list, not a set of keys; start each item with "- "`)
		return
	case yaml.ScalarNode:
		items = []*value{v}
	}
	out.Set(reflect.MakeSlice(out.Type(), len(items), len(items)))
	for i, item := range items {
		if item.Null {
			s.fail(item, itemPath(path, i), "this item is empty; fill it in or remove it")
			continue
		}
		s.decode(item, itemPath(path, i), out.Index(i))
	}
}

func (s *source) decodeScalar(v *value, path string, out reflect.Value) {
	switch {
	case v.Kind != yaml.ScalarNode:
		s.fail(v, path, "expected a single value, not %s; if it is text, put it in quotes", describe(v))
	case v.Null:
		s.fail(v, path, "has no value; give it one or remove the key")
	case out.Type() == reflect.TypeFor[setting.File]():
		out.SetString(string(s.fileName(v)))
	default:
		if err := setScalar(v.Text, out); err != nil {
			s.fail(v, path, "cannot use %s: %v", quoted(v.Text), err)
		}
	}
}

var leadingZero = text.NewPattern(`^[-+]?0[0-9]+$`)

// setScalar reads text as the type that the key has. YAML's own guess plays no part, so 1.10 and "no" stay text, and "3" is a number.
func setScalar(text string, out reflect.Value) error {
	if target, ok := out.Addr().Interface().(encoding.TextUnmarshaler); ok {
		err := target.UnmarshalText([]byte(text))
		if (err != nil || text == "") && out.Type() == reflect.TypeFor[netip.Prefix]() {
			return errors.New("write an address range as 10.0.0.0/24 or fd00::/64")
		}
		if (err != nil || text == "") && out.Type() == reflect.TypeFor[netip.Addr]() {
			return errors.New("write an IP address as 10.0.0.1 or fd00::1")
		}
		return err
	}
	switch {
	case out.Kind() == reflect.String:
		out.SetString(text)
	case out.Kind() == reflect.Bool:
		b, ok := yamldoc.Boolean(text)
		if !ok {
			return errors.New("write true or false")
		}
		out.SetBool(b)
	case leadingZero.MatchString(text):
		return errors.New("some programs read a leading zero as octal; write the number without it")
	default:
		n, err := strconv.Atoi(text)
		if errors.Is(err, strconv.ErrRange) {
			return errors.New("the number is too large")
		} else if err != nil {
			return errors.New("write a whole number in plain digits, such as 3")
		}
		out.SetInt(int64(n))
	}
	return nil
}

var inventoryPath = text.NewPattern(`^(defaults\.|roles\[\d+\]\.)?inventory\.`)

// data returns v as JSON. Unsafe says that it lies under that tag. No message shows a value, as it may be a password.
func (s *source) data(v *value, path string, unsafe bool) string {
	if v.Tag == yamldoc.UnsafeTag {
		unsafe = true
		if !inventoryPath.MatchString(path) {
			s.fail(v, path, "only Ansible knows the tag !unsafe, and this is hieradata; remove the tag")
		}
	}
	var parts []string
	for _, child := range v.Children {
		part := s.data(child, path, unsafe && child.Key != "__ansible_unsafe")
		if v.Kind == yaml.MappingNode {
			part = yamldoc.JSONText(child.Key) + ":" + part
		}
		parts = append(parts, part)
	}
	switch v.Kind {
	case yaml.MappingNode:
		return "{" + strings.Join(parts, ",") + "}"
	case yaml.SequenceNode:
		return "[" + strings.Join(parts, ",") + "]"
	}
	scalar, err := v.Scalar()
	switch fix := yamldoc.Typography(v.Text); {
	case err != nil:
		s.fail(v, path, "%v", err)
	case v.Plain && fix != "":
		s.fail(v, path, "%s", fix)
	case unsafe && strings.HasPrefix(scalar, `"`):
		return `{"__ansible_unsafe":` + scalar + "}"
	}
	return scalar
}
