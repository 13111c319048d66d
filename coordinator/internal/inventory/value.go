package inventory

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// syntax is a way to write values on one line.
type syntax int

const (
	inJSON syntax = iota
	inYAML
	// inPython is for INI files, whose values Ansible reads as Python's literals.
	inPython
)

// Value is that of a variable. It can append itself in each syntax.
type Value interface {
	appendTo(out []byte, s syntax) []byte
}

// The types of values.
type (
	// Text came from a node or the cloud, or is a name. Ansible must not evaluate it.
	Text string
	// Expression is text that Ansible evaluates, as it would in group_vars.
	Expression string
	Bool       bool
	Number     string
	List       []Value
	Mapping    []Variable
	address    netip.Addr
	null       struct{}
)

// Variable is a name and its value.
type Variable struct {
	Name string
	Value
}

// With appends a variable.
func (m Mapping) With(name string, v Value) Mapping { return append(m, Variable{name, v}) }

// isTemplate reports whether Ansible would hand the text to Jinja.
func (t Text) isTemplate() bool {
	s := string(t)
	return strings.Contains(s, "{{") || strings.Contains(s, "{%") || strings.Contains(s, "{#") || strings.HasPrefix(s, "#jinja2:")
}

func (b Bool) appendTo(out []byte, s syntax) []byte {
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
func (t Text) appendTo(out []byte, s syntax) []byte {
	switch {
	case s == inJSON && t.isTemplate():
		return append(quoteJSON(append(out, `{"`+unsafeKey+`": `...), string(t)), '}')
	case s == inYAML && t.isTemplate():
		out = append(out, unsafeTag...)
	}
	return Expression(t).appendTo(out, s)
}

func (e Expression) appendTo(out []byte, s syntax) []byte {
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

func (n Number) appendTo(out []byte, _ syntax) []byte { return append(out, n...) }

func (null) appendTo(out []byte, s syntax) []byte {
	if s == inPython {
		return append(out, "None"...)
	}
	return append(out, "null"...)
}

func (l List) appendTo(out []byte, s syntax) []byte {
	out = append(out, '[')
	for i, item := range l {
		out = item.appendTo(comma(out, i), s)
	}
	return append(out, ']')
}

func (m Mapping) appendTo(out []byte, s syntax) []byte {
	out = append(out, '{')
	for i, v := range m {
		out = v.appendTo(append(Expression(v.Name).appendTo(comma(out, i), s), ": "...), s)
	}
	return append(out, '}')
}

func comma(out []byte, i int) []byte {
	if i > 0 {
		return append(out, ", "...)
	}
	return out
}

// Texts returns a list of text.
func Texts(items []string) List {
	l := make(List, len(items))
	for i, item := range items {
		l[i] = Text(item)
	}
	return l
}

func sorted(vars Mapping) Mapping {
	slices.SortFunc(vars, func(a, b Variable) int { return strings.Compare(a.Name, b.Name) })
	return vars
}

// Overlaid returns the variables of both, with those of top in place of m's. If m is sorted, so is the result.
func (m Mapping) Overlaid(top Mapping) Mapping {
	if len(top) == 0 {
		return m
	}
	kept := slices.DeleteFunc(slices.Clone(m), func(v Variable) bool {
		return slices.ContainsFunc(top, func(other Variable) bool { return other.Name == v.Name })
	})
	return sorted(append(kept, top...))
}

// operatorsVariables returns them sorted.
func operatorsVariables(data map[string]setting.Data) (vars Mapping) {
	for name, raw := range data {
		vars = append(vars, Variable{name, parseData(raw)})
	}
	return sorted(vars)
}

func parseData(raw setting.Data) Value {
	tokens := json.NewDecoder(strings.NewReader(string(raw)))
	tokens.UseNumber()
	return readValue(tokens)
}

// readValue cannot fail, as a setting.Data is valid JSON.
func readValue(tokens *json.Decoder) Value {
	token, _ := tokens.Token()
	switch token := token.(type) {
	case bool:
		return Bool(token)
	case json.Number:
		return Number(token)
	case string:
		return Expression(token)
	case json.Delim:
		var items List
		for tokens.More() {
			items = append(items, readValue(tokens))
		}
		_, _ = tokens.Token() // the closing bracket
		if token == '[' {
			return items
		}
		var entries Mapping
		for pair := range slices.Chunk(items, 2) {
			entries = append(entries, Variable{string(pair[0].(Expression)), pair[1]})
		}
		return unwrapped(entries)
	}
	return null{}
}

// unwrapped returns the text that a mapping only marks, or else the mapping.
func unwrapped(m Mapping) Value {
	if len(m) != 1 {
		return m
	}
	text, isText := m[0].Value.(Expression)
	switch name := m[0].Name; {
	case isText && name == secretKey:
		return secretText(text)
	case isText && name == unsafeKey:
		return Text(text)
	case isSecret(m[0].Value) && name == unsafeKey:
		return m[0].Value
	}
	return m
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
