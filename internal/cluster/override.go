package cluster

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

const (
	maxOverrideSize = 64 << 10
	maxKeyDepth     = 32
)

// override is one --set.
type override struct {
	key string
	// texts are the single values in it.
	texts []string
}

// hide keeps the override's values out of a message. A secret may have been given to the wrong key.
func (o *override) hide(message string) string {
	for _, text := range o.texts {
		message = strings.ReplaceAll(message, quoted(text), "this value")
	}
	return message
}

// readOverride returns KEY=VALUE as a file that has only that key, or nil if it has a mistake.
func (s *source) readOverride(position int, assignment string) *value {
	index := len(s.origins)
	key, written, found := strings.Cut(assignment, "=")
	o := &override{key: key}
	name := "--set " + text.Line(key, 200)
	document, err := o.parse(written)
	if !found || key == "" {
		// With no key before it, any of the text may be the value.
		name = fmt.Sprintf("--set number %d", position+1)
		err = errors.New("write KEY=VALUE, as in roles.web.count=4")
	}
	s.origins = append(s.origins, origin{name: name, placeless: true, override: o})
	if err != nil {
		s.problems = append(s.problems, s.placed(index, Problem{Message: err.Error()}))
		return nil
	}
	document.Walk(func(v *value) {
		v.Origin = index
		v.Line = 0
		v.Literal = false
		if v.Text != "" && !slices.Contains(o.texts, v.Text) {
			o.texts = append(o.texts, v.Text)
		}
	})
	return document
}

// keyStep matches the first step of a key. Brackets hold a name that has dots, as in units[db.service].
var keyStep = text.NewPattern(`^(?:\.([^.\[\]]+)|\.?\[([^\[\]]+)\])`)

func (o *override) parse(written string) (*value, error) {
	switch {
	case len(o.key)+len(written) > maxOverrideSize:
		return nil, fmt.Errorf("it is larger than %d KiB, the limit; put it in a file", maxOverrideSize>>10)
	case !utf8.ValidString(o.key) || !utf8.ValidString(written):
		return nil, errors.New("it is not UTF-8 text; check the terminal's encoding")
	}
	root := &value{Kind: yaml.MappingNode}
	v, t := root, reflect.TypeFor[Spec]()
	// An unknown key ends the walk, and is reported as it would be in a file.
	for rest, depth := "."+o.key, 0; rest != "" && t != nil; depth++ {
		step := keyStep.FindStringSubmatch(rest)
		switch {
		case step == nil:
			return nil, errors.New("this is not a key; join its names with dots, and put one that has dots in brackets, as in units[db.service]")
		case depth == maxKeyDepth:
			return nil, fmt.Errorf("the key is nested more than %d deep, the limit; shorten it", maxKeyDepth)
		case t.Kind() == reflect.Slice && !takesKeys(t):
			return nil, fmt.Errorf("%s is a list that is replaced whole; give all of it, as in [a, b]", v.Path)
		case !takesKeys(t):
			return nil, fmt.Errorf("%s takes a value, and has no keys; put a name that has dots in brackets, as in metadata[a.b]", v.Path)
		}
		rest = rest[len(step[0]):]
		child := &value{Kind: yaml.MappingNode, Key: step[1] + step[2], Path: strings.TrimSuffix(o.key, rest)}
		v.Children = []*value{child}
		v = child
		t = typeOfKey(t, child.Key)
	}
	if t == nil {
		return root, nil
	}
	given, err := parseValue(written, t)
	if err != nil {
		return nil, err
	}
	given.Walk(func(part *value) { part.Path = o.key + part.Path })
	given.Key = v.Key
	*v = *given
	root.Walk(func(part *value) { part.Size = max(part.Size, given.Size) })
	return root, nil
}

// parseValue takes text as it stands, so that a password or a command needs no YAML quotes. It reads YAML only where that
// is plainly meant: in quotes, or as a list or a set of keys for a key that takes one.
func parseValue(written string, t reflect.Type) (*value, error) {
	starts := func(prefix string) bool { return strings.HasPrefix(written, prefix) }
	switch {
	case starts(`"`) && strings.HasSuffix(written, `"`), starts("'") && strings.HasSuffix(written, "'"):
	case starts("[") && (t.Kind() == reflect.Slice || t == dataType):
	case starts("{") && !starts("{{") && takesKeys(t):
	case t == dataType && (starts(yamldoc.UnsafeTag+" ") || starts("!!null ")):
	default:
		return &value{Kind: yaml.ScalarNode, Text: written, Plain: true, Null: written == "null", Size: len(written)}, nil
	}
	// As a list's item, a null is not taken for an empty file.
	list, problems := yamldoc.Read([]byte("- "+written), yamldoc.UnsafeTag)
	if len(problems) > 0 {
		return nil, errors.New(problems[0].Message)
	} else if len(list.Children) != 1 {
		return nil, errors.New("there is more than one value; write it on one line")
	}
	list.Walk(func(part *value) { part.Path = strings.TrimPrefix(part.Path, "[0]") })
	return list.Children[0], nil
}
