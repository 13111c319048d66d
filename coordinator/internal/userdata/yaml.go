package userdata

import (
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/yamldoc"
)

// cloud-init drops a whole part for one value that PyYAML cannot load. This file works on nodes, so that 0644 and yes
// reach that YAML 1.1 loader as they were written.

const (
	maxDepth = 64
	// valueSize is what a value counts for besides its text.
	valueSize = 16
)

var (
	knownTags = map[yaml.Kind][]string{
		yaml.ScalarNode:   {"!!str", "!!null", "!!merge", "!!bool", "!!int", "!!float", "!!binary", "!!timestamp"},
		yaml.SequenceNode: {"!!seq", "!!omap", "!!pairs"},
		yaml.MappingNode:  {"!!map", "!!set"},
	}
	// misread is text that PyYAML takes for something that it then cannot build, such as the 30th of February.
	misread = regexp.MustCompile(`^(=$|<<$|\d{4}-\d\d-\d\d)`)
	// base60 is a number of YAML 1.1 that the YAML 1.2 library does not know.
	base60 = regexp.MustCompile(`^[-+]?[1-9][\d_]*(:[0-5]?\d)+$`)
)

// parse returns the one document, or nil if there is none.
func (r *configReader) parse(data []byte) (*yaml.Node, error) {
	root, problem := yamldoc.Parse(data)
	if problem != nil {
		return nil, fmt.Errorf("line %d: %s", max(problem.Line, 1), problem.Message)
	} else if root == nil {
		return nil, nil
	}
	r.aliases.MaxSize, r.aliases.MaxDepth = maxUnpacked, maxDepth
	return r.expand(root, 0)
}

// expand returns a copy without comments and aliases, in the block style that every version of PyYAML reads alike.
func (r *configReader) expand(n *yaml.Node, depth int) (*yaml.Node, error) {
	n, err := r.aliases.Follow(n, depth, valueSize)
	if err != nil {
		return nil, fmt.Errorf("the cloud-configs expand to more than %d MiB or %d levels; make them smaller", maxUnpacked>>20, maxDepth)
	}
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Line: n.Line, Style: n.Style & yaml.TaggedStyle}
	if n.Kind == yaml.ScalarNode && n.Style&^yaml.TaggedStyle != 0 {
		out.Style |= yaml.DoubleQuotedStyle // the one style that holds any text exactly
	}
	if n.Kind == yaml.ScalarNode && n.ShortTag() == "!!python/unicode" {
		quote(out) // only older versions of cloud-init know the tag
	}
	if err := checkTag(out); err != nil {
		return nil, err
	}
	for _, child := range n.Content {
		child, err := r.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, child)
	}
	if out.Tag == "!!omap" || out.Tag == "!!pairs" {
		spellOutPairs(out)
	}
	return out, makeLoadable(out)
}

// spellOutPairs makes plain lists of what PyYAML would load as tuples. Older versions of cloud-init store those in a form
// that they cannot read, and so lose the whole cloud-config.
func spellOutPairs(list *yaml.Node) {
	list.Tag, list.Style = "!!seq", 0
	for _, pair := range list.Content {
		if pair.Kind == yaml.MappingNode {
			pair.Kind, pair.Tag = yaml.SequenceNode, "!!seq"
		}
	}
}

// checkTag does not name the tag, which may be a password that starts with !.
func checkTag(n *yaml.Node) error {
	if n.Style&yaml.TaggedStyle == 0 {
		return nil
	}
	fits := slices.Contains(knownTags[n.Kind], n.ShortTag())
	switch {
	case n.ShortTag() == "!!bool":
		_, fits = yamldoc.Boolean(n.Value)
	case fits && n.Kind == yaml.ScalarNode:
		fits = n.Decode(new(any)) == nil || n.ShortTag() == "!!int" && base60.MatchString(n.Value)
	}
	if !fits {
		return fmt.Errorf("line %d: cloud-init cannot read this value with its YAML tag; "+
			"remove the tag, or put text that starts with ! in quotes", n.Line)
	}
	return nil
}

// makeLoadable checks the keys of a set, and quotes those of its values, or of a list's, that would be misread.
func makeLoadable(parent *yaml.Node) error {
	for i, n := range parent.Content {
		isKey := parent.Kind == yaml.MappingNode && i%2 == 0
		switch {
		case isKey && n.Kind != yaml.ScalarNode:
			return fmt.Errorf(`line %d: a key must be text; for a {{ template }}, put the line "## template: jinja" first`, n.Line)
		case isKey && n.ShortTag() == "!!merge" && !canBeMerged(parent.Content[i+1]):
			return fmt.Errorf("line %d: << takes sets of keys; name one with an alias", n.Line)
		case !isKey && n.Style == 0 && n.ShortTag() != "!!timestamp" && misread.MatchString(n.Value):
			quote(n)
		}
	}
	return nil
}

func canBeMerged(n *yaml.Node) bool {
	bases := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		bases = n.Content
	}
	return !slices.ContainsFunc(bases, func(base *yaml.Node) bool { return base.Kind != yaml.MappingNode })
}

// valuesOf returns a set's values by key. Of two for one key, PyYAML keeps the last.
func valuesOf(mapping *yaml.Node) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	for i := 0; i < len(mapping.Content); i += 2 {
		values[mapping.Content[i].Value] = mapping.Content[i+1]
	}
	return values
}

func quote(n *yaml.Node)       { n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle }
func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }
