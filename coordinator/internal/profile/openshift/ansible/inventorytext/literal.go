package inventorytext

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// maxDepth leaves room for the keys of a cluster file above a value.
const maxDepth = 24

var (
	constant    = text.NewPattern(`^(True|False|None)\b`)
	stringStart = text.NewPattern(`^([uUbB]|[bB]?[rR]|[rR][bB])?('''|"""|'|")`)
	float       = text.NewPattern(`^[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)`)
	// Python 3 takes no other number with a leading zero, so 0644 is text.
	integer = text.NewPattern(`^[-+]?(0[xX][\da-fA-F]{1,99}|0[oO][0-7]{1,99}|0[bB][01]{1,99}|[1-9](_?\d){0,99}|0{1,99})`)
	escape  = text.NewPattern(`^\\([0-7]{1,3}|[xuU])`)
)

// Value returns what Ansible makes of a value in an INI file: a Python literal if it is one, and otherwise the text itself.
// So True is a boolean, and true is text. A number with a fraction or an exponent is left as it is written.
func Value(written string) (*yamldoc.Value, error) {
	p := parser{rest: written}
	items, comma := p.items("", 0)
	switch {
	case p.tooDeep:
		return nil, fmt.Errorf("values are nested more than %d deep; nest less", maxDepth)
	case p.failed || len(items) == 0:
		return scalar(written), nil
	case comma:
		return &yamldoc.Value{Kind: yaml.SequenceNode, Children: items}, nil
	}
	return items[0], nil
}

func scalar(text string) *yamldoc.Value { return &yamldoc.Value{Kind: yaml.ScalarNode, Text: text} }

func plain(text string) *yamldoc.Value {
	return &yamldoc.Value{Kind: yaml.ScalarNode, Text: text, Plain: true, Null: text == "None"}
}

// parser reads a literal. Once it has failed, what it returns means nothing.
type parser struct {
	rest            string
	failed, tooDeep bool
}

// take passes over spaces, and then over the token if that comes next. The empty token is the end, or a comment.
func (p *parser) take(token string) (found bool) {
	p.rest = strings.TrimLeft(p.rest, " \t")
	if token == "" {
		return p.rest == "" || p.rest[0] == '#'
	}
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

// match takes the text that a pattern finds at the start.
func (p *parser) match(pattern text.Pattern) string {
	found := pattern.FindString(p.rest)
	p.rest = p.rest[len(found):]
	return found
}

// items reads values up to the end token, and reports whether it saw a comma. Those in braces have keys.
func (p *parser) items(end string, depth int) (items []*yamldoc.Value, comma bool) {
	for more := true; !p.failed && !p.take(end); comma = comma || more {
		item := p.value(depth)
		p.failed = p.failed || !more
		if end == "}" {
			key := item
			p.failed = p.failed || key.Kind != yaml.ScalarNode || !p.take(":")
			item = p.value(depth)
			item.Key = key.Text
		}
		items = append(items, item)
		more = p.take(",")
	}
	return items, comma
}

func (p *parser) value(depth int) *yamldoc.Value {
	if depth > maxDepth {
		p.failed, p.tooDeep = true, true
	}
	switch {
	case p.failed:
		return scalar("")
	case p.take("["):
		items, _ := p.items("]", depth+1)
		return &yamldoc.Value{Kind: yaml.SequenceNode, Children: items}
	case p.take("("):
		items, comma := p.items(")", depth+1)
		if len(items) == 1 && !comma {
			return items[0]
		}
		return &yamldoc.Value{Kind: yaml.SequenceNode, Children: items}
	case p.take("{"):
		entries, _ := p.items("}", depth+1)
		return dictionary(entries)
	case stringStart.MatchString(p.rest):
		return scalar(p.adjacentStrings())
	case constant.MatchString(p.rest):
		return plain(p.match(constant))
	case float.MatchString(p.rest):
		return plain(p.match(float))
	}
	number, ok := new(big.Int).SetString(p.match(integer), 0)
	p.failed = !ok
	return plain(number.String())
}

// dictionary gives a key that comes twice its last value.
func dictionary(entries []*yamldoc.Value) *yamldoc.Value {
	v := &yamldoc.Value{Kind: yaml.MappingNode}
	places := map[string]int{}
	for _, entry := range entries {
		if at, found := places[entry.Key]; found {
			v.Children[at] = entry
		} else {
			places[entry.Key] = len(v.Children)
			v.Children = append(v.Children, entry)
		}
	}
	return v
}

// adjacentStrings joins them, as Python does.
func (p *parser) adjacentStrings() string {
	var joined strings.Builder
	for !p.failed && !p.take("") && stringStart.MatchString(p.rest) {
		start := p.match(stringStart)
		quote := strings.TrimLeft(start, "uUbBrR")
		for !p.failed && !strings.HasPrefix(p.rest, quote) {
			joined.WriteString(p.character(strings.ContainsAny(start, "rR")))
		}
		p.rest = strings.TrimPrefix(p.rest, quote)
	}
	return joined.String()
}

// character takes one byte of a string, or one escape. Python keeps an escape that it does not know, such as "\.".
func (p *parser) character(raw bool) string {
	if p.rest == "" || p.rest == `\` {
		p.failed = true
		return ""
	}
	length := 1
	switch code := escape.FindString(p.rest); {
	case p.rest[0] != '\\':
	case raw:
		length = 2
	case p.rest[1] == '\'' || p.rest[1] == '"':
		p.rest = p.rest[1:]
	case code != "" && code[1] <= '7':
		value, _ := strconv.ParseInt(p.match(escape)[1:], 8, 32) // The pattern allows only octal digits.
		return string(rune(value))
	case code != "" || slices.Contains([]byte(`abfnrtv\`), p.rest[1]):
		value, _, rest, err := strconv.UnquoteChar(p.rest, 0)
		p.rest, p.failed = rest, err != nil
		return string(value)
	}
	taken := p.rest[:length]
	p.rest = p.rest[length:]
	return taken
}
