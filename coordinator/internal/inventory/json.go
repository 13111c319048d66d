package inventory

import (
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
		out = append(quoteJSON(append(out, ",\n  "...), name), ": {\n    \"hosts\": ["...)
		for i, host := range g.Hosts {
			out = quoteJSON(item(out, i, "      "), host)
		}
		out = append(closing(out, len(g.Hosts), "    "), ']')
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
	at, found := slices.BinarySearchFunc(inv.Hosts, name, func(h *Host, name string) int { return strings.Compare(h.Name, name) })
	if !found {
		return nil, false
	}
	return append(appendObject(nil, inv.variables(inv.Hosts[at]), ""), '\n'), true
}

func (inv *Inventory) buffer() []byte { return make([]byte, 0, 1024*(1+len(inv.Hosts))) }

func (inv *Inventory) appendHostsJSON(out []byte) []byte {
	out = append(out, '{')
	for i, host := range inv.Hosts {
		out = appendObject(append(quoteJSON(item(out, i, "      "), host.Name), ": "...), inv.variables(host), "      ")
	}
	return append(closing(out, len(inv.Hosts), "    "), '}')
}

func appendObject(out []byte, vars Mapping, indent string) []byte {
	out, inner := append(out, '{'), indent+"  "
	for i, v := range vars {
		out = v.appendTo(append(quoteJSON(item(out, i, inner), v.Name), ": "...), inJSON)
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
