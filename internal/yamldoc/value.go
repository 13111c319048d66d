package yamldoc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Value is a YAML node with its aliases and merge keys resolved.
type Value struct {
	Kind yaml.Kind
	// Path and Line say where it is written. An entry of a mapping has its key's line.
	Path string
	Line int
	// Origin is for a caller that merges documents, to say which one it is written in. Extended is then the last mapping
	// that added a key to this one.
	Origin   int
	Extended *Value
	// Key is set on an entry of a mapping.
	Key string
	// Text is a scalar as written, whatever type YAML would give it. Plain says that it had no quotes and no tag.
	Text  string
	Plain bool
	Null  bool
	// Literal says that the text is a block under "|", whose lines are the file's next ones.
	Literal bool
	// Tag is set when one is written, as in !!str.
	Tag string
	// Broken says that a mistake in it has been reported.
	Broken   bool
	Children []*Value
	// Replaced are a mapping's entries whose key was given again further down. Only ReadLastWins allows that.
	Replaced []*Value
	// Size is what it counts towards MaxExpandedSize, with its children.
	Size int
}

// KeyPath returns the path of a mapping's entry.
func KeyPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// ItemPath returns the path of a list's item.
func ItemPath(path string, index int) string { return path + "[" + strconv.Itoa(index) + "]" }

// Entry returns a mapping's value for a key, or nil.
func (v *Value) Entry(key string) *Value {
	if v.Kind == yaml.MappingNode {
		for _, child := range v.Children {
			if child.Key == key {
				return child
			}
		}
	}
	return nil
}

// Walk visits v and every value within it.
func (v *Value) Walk(visit func(*Value)) {
	visit(v)
	for _, child := range v.Children {
		child.Walk(visit)
	}
}

// Expander follows aliases, and bounds what a document comes to once they are written out.
type Expander struct {
	MaxSize, MaxDepth int
	size              int
}

// Follow returns the node that n stands for, and counts its text and the overhead. The error says which limit is passed.
func (e *Expander) Follow(n *yaml.Node, depth, overhead int) (*yaml.Node, error) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	e.size += overhead + len(n.Value)
	switch {
	case depth > e.MaxDepth:
		return n, fmt.Errorf("values are nested more than %d deep; check for an alias inside its own anchor", e.MaxDepth)
	case e.size > e.MaxSize:
		return n, fmt.Errorf("the file grows past %d MiB once its aliases are written out; repeat less", e.MaxSize>>20)
	}
	return n, nil
}

// resolver turns YAML nodes into values.
type resolver struct {
	Expander
	tags     []string
	lastWins bool
	problems []Problem
	// stopped says that a limit was passed, so the values are not whole.
	stopped bool
}

func (r *resolver) reject(v *Value, format string, args ...any) {
	if len(r.problems) < maxProblems {
		r.problems = append(r.problems, Problem{Line: v.Line, Path: v.Path, Message: fmt.Sprintf(format, args...)})
	}
}

// follow stops the resolver at the first limit that is passed.
func (r *resolver) follow(n *yaml.Node, path string, depth int) *yaml.Node {
	target, err := r.Follow(n, depth, valueOverhead+len(path))
	if err != nil && !r.stopped {
		r.stopped = true
		r.problems = []Problem{{Line: n.Line, Message: err.Error()}}
	}
	return target
}

// Ansible's tags.
const (
	VaultTag  = "!vault"
	UnsafeTag = "!unsafe"
)

var standardTags = []string{"!!map", "!!seq", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge"}

func (r *resolver) resolve(n *yaml.Node, path string, depth int) *Value {
	v := &Value{Path: path, Line: n.Line}
	before := r.size
	n = r.follow(n, path, depth)
	v.Kind = n.Kind
	if n.Style&yaml.TaggedStyle != 0 {
		v.Tag = n.ShortTag()
	}
	switch {
	case r.stopped:
		v.Broken = true
	case !slices.Contains(standardTags, n.ShortTag()) && !slices.Contains(r.tags, v.Tag):
		v.Broken = true
		name := "here" // an unknown tag may be a password that starts with !
		if v.Tag == VaultTag || v.Tag == UnsafeTag {
			name = strconv.Quote(v.Tag)
		}
		r.reject(v, "the YAML tag %s is not supported; write the value itself, in quotes if it starts with !", name)
	case n.Kind == yaml.ScalarNode:
		v.Text, v.Plain, v.Null = n.Value, n.Style == 0, n.ShortTag() == "!!null"
		v.Literal = n.Style&yaml.LiteralStyle != 0
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			v.Children = append(v.Children, r.resolve(item, ItemPath(path, i), depth+1))
		}
	default:
		r.resolveEntries(v, n, depth+1)
	}
	v.Size = r.size - before
	return v
}

func (r *resolver) resolveEntries(v *Value, n *yaml.Node, depth int) {
	lines := map[string]int{}
	places := map[string]int{}
	var merges [][]*Value
	for i := 0; i+1 < len(n.Content) && !r.stopped; i += 2 {
		key, line := r.follow(n.Content[i], v.Path, depth), n.Content[i].Line
		place := &Value{Path: KeyPath(v.Path, key.Value), Line: line}
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			v.Broken, place.Path = true, v.Path
			r.reject(place, "a key must be text; if this is a {{ template }}, fill it in, or put it in quotes for Ansible")
		case repeated && !r.lastWins:
			r.reject(place, "duplicate key, first set on line %d; keep one of the two", first)
		case key.ShortTag() == "!!merge":
			lines[key.Value] = line
			merges = append(merges, r.resolveMerge(n.Content[i+1], v.Path, depth))
		default:
			lines[key.Value] = line
			child := r.resolve(n.Content[i+1], place.Path, depth)
			child.Key, child.Line = key.Value, line
			if fix := Typography(key.Value); fix != "" && key.Style == 0 {
				child.Broken = true
				r.reject(child, "%s", fix)
			}
			if at, found := places[child.Key]; found {
				v.Replaced = append(v.Replaced, v.Children[at])
				v.Children[at] = child
			} else {
				places[child.Key] = len(v.Children)
				v.Children = append(v.Children, child)
			}
		}
	}
	slices.Reverse(merges) // Of two "<<" keys, the later wins.
	for _, child := range slices.Concat(merges...) {
		if _, set := lines[child.Key]; !set {
			lines[child.Key] = child.Line
			v.Children = append(v.Children, child)
		}
	}
}

// resolveMerge returns the entries that a "<<" key brings in, those that win first.
func (r *resolver) resolveMerge(n *yaml.Node, path string, depth int) []*Value {
	nodes := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		nodes = n.Content
	}
	var entries []*Value
	for _, node := range nodes {
		if v := r.resolve(node, path, depth); v.Kind == yaml.MappingNode {
			entries = append(entries, v.Children...)
		} else if !v.Broken {
			r.reject(v, "<< cannot merge this; give it the alias of a set of keys")
		}
	}
	return entries
}

// Typography names what a word processor or a web page left in unquoted text, which would otherwise become part of it.
func Typography(text string) string {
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
