package userdata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// The limits on a role's cloud-configs with their aliases expanded.
const (
	maxDepth = 64
	maxUsers = 1000
	// valueSize is what a value counts for besides its text. So does each piece that asList could cut from it.
	valueSize = 16
)

// merger joins cloud-configs: lists add up, and of two single values the later wins. No rule of cloud-init's does both.
//
// It works on nodes, so that 0644 and yes reach cloud-init as they were written.
type merger struct {
	root  *yaml.Node
	admin string
	added bool
	size  int
	users int
}

func newMerger(own []byte, admin string) (*merger, error) {
	m := &merger{admin: admin}
	var err error
	m.root, err = m.parse(own)
	return m, err
}

func (m *merger) encode() ([]byte, error) {
	data, err := yaml.Marshal(m.root)
	return append([]byte("#cloud-config\n"), data...), err
}

func (m *merger) add(data []byte) error {
	config, err := m.parse(data)
	if err != nil {
		return err
	}
	m.added = true
	for _, key := range []string{"merge_how", "merge_type"} {
		if rule := take(config, key); rule != nil {
			written, _ := yaml.Marshal(rule) // it has just been parsed
			if err := checkMergeRule(string(written)); err != nil {
				return err
			}
		}
	}
	if user := get(config, "user"); user != nil && m.admin != "" {
		return fmt.Errorf(`line %d: "user" would replace the role's sshUser; list the user under "users"`, user.Line)
	}
	users := take(config, "users")
	if _, err := merge(m.root, config, ""); err != nil {
		return err
	}
	if err := checkOwnPartsRun(m.root); err != nil || users == nil || isNull(users) {
		return err
	}
	return m.addUsers(asList(users, ","))
}

// checkMergeRule accepts a part's own rule if it asks for what muster does anyway.
func checkMergeRule(rule string) error {
	if rule != "" && !strings.Contains(rule, "append") {
		return errors.New("its merge rule does not append lists, and muster always does; remove the rule")
	}
	return nil
}

// addUsers joins the entries for one name, since cloud-init would keep only the first one's keys.
func (m *merger) addUsers(users *yaml.Node) error {
	if users.Kind != yaml.SequenceNode {
		return fmt.Errorf("line %d: users is not a list; write one", users.Line)
	}
	if m.users += len(users.Content); m.users > maxUsers {
		return fmt.Errorf("line %d: this takes the role past %d users, the limit; list fewer", users.Line, maxUsers)
	}
	all := get(m.root, "users")
	if all == nil {
		all = &yaml.Node{Kind: yaml.SequenceNode}
		// Without it the image's user is not made, and the role's keys would have nowhere to go.
		if get(m.root, "ssh_authorized_keys") != nil && m.admin == "" {
			all.Content = append(all.Content, scalar("default"))
		}
		m.root.Content = append(m.root.Content, scalar("users"), all)
	}
	for _, user := range users.Content {
		name := get(user, "name")
		i := slices.IndexFunc(all.Content, func(old *yaml.Node) bool { return name != nil && is(get(old, "name"), name.Value) })
		var old *yaml.Node
		if m.admin != "" && is(name, m.admin) {
			old = get(m.root, "user")
		} else if i >= 0 {
			old = all.Content[i]
		} else {
			all.Content = append(all.Content, user)
			continue
		}
		if _, err := merge(regular(old), regular(user), "users."+name.Value); err != nil {
			return err
		}
	}
	return nil
}

// regular gives a user's keys one spelling, and makes lists of those that may be written as text.
func regular(user *yaml.Node) *yaml.Node {
	separators := map[string]string{"groups": ",", "sudo": "\n", "ssh_authorized_keys": "\n"}
	for i := 0; i < len(user.Content); i += 2 {
		key := user.Content[i]
		key.Value = strings.ReplaceAll(key.Value, "-", "_")
		if separator, ok := separators[key.Value]; ok {
			user.Content[i+1] = asList(user.Content[i+1], separator)
		}
	}
	return user
}

func asList(n *yaml.Node, separator string) *yaml.Node {
	if n.ShortTag() != "!!str" || slices.Contains([]string{"no", "off"}, strings.ToLower(n.Value)) {
		return n
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line}
	for item := range strings.SplitSeq(strings.TrimSpace(n.Value), separator) {
		list.Content = append(list.Content, scalar(strings.TrimSpace(item)))
	}
	return list
}

