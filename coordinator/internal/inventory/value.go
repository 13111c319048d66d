package inventory

import (
	"net/netip"
	"strconv"
	"strings"
)

// value can append itself in each format.
type value interface {
	appendJSON(out []byte) []byte
	appendYAML(out []byte) []byte
}

type (
	boolean bool
	address netip.Addr
	// text came from a node or the cluster file.
	text  string
	texts []string
)

// isTemplate says whether Ansible would hand the text to Jinja.
func (t text) isTemplate() bool {
	s := string(t)
	return strings.Contains(s, "{{") || strings.Contains(s, "{%") || strings.Contains(s, "{#") || strings.HasPrefix(s, "#jinja2:")
}

func (b boolean) appendJSON(out []byte) []byte { return strconv.AppendBool(out, bool(b)) }
func (b boolean) appendYAML(out []byte) []byte { return b.appendJSON(out) }

// A zone is free text, and means nothing off its own node.
func (a address) appendJSON(out []byte) []byte {
	return append(netip.Addr(a).WithZone("").AppendTo(append(out, '"')), '"')
}
func (a address) appendYAML(out []byte) []byte { return a.appendJSON(out) }

func (t text) appendJSON(out []byte) []byte {
	if t.isTemplate() {
		return append(quoteJSON(append(out, `{"__ansible_unsafe": `...), string(t)), '}')
	}
	return quoteJSON(out, string(t))
}

func (t text) appendYAML(out []byte) []byte {
	if t.isTemplate() {
		out = append(out, "!unsafe "...)
	}
	return quoteYAML(out, string(t))
}

func (l texts) appendJSON(out []byte) []byte { return l.appendEach(out, text.appendJSON) }
func (l texts) appendYAML(out []byte) []byte { return l.appendEach(out, text.appendYAML) }

func (l texts) appendEach(out []byte, appendOne func(text, []byte) []byte) []byte {
	out = append(out, '[')
	for i, item := range l {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = appendOne(text(item), out)
	}
	return append(out, ']')
}
