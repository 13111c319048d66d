package importer

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/yamldoc"
)

// Node returns a value for the cluster file: a node as it is, a copy of a setting's single value, text, an address or a range,
// a number, a boolean, or a slice of these. It is nil for a value that is empty, which is then left out.
func Node(value any) *yaml.Node {
	switch v := value.(type) {
	case *yaml.Node:
		return v
	case *Setting:
		return v.Gives(v.Take())
	case int, bool:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}
	}
	switch v := reflect.ValueOf(value); {
	case !v.IsValid() || v.IsZero():
		return nil
	case v.Kind() == reflect.Slice:
		return list(v)
	}
	return yamldoc.Text(fmt.Sprint(value))
}

// list writes a short list of single values on one line.
func list(items reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, value := range items.Seq2() {
		if item := Node(value.Interface()); item != nil {
			node.Content = append(node.Content, item)
			if len(node.Content) > 7 || item.Kind != yaml.ScalarNode || item.LineComment != "" {
				node.Style = 0
			}
		}
	}
	if len(node.Content) == 0 {
		return nil
	}
	return node
}

// Keys takes keys and their values in turn, as Node does. It is nil when no key has a value.
func Keys(pairs ...any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(pairs, 2) {
		if key, value := yamldoc.Text(pair[0].(string)), Node(pair[1]); value != nil {
			key.HeadComment, value.HeadComment = value.HeadComment, ""
			node.Content = append(node.Content, key, value)
		}
	}
	if len(node.Content) == 0 {
		return nil
	}
	return node
}

// Always returns the node, or {} if there is none.
func Always(node *yaml.Node) *yaml.Node { return cmp.Or(node, &yaml.Node{Kind: yaml.MappingNode}) }

// Placeholder returns a placeholder, with a comment that says what to put in its place.
func Placeholder(wanted string) *yaml.Node { return Remarked(cluster.Placeholder, wanted) }

// Remarked puts a comment behind a value. No comment holds text from a file.
func Remarked(value any, comment string) *yaml.Node {
	node := Node(value)
	node.LineComment = comment
	return node
}

// Commented puts a comment above a value's key.
func Commented(comment string, value any) *yaml.Node {
	node := Node(value)
	if node != nil {
		node.HeadComment = comment
	}
	return node
}

// Gives returns a value that stands for s, so that a mistake in it is traced back to s.
func (s *Setting) Gives(value any) *yaml.Node {
	node := Node(value)
	if s != nil && s.Line > 0 && node != nil {
		s.job.origins[node] = s
	}
	return node
}

// CopyNumber copies a whole number, or a placeholder.
func (s *Setting) CopyNumber() *yaml.Node {
	if s == nil || s.Take() == cluster.Placeholder {
		return Node(s)
	}
	return s.Gives(s.Number())
}

// CopyTexts copies a set of single values, such as metadata.
func (s *Setting) CopyTexts() *yaml.Node {
	var pairs []any
	for _, child := range s.Entries() {
		switch {
		case child.SkipIfSecret():
		case child.Kind != yaml.ScalarNode || child.Null:
			child.Skip("muster takes only single values here")
		default:
			pairs = append(pairs, child.Key, child.Gives(yamldoc.Text(child.Take())))
		}
	}
	return s.Gives(Keys(pairs...))
}

// CopyData copies a set of free-form values. A value with a secret anywhere in it is left out whole, as a part would be wrong.
func CopyData(settings []*Setting) *yaml.Node {
	var pairs []any
	for _, s := range settings {
		if !s.SkipIfSecret() {
			s.Done = true
			pairs = append(pairs, s.Key, s.Gives(data(s)))
		}
	}
	return Keys(pairs...)
}

func data(s *Setting) *yaml.Node {
	node := &yaml.Node{Kind: s.Kind}
	for _, child := range s.Children {
		if s.IsMap() {
			node.Content = append(node.Content, yamldoc.Text(child.Key))
		}
		node.Content = append(node.Content, data(child))
	}
	if s.Kind == yaml.ScalarNode {
		scalar, err := s.Scalar()
		if errors.Is(err, yamldoc.ErrAmbiguous) {
			s.Warn("%s could be a number or text, and is kept as text; for a number, write it in plain digits", s.Text)
			scalar, err = yamldoc.JSONText(s.Text), nil
		}
		if err == nil {
			node, err = yamldoc.FromJSON([]byte(scalar))
		}
		if err != nil {
			s.Fail("%v", err)
			return Always(nil)
		}
	}
	if s.Tag == yamldoc.UnsafeTag {
		node.Tag = s.Tag
	}
	return node
}

// trace fills in, for each path of the output, the nearest setting behind it.
func (j *Job) trace(node *yaml.Node, path string, origin *Setting, origins map[string]*Setting) {
	origin = cmp.Or(j.origins[node], origin)
	origins[path] = origin
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			j.trace(child, yamldoc.ItemPath(path, i), origin, origins)
		} else if i%2 == 1 {
			j.trace(child, yamldoc.KeyPath(path, node.Content[i-1].Value), origin, origins)
		}
	}
}

func nearest(origins map[string]*Setting, path string) *Setting {
	for path != "" && origins[path] == nil {
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return origins[path]
}

// ClusterFile returns a file with its first keys, and then the given keys and values.
func ClusterFile(name, domain any, provider *yaml.Node, pairs ...any) *yaml.Node {
	return Keys(append([]any{
		"apiVersion", cluster.APIVersion,
		"name", name,
		"domain", domain,
		"coordinator", Keys("address", Placeholder(`where the servers reach "muster serve": host or host:port`)),
		"provider", provider,
	}, pairs...)...)
}

// OnOpenStack returns the provider, with the cloud's keys if there are any.
func OnOpenStack(cloud *yaml.Node) *yaml.Node {
	return Keys("openstack", Commented("Add cloud: to name an entry of clouds.yaml. Without it, the daemon's OS_* variables apply.", Always(cloud)))
}
