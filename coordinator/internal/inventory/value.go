package inventory

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/cluster"
)

// syntax is a way to write values on one line.
type syntax int

const (
	inJSON syntax = iota
	inYAML
	// inPython is for INI files, whose values Ansible reads as Python's literals.
	inPython
)

// value can append itself in each syntax.
type value interface {
	appendTo(out []byte, s syntax) []byte
}

type (
	boolean bool
	address netip.Addr
	// text came from a node or the cloud, or is a name. Ansible must not evaluate it.
	text string
	// expression is text among the operator's variables, which Ansible evaluates as it would in group_vars.
	expression string
	number     string
	null       struct{}
	list       []value
	mapping    []variable
)

// variable is a name and its value.
type variable struct {
	name string
	value
}

// isTemplate says whether Ansible would hand the text to Jinja.
func (t text) isTemplate() bool {
	s := string(t)
	return strings.Contains(s, "{{") || strings.Contains(s, "{%") || strings.Contains(s, "{#") || strings.HasPrefix(s, "#jinja2:")
}

func (b boolean) appendTo(out []byte, s syntax) []byte {
	switch {
	case s != inPython:
		return strconv.AppendBool(out, bool(b))
	case bool(b):
		return append(out, "True"...)
	}
	return append(out, "False"...)
}

// A zone is free text, and means nothing off its own node.
func (a address) appendTo(out []byte, _ syntax) []byte {
	return append(netip.Addr(a).WithZone("").AppendTo(append(out, '"')), '"')
}

// INI has no way to mark text, so its writer refuses a template.
func (t text) appendTo(out []byte, s syntax) []byte {
	switch {
	case s == inJSON && t.isTemplate():
		return append(quoteJSON(append(out, `{"__ansible_unsafe": `...), string(t)), '}')
	case s == inYAML && t.isTemplate():
		out = append(out, "!unsafe "...)
	}
	return expression(t).appendTo(out, s)
}

func (e expression) appendTo(out []byte, s syntax) []byte {
	switch {
	case s == inJSON:
		return quoteJSON(out, string(e))
	case s == inYAML && isWord(string(e)) && (len(e) > len("false") || !slices.Contains(notText, strings.ToLower(string(e)))):
		return append(out, e...)
	}
	// Go's ASCII quoting is also YAML's and Python's.
	return strconv.AppendQuoteToASCII(out, strings.ToValidUTF8(string(e), "\uFFFD"))
}

// notText are the words that YAML 1.1, which Ansible reads, takes for something else.
var notText = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}

func (n number) appendTo(out []byte, _ syntax) []byte { return append(out, n...) }

func (null) appendTo(out []byte, s syntax) []byte {
	if s == inPython {
		return append(out, "None"...)
	}
	return append(out, "null"...)
}

func (l list) appendTo(out []byte, s syntax) []byte {
	out = append(out, '[')
	for i, item := range l {
		out = item.appendTo(comma(out, i), s)
	}
	return append(out, ']')
}

func (m mapping) appendTo(out []byte, s syntax) []byte {
	out = append(out, '{')
	for i, v := range m {
		out = v.appendTo(append(expression(v.name).appendTo(comma(out, i), s), ": "...), s)
	}
	return append(out, '}')
}

func comma(out []byte, i int) []byte {
	if i > 0 {
		return append(out, ", "...)
	}
	return out
}

func texts(items []string) list {
	l := make(list, len(items))
	for i, item := range items {
		l[i] = text(item)
	}
	return l
}

func sorted(vars mapping) mapping {
	slices.SortFunc(vars, func(a, b variable) int { return strings.Compare(a.name, b.name) })
	return vars
}

// overlaid returns the variables of both, with those of top in place of m's. If m is sorted, so is the result.
func (m mapping) overlaid(top mapping) mapping {
	if len(top) == 0 {
		return m
	}
	kept := slices.DeleteFunc(slices.Clone(m), func(v variable) bool {
		return slices.ContainsFunc(top, func(other variable) bool { return other.name == v.name })
	})
	return sorted(append(kept, top...))
}

// operatorsVariables returns them sorted.
func operatorsVariables(data map[string]cluster.Data) (vars mapping) {
	for name, raw := range data {
		vars = append(vars, variable{name, parseData(raw)})
	}
	return sorted(vars)
}

func parseData(raw cluster.Data) value {
	tokens := json.NewDecoder(strings.NewReader(string(raw)))
	tokens.UseNumber()
	return readValue(tokens)
}

// readValue cannot fail, as a cluster.Data is valid JSON.
func readValue(tokens *json.Decoder) value {
	token, _ := tokens.Token()
	switch token := token.(type) {
	case bool:
		return boolean(token)
	case json.Number:
		return number(token)
	case string:
		return expression(token)
	case json.Delim:
		var items list
		for tokens.More() {
			items = append(items, readValue(tokens))
		}
		if _, _ = tokens.Token(); token == '[' {
			return items
		}
		var entries mapping
		for pair := range slices.Chunk(items, 2) {
			entries = append(entries, variable{string(pair[0].(expression)), pair[1]})
		}
		if len(entries) == 1 && entries[0].name == "__ansible_unsafe" {
			if marked, ok := entries[0].value.(expression); ok {
				return text(marked)
			}
		}
		return entries
	}
	return null{}
}

func quoteJSON(out []byte, s string) []byte {
	if isWord(s) {
		return append(append(append(out, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(s) // a string always encodes
	return append(out, quoted...)
}

// isWord accepts the names that make up nearly all of an inventory, and need no escape in any format.
func isWord(s string) bool {
	for i, c := range []byte(s) {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		follower := '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.'
		if !letter && (i == 0 || !follower) {
			return false
		}
	}
	return s != ""
}
