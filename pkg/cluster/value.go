package cluster

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// value is a YAML node with its aliases and merge keys resolved.
type value struct {
	kind yaml.Kind
	// path and line say where it is written. An entry of a mapping has its key's line.
	path string
	line int
	// key is set on an entry of a mapping.
	key string
	// text is a scalar as written, whatever type YAML would give it. plain says that it had no quotes.
	text  string
	plain bool
	null  bool
	// hidesDefault says that defaults has the same key.
	hidesDefault bool
	// broken says that a mistake in it has been reported.
	broken   bool
	children []*value
	// size is what it counts towards maxExpandedSize, with its children.
	size int
}

func (v *value) entry(key string) *value {
	if v.kind == yaml.MappingNode {
		for _, child := range v.children {
			if child.key == key {
				return child
			}
		}
	}
	return nil
}

func (v *value) without(key string) *value {
	rest := *v
	rest.children = slices.DeleteFunc(slices.Clone(v.children), func(c *value) bool { return c.key == key })
	return &rest
}

// over lays v over base: mappings merge key by key, and anything else replaces.
func (v *value) over(base *value) *value {
	if base == nil || v.broken {
		return v
	}
	v.hidesDefault = !base.null
	if v.kind != yaml.MappingNode || base.kind != yaml.MappingNode {
		return v
	}
	inherited := make(map[string]*value, len(base.children))
	for _, child := range base.children {
		inherited[child.key] = child
	}
	merged := *v
	merged.children = nil
	for _, child := range v.children {
		merged.children = append(merged.children, child.over(inherited[child.key]))
		delete(inherited, child.key)
	}
	for _, child := range base.children {
		if inherited[child.key] != nil {
			merged.children = append(merged.children, child)
		}
	}
	return &merged
}

func (v *value) describe() string {
	switch v.kind {
	case yaml.MappingNode:
		return "a set of keys"
	case yaml.SequenceNode:
		return "a list"
	}
	return quoted(v.text)
}

// resolver turns YAML nodes into values, within the limits on nesting and expansion.
type resolver struct {
	*source
	spent int
	// stopped says that a limit was passed, so the values are not whole.
	stopped bool
}

func (s *source) reject(v *value, format string, args ...any) {
	s.problems = append(s.problems, Problem{Line: v.line, Path: v.path, Message: fmt.Sprintf(format, args...)})
}

func (r *resolver) stop(line int, format string, args ...any) {
	if !r.stopped {
		r.stopped = true
		r.problems = []Problem{{Line: line, Message: fmt.Sprintf(format, args...)}}
	}
}

func (r *resolver) spend(line, size int) {
	if r.spent += size; r.spent > maxExpandedSize {
		r.stop(line, "the file grows past %d MiB once its aliases and defaults are written out; repeat less", maxExpandedSize>>20)
	}
}

var standardTags = []string{"!!map", "!!seq", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge"}

func (r *resolver) resolve(n *yaml.Node, path string, depth int) *value {
	v := &value{path: path, line: n.Line}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if depth > maxDepth {
		r.stop(v.line, "values are nested more than %d deep; check for an alias inside its own anchor", maxDepth)
	}
	before := r.spent
	r.spend(v.line, valueOverhead+len(path)+len(n.Value))
	v.kind = n.Kind
	switch {
	case r.stopped:
		v.broken = true
	case !slices.Contains(standardTags, n.ShortTag()):
		v.broken = true
		r.reject(v, "the YAML tag %s is not supported; write the value itself, in quotes if it starts with !", quoted(n.Tag))
	case n.Kind == yaml.ScalarNode:
		v.text, v.plain, v.null = n.Value, n.Style == 0, n.ShortTag() == "!!null"
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			v.children = append(v.children, r.resolve(item, itemPath(path, i), depth+1))
		}
	default:
		r.resolveEntries(v, n, depth+1)
	}
	v.size = r.spent - before
	return v
}

func (r *resolver) resolveEntries(v *value, n *yaml.Node, depth int) {
	lines := map[string]int{}
	var merged []*value
	for i := 0; i+1 < len(n.Content) && !r.stopped; i += 2 {
		key, line := n.Content[i], n.Content[i].Line
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		place := &value{path: keyPath(v.path, key.Value), line: line}
		r.spend(line, valueOverhead+len(place.path))
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			v.broken, place.path = true, v.path
			r.reject(place, "a key must be text; if this is a {{ template }}, fill it in first")
		case repeated:
			r.reject(place, "duplicate key, first set on line %d; keep one of the two", first)
		case key.ShortTag() == "!!merge":
			lines[key.Value] = line
			merged = r.resolveMerge(n.Content[i+1], v.path, depth)
		default:
			lines[key.Value] = line
			child := r.resolve(n.Content[i+1], place.path, depth)
			child.key, child.line = key.Value, line
			if fix := typography(key.Value); fix != "" && key.Style == 0 {
				child.broken = true
				r.reject(child, "%s", fix)
			}
			v.children = append(v.children, child)
		}
	}
	for _, child := range merged {
		if _, set := lines[child.key]; !set {
			lines[child.key] = child.line
			v.children = append(v.children, child)
		}
	}
}

// resolveMerge returns the entries that a "<<" key brings in, those that win first.
func (r *resolver) resolveMerge(n *yaml.Node, path string, depth int) []*value {
	nodes := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		nodes = n.Content
	}
	var entries []*value
	for _, node := range nodes {
		if v := r.resolve(node, path, depth); v.kind == yaml.MappingNode {
			entries = append(entries, v.children...)
		} else if !v.broken {
			r.reject(v, "<< cannot merge %s; give it the alias of a set of keys", v.describe())
		}
	}
	return entries
}

// typography names what a word processor or a web page left in unquoted text, which would otherwise become part of it.
func typography(text string) string {
	switch {
	case strings.ContainsRune(text, '\u00a0'):
		return noBreakSpace
	case strings.IndexAny(text, "“”‘’„") == 0:
		return curlyQuotes
	case strings.HasPrefix(text, "– ") || strings.HasPrefix(text, "— "):
		return "there is a long dash here; retype it as -"
	}
	return ""
}
