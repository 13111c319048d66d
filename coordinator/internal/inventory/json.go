package inventory

import (
	"cmp"
	"slices"
	"strings"
)

// List returns the answer to an inventory script's --list. With _meta, Ansible need not ask for each host.
func (inv *Inventory) List() []byte {
	out := inv.appendHostsJSON(append(inv.buffer(), "{\n  \"_meta\": {\n    \"hostvars\": "...))
	out = append(out, "\n  }"...)
	if len(inv.Vars) > 0 {
		out = append(appendObject(append(out, ",\n  \"all\": {\n    \"vars\": "...), inv.Vars, "    "), "\n  }"...)
	}
	for _, name := range inv.Groups.Names() {
		g := inv.Groups[name]
		out = append(quoteJSON(append(out, ",\n  "...), name), ": {\n    \"hosts\": "...)
		out = appendLines(out, "[]", "    ", g.Hosts, quoteJSON)
		if len(g.Children) > 0 {
			out = Texts(g.Children).appendTo(append(out, ",\n    \"children\": "...), inJSON)
		}
		if len(g.Vars) > 0 {
			out = appendObject(append(out, ",\n    \"vars\": "...), g.Vars, "    ")
		}
		out = append(out, "\n  }"...)
	}
	return append(out, "\n}\n"...)
}

// JSON returns a file that Ansible reads by itself. It has the shape of the YAML one.
func (inv *Inventory) JSON() []byte {
	out := inv.appendHostsJSON(append(inv.buffer(), "{\n  \"all\": {\n    \"hosts\": "...))
	out = appendObject(append(out, ",\n    \"vars\": "...), inv.Vars, "    ")
	var groups Mapping
	for _, name := range inv.Groups.Names() {
		g := inv.Groups[name]
		groups = append(groups, Variable{name, Mapping{{"hosts", keys(g.Hosts)}, {"children", keys(g.Children)}, {"vars", g.Vars}}})
	}
	return append(appendObject(append(out, ",\n    \"children\": "...), groups, "    "), "\n  }\n}\n"...)
}

func keys(names []string) Mapping {
	m := make(Mapping, len(names))
	for i, name := range names {
		m[i] = Variable{name, Mapping(nil)}
	}
	return m
}

// Host returns the answer to an inventory script's --host, if there is such a host.
func (inv *Inventory) Host(name string) ([]byte, bool) {
	name = cmp.Or(inv.hostNames[name], name)
	at, found := slices.BinarySearchFunc(inv.Hosts, name, func(h *Host, name string) int { return strings.Compare(h.Name, name) })
	if !found {
		return nil, false
	}
	return append(appendObject(nil, inv.variables(inv.Hosts[at]), ""), '\n'), true
}

func (inv *Inventory) buffer() []byte { return make([]byte, 0, 1024*(1+len(inv.Hosts))) }

func (inv *Inventory) appendHostsJSON(out []byte) []byte {
	return appendLines(out, "{}", "    ", inv.Hosts, func(out []byte, h *Host) []byte {
		return appendObject(append(quoteJSON(out, h.Name), ": "...), inv.variables(h), "      ")
	})
}

func appendObject(out []byte, vars Mapping, indent string) []byte {
	return appendLines(out, "{}", indent, vars, func(out []byte, v Variable) []byte {
		return v.appendTo(append(quoteJSON(out, v.Name), ": "...), inJSON)
	})
}

// appendLines adds a list or an object, with a line for each member. The indent is that of the closing bracket.
func appendLines[T any](out []byte, brackets, indent string, members []T, appendMember func([]byte, T) []byte) []byte {
	if len(members) == 0 {
		return append(out, brackets...)
	}
	before := brackets[0]
	for _, member := range members {
		out = append(append(append(out, before, '\n'), indent...), "  "...)
		out = appendMember(out, member)
		before = ','
	}
	return append(append(append(out, '\n'), indent...), brackets[1])
}
