package inventory

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// List returns the answer to an inventory script's --list. With _meta, Ansible need not ask for each host.
func (inv *Inventory) List() []byte {
	out := append(make([]byte, 0, 1024*(1+len(inv.hosts))), "{\n  \"_meta\": {\n    \"hostvars\": {"...)
	for i := range inv.hosts {
		host := &inv.hosts[i]
		out = append(quoteJSON(item(out, i, "      "), host.Name), ": "...)
		out = appendObject(out, inv.variables(host), "      ")
	}
	out = append(closing(out, len(inv.hosts), "    "), "}\n  }"...)
	for _, group := range slices.Sorted(maps.Keys(inv.groups)) {
		out = append(quoteJSON(append(out, ",\n  "...), group), ": {\n    \"hosts\": ["...)
		for i, name := range inv.groups[group] {
			out = quoteJSON(item(out, i, "      "), name)
		}
		out = append(closing(out, len(inv.groups[group]), "    "), "]\n  }"...)
	}
	return append(out, "\n}\n"...)
}

// Host returns the answer to an inventory script's --host, if there is such a host.
func (inv *Inventory) Host(name string) ([]byte, bool) {
	at, found := slices.BinarySearchFunc(inv.hosts, name, func(h Host, name string) int { return strings.Compare(h.Name, name) })
	if !found {
		return nil, false
	}
	return append(appendObject(nil, inv.variables(&inv.hosts[at]), ""), '\n'), true
}

func appendObject(out []byte, vars []variable, indent string) []byte {
	out, inner := append(out, '{'), indent+"  "
	for i, v := range vars {
		out = v.appendJSON(append(quoteJSON(item(out, i, inner), v.name), ": "...))
	}
	return append(closing(out, len(vars), indent), '}')
}

// item starts the line of a list's or object's i-th member.
func item(out []byte, i int, indent string) []byte {
	if i > 0 {
		out = append(out, ',')
	}
	return append(append(out, '\n'), indent...)
}

// closing starts the line that ends a list or object, unless that is empty.
func closing(out []byte, members int, indent string) []byte {
	if members == 0 {
		return out
	}
	return item(out, 0, indent)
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
