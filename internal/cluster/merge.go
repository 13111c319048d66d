package cluster

import (
	"cmp"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/secrecy"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// namedList is a list whose items merge one by one. Key tells them apart, and noun is for messages.
type namedList struct{ key, noun string }

var namedLists = map[reflect.Type]namedList{
	reflect.TypeFor[[]Role]():    {"name", "role"},
	reflect.TypeFor[[]Network](): {"name", "network"},
	reflect.TypeFor[[]File]():    {"path", "file"},
	reflect.TypeFor[[]Unit]():    {"name", "unit"},

	reflect.TypeFor[[]NamedVolume](): {"name", "volume"},
}

var dataType = reflect.TypeFor[setting.Data]()

// takesKeys reports whether a value of this type may be written as a mapping.
func takesKeys(t reflect.Type) bool {
	_, named := namedLists[t]
	return named || t == dataType || t.Kind() == reflect.Map || t.Kind() == reflect.Struct && !readsText(t)
}

// typeOfKey returns the type of a key below one that takesKeys, or nil if there is no such key.
func typeOfKey(t reflect.Type, key string) reflect.Type {
	switch {
	case t == dataType:
		return t
	case t.Kind() != reflect.Struct:
		return t.Elem()
	case t == reflect.TypeFor[Spec]() && key == "defaults":
		return reflect.TypeFor[Role]()
	}
	for _, f := range secrecy.Keys(t) {
		switch found := t.FieldByIndex(f.Index).Type; {
		case f.Name != key:
		case f.Tag.Get("list") == "comma":
			return reflect.TypeFor[[]string]()
		case found.Kind() == reflect.Pointer:
			return found.Elem()
		default:
			return found
		}
	}
	return nil
}

// removes reports whether v is a null that takes its key away. A key with nothing after it is not, and nor is !!null.
func removes(v *value) bool { return v.Null && v.Text != "" && v.Tag == "" && !v.Broken }

// merge lays a later file's value over an earlier one's, which may be nil. It changes neither.
// What has the wrong shape is passed on as it is, for decode to report.
func (s *source) merge(base, v *value, t reflect.Type) *value {
	list, named := namedLists[t]
	switch {
	case v.Broken:
		return v
	case v.Null && v.Text == "" && base != nil && t != dataType:
		// Where keys merge, all that was under this one has been commented out.
		if !takesKeys(t) {
			s.reject(v, "has no value, and an earlier file sets it; give it one, or write null to take it away")
		}
		return base
	case named:
		return s.mergeList(base, v, t.Elem(), list)
	case v.Kind == yaml.MappingNode && takesKeys(t):
		return s.mergeMapping(longForm(base, t), v, t)
	}
	return v
}

// longForm writes out a short form such as "preConfig: COMMAND", so that a later key joins it.
func longForm(v *value, t reflect.Type) *value {
	if v == nil || v.Kind != yaml.ScalarNode || v.Null || t.Kind() != reflect.Struct {
		return v
	}
	for _, f := range secrecy.Keys(t) {
		if f.Tag.Get("shorthand") != "" {
			entry := *v
			entry.Key = f.Name
			return &value{Kind: yaml.MappingNode, Origin: v.Origin, Path: v.Path, Line: v.Line, Key: v.Key, Children: []*value{&entry}}
		}
	}
	return v
}

// startFrom returns a copy of base for v to be merged into or, if base is not of that kind, an empty value in v's place.
func startFrom(base, v *value, kind yaml.Kind) *value {
	if base == nil || base.Kind != kind {
		empty := *v
		empty.Kind = kind
		empty.Children = nil
		return &empty
	}
	merged := *base
	merged.Children = slices.Clone(base.Children)
	merged.Size += v.Size
	return &merged
}

func (s *source) mergeMapping(base, v *value, t reflect.Type) *value {
	merged := startFrom(base, v, yaml.MappingNode)
	merged.Tag = cmp.Or(v.Tag, merged.Tag)
	places := make(map[string]int, len(merged.Children))
	for i, child := range merged.Children {
		places[child.Key] = i
	}
	for _, child := range v.Children {
		at, had := places[child.Key]
		switch childType := typeOfKey(t, child.Key); {
		case childType == nil:
			merged.Children = append(merged.Children, child)
		case removes(child) && had:
			merged.Children[at] = nil
		case removes(child):
		case had:
			merged.Children[at] = s.merge(merged.Children[at], child, childType)
		default:
			merged.Children = append(merged.Children, s.merge(nil, child, childType))
			merged.Extended = v
		}
	}
	merged.Children = withoutRemoved(merged.Children)
	return merged
}

func withoutRemoved(values []*value) []*value {
	return slices.DeleteFunc(values, func(v *value) bool { return v == nil })
}

// mergeList takes a list, which changes items and adds others, or a mapping by name, which changes items and removes others.
func (s *source) mergeList(base, v *value, itemType reflect.Type, list namedList) *value {
	switch {
	case v.Kind == yaml.ScalarNode, v.Kind == yaml.SequenceNode && len(v.Children) == 0:
		return v
	case base != nil && base.Kind == yaml.MappingNode:
		return base
	case base == nil && v.Kind == yaml.MappingNode && len(v.Children) == 0:
		// An empty list in a role would hide the one under defaults.
		return nil
	}
	merged := startFrom(base, v, yaml.SequenceNode)
	var names []string
	places := map[string]int{}
	for i, item := range merged.Children {
		names = append(names, list.nameOf(item))
		places[names[i]] = i
	}
	for _, item := range v.Children {
		name := item.Key
		if v.Kind == yaml.SequenceNode {
			name = list.nameOf(item)
		}
		at, had := places[name]
		// A name that comes again is added, and then refused as in any one file.
		delete(places, name)
		switch {
		case had && name != "" && removes(item):
			merged.Children[at] = nil
		case had && name != "":
			merged.Children[at] = s.merge(merged.Children[at], item, itemType)
		case v.Kind == yaml.SequenceNode:
			merged.Children = append(merged.Children, s.merge(nil, item, itemType))
		case len(s.problems) < maxUnknownNames:
			s.reject(item, "%s", list.unknown(name, names))
		}
	}
	merged.Children = withoutRemoved(merged.Children)
	return merged
}

// maxUnknownNames bounds the search for what was meant. It is more than anyone is shown.
const maxUnknownNames = 101

func (l namedList) nameOf(item *value) string {
	if name := item.Entry(l.key); name != nil {
		return name.Text
	}
	return ""
}

func (l namedList) unknown(name string, names []string) string {
	cause := "there is no " + l.noun + " " + quoted(name)
	if nearest, _ := text.Nearest(name, names); len(nearest) > 0 {
		cause += ", only " + text.List(nearest, 8)
	}
	return cause + "; to add one, give a list, as in [{" + l.key + ": ...}]"
}
