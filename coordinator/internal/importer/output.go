package importer

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/yamldoc"
)

// entry is a key of the output. One with no value is left out.
type entry struct {
	key   string
	value *yaml.Node
}

// keys is nil when no entry has a value.
func keys(entries ...entry) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range entries {
		if e.value != nil {
			key := yamldoc.Text(e.key)
			key.HeadComment, e.value.HeadComment = e.value.HeadComment, ""
			node.Content = append(node.Content, key, e.value)
		}
	}
	if len(node.Content) == 0 {
		return nil
	}
	return node
}

// always makes {} of no keys.
func always(node *yaml.Node) *yaml.Node {
	if node == nil {
		return &yaml.Node{Kind: yaml.MappingNode}
	}
	return node
}

// list is nil when no item has a value. A short list of single values takes one line.
func list(items ...*yaml.Node) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Content: slices.DeleteFunc(items, func(n *yaml.Node) bool { return n == nil })}
	if len(node.Content) == 0 {
		return nil
	}
	if len(node.Content) <= 7 && !slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode || n.LineComment != "" }) {
		node.Style = yaml.FlowStyle
	}
	return node
}

func word(text string) *yaml.Node {
	if text == "" {
		return nil
	}
	return yamldoc.Text(text)
}

func words(texts []string) *yaml.Node {
	var items []*yaml.Node
	for _, text := range texts {
		items = append(items, word(text))
	}
	return list(items...)
}

func literal(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// placeholder says what to put in its place.
func placeholder(wanted string) *yaml.Node {
	node := word(cluster.Placeholder)
	node.LineComment = wanted
	return node
}

// commented puts a comment above the node's key. No comment holds text from a file.
func commented(comment string, node *yaml.Node) *yaml.Node {
	if node != nil {
		node.HeadComment = comment
	}
	return node
}

// from records the setting that a node stands for.
func (j *job) from(s *setting, node *yaml.Node) *yaml.Node {
	if s != nil && s.Line > 0 && node != nil {
		j.origins[node] = s
	}
	return node
}

func (j *job) copyText(s *setting) *yaml.Node { return j.from(s, word(j.text(s))) }

func (j *job) copyLowerCase(s *setting) *yaml.Node {
	if text := j.text(s); text != cluster.Placeholder {
		return j.from(s, word(strings.ToLower(text)))
	}
	return word(cluster.Placeholder)
}

func (j *job) copyNumber(s *setting) *yaml.Node {
	if s == nil || j.text(s) == cluster.Placeholder {
		return j.copyText(s)
	}
	return j.from(s, literal(strconv.Itoa(j.number(s))))
}

// copyTexts copies a set of single values, such as metadata.
func (j *job) copyTexts(s *setting) *yaml.Node {
	var entries []entry
	for _, child := range j.entries(s) {
		switch {
		case j.holdsSecret(child):
			j.skip(child, secretReason)
		case child.Kind != yaml.ScalarNode || child.Null:
			j.skip(child, "muster takes only single values here")
		default:
			entries = append(entries, entry{child.Key, j.from(child, yamldoc.Text(j.text(child)))})
		}
	}
	return j.from(s, keys(entries...))
}

// copyData copies a set of free-form values. A value with a secret anywhere in it is left out whole, as a part would be wrong.
func (j *job) copyData(settings []*setting) *yaml.Node {
	var entries []entry
	for _, s := range settings {
		if j.holdsSecret(s) {
			j.skip(s, secretReason)
		} else {
			s.done = true
			entries = append(entries, entry{s.Key, j.from(s, j.data(s))})
		}
	}
	return keys(entries...)
}

func (j *job) data(s *setting) *yaml.Node {
	node := &yaml.Node{Kind: s.Kind}
	for _, child := range s.children {
		if s.isMap() {
			node.Content = append(node.Content, yamldoc.Text(child.Key))
		}
		node.Content = append(node.Content, j.data(child))
	}
	if s.Kind == yaml.ScalarNode {
		scalar, err := s.Scalar()
		if errors.Is(err, yamldoc.ErrAmbiguous) {
			j.warn(s, "%s could be a number or text, and is kept as text; for a number, write it in plain digits", s.Text)
			scalar, err = yamldoc.JSONText(s.Text), nil
		}
		if err == nil {
			node, err = yamldoc.FromJSON([]byte(scalar))
		}
		if err != nil {
			j.fail(s, "%v", err)
			return literal("null")
		}
	}
	if s.Tag == yamldoc.UnsafeTag {
		node.Tag = s.Tag
	}
	return node
}

// trace fills in, for each path of the output, the nearest setting behind it.
func (j *job) trace(node *yaml.Node, path string, origin *setting, origins map[string]*setting) {
	if own := j.origins[node]; own != nil {
		origin = own
	}
	origins[path] = origin
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			j.trace(child, yamldoc.ItemPath(path, i), origin, origins)
		} else if i%2 == 1 {
			j.trace(child, yamldoc.KeyPath(path, node.Content[i-1].Value), origin, origins)
		}
	}
}

func nearest(origins map[string]*setting, path string) *setting {
	for path != "" && origins[path] == nil {
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return origins[path]
}

// preamble starts a cluster file.
func preamble(name, domain *yaml.Node, provider entry) []entry {
	return []entry{
		{"apiVersion", word(cluster.APIVersion)},
		{"name", name},
		{"domain", domain},
		{"coordinator", keys(entry{"address", placeholder(`where the servers reach "muster serve": host or host:port`)})},
		{"provider", keys(provider)},
	}
}

func onOpenStack(cloud *yaml.Node) entry {
	const comment = "Add cloud: to name an entry of clouds.yaml. Without it, the daemon's OS_* variables apply."
	return entry{"openstack", commented(comment, always(cloud))}
}