func merge(old, next *yaml.Node, path string) (*yaml.Node, error) {
	switch {
	case isNull(old):
		return next, nil
	case isNull(next) && (next.Value == "" || old.Kind != yaml.ScalarNode):
		return old, nil // all that was under the key has been commented out
	case old.Kind != next.Kind:
		kinds := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a set of keys"}
		return nil, fmt.Errorf("line %d: %s is %s here and %s in an earlier part, so one would be lost; write both the same way",
			next.Line, text.Line(path, 100), kinds[next.Kind], kinds[old.Kind])
	case old.Kind == yaml.ScalarNode:
		return next, nil
	case old.Kind == yaml.SequenceNode:
		old.Content = append(old.Content, next.Content...)
		return old, nil
	}
	places := placesOf(old)
	for i := 0; i < len(next.Content); i += 2 {
		key := next.Content[i].Value
		at, held := places[key]
		if !held {
			old.Content = append(old.Content, next.Content[i:i+2]...)
			continue
		}
		var err error
		if old.Content[at], err = merge(old.Content[at], next.Content[i+1], strings.TrimPrefix(path+"."+key, ".")); err != nil {
			return nil, err
		}
	}
	return old, nil
}

func (m *merger) parse(data []byte) (*yaml.Node, error) {
	if err := yamldoc.CheckCount(data); err != nil {
		return nil, err
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	for decoder, found := yaml.NewDecoder(bytes.NewReader(data)), false; ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return m.expand(root, 0)
		case err != nil:
			return nil, fmt.Errorf("its cloud-config is not valid (%w); check the indentation and quotes there", err)
		case isNull(document.Content[0]):
		case found:
			return nil, fmt.Errorf(`line %d: a second YAML document starts here, and cloud-init would drop both; remove the "---"`, document.Line)
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, errors.New("its cloud-config is not a set of keys; write one such as runcmd: [...]")
		default:
			root, found = document.Content[0], true
		}
	}
}

// expand returns a copy without comments, aliases and merge keys, which would not survive a move to another document.
func (m *merger) expand(n *yaml.Node, depth int) (*yaml.Node, error) {
	pieces := 1 + strings.Count(n.Value, "\n") + strings.Count(n.Value, ",")
	if m.size += pieces*valueSize + len(n.Value); m.size > maxUnpacked || depth > maxDepth {
		return nil, fmt.Errorf("the cloud-configs expand to more than %d MiB or %d levels; make them smaller", maxUnpacked>>20, maxDepth)
	}
	if n.Kind == yaml.AliasNode {
		return m.expand(n.Alias, depth+1)
	}
	if err := checkTag(n); err != nil {
		return nil, err
	}
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Line: n.Line, Style: n.Style & yaml.TaggedStyle}
	if n.Kind == yaml.ScalarNode && n.Style&^yaml.TaggedStyle != 0 {
		out.Style |= yaml.DoubleQuotedStyle // the one style that holds any text exactly
	}
	for _, child := range n.Content {
		child, err := m.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, child)
	}
	if err := makeLoadable(out); err != nil || n.Kind != yaml.MappingNode {
		return out, err
	}

	places := placesOf(out)
	for i := 0; i < len(out.Content); i += 2 {
		if key := out.Content[i]; places[key.Value] != i+1 {
			return nil, fmt.Errorf("line %d: the key %q comes again on line %d, and cloud-init would drop the first; join the two",
				key.Line, text.Line(key.Value, 80), out.Content[places[key.Value]-1].Line)
		}
	}
	if at, held := places["<<"]; !held || out.Content[at-1].ShortTag() != "!!merge" {
		return out, nil
	}
	bases := []*yaml.Node{take(out, "<<")}
	if bases[0].Kind == yaml.SequenceNode {
		bases = bases[0].Content
	}
	for _, base := range bases {
		if base.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: << takes sets of keys; name one with an alias", base.Line)
		}
		for i := 0; i < len(base.Content); i += 2 {
			if _, held := places[base.Content[i].Value]; !held {
				out.Content = append(out.Content, base.Content[i:i+2]...)
				places[base.Content[i].Value] = len(out.Content) - 1
			}
		}
	}
	return out, nil
}

// placesOf returns the index of each key's value.
func placesOf(mapping *yaml.Node) map[string]int {
	places := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		places[mapping.Content[i].Value] = i + 1
	}
	return places
}

// get returns a key's value, or nil.
func get(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return nil
}

// take is get, and removes the key.
func take(mapping *yaml.Node, key string) *yaml.Node {
	value := get(mapping, key)
	if at := slices.Index(mapping.Content, value); at > 0 {
		mapping.Content = slices.Delete(mapping.Content, at-1, at+1)
	}
	return value
}

func is(n *yaml.Node, value string) bool { return n != nil && n.Value == value }
func isNull(n *yaml.Node) bool           { return n.ShortTag() == "!!null" }

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Style: yaml.DoubleQuotedStyle}
}
