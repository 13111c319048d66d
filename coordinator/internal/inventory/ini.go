package inventory

import (
	"bytes"
	"fmt"
	"slices"
)

// INI returns the same as YAML. Every value is a Python literal, so that it keeps its type.
func (inv *Inventory) INI() ([]byte, error) {
	out := inv.buffer()
	var literal []byte
	for i := range inv.hosts {
		host := &inv.hosts[i]
		out = append(out, host.Name...)
		for _, v := range inv.variables(host) {
			if err := checkINI(host.Name, v); err != nil {
				return nil, err
			}
			// Ansible splits a host's line as a shell would.
			literal = v.appendTo(literal[:0], inPython)
			out = append(append(append(append(out, ' '), v.name...), "='"...), bytes.ReplaceAll(literal, []byte("'"), []byte(`'\''`))...)
			out = append(out, '\'')
		}
		out = append(out, '\n')
	}
	section := func(name string, lines []string) {
		out = fmt.Appendf(out, "\n[%s]\n", name)
		for _, line := range lines {
			out = append(append(out, line...), '\n')
		}
	}
	for _, name := range append(inv.groupNames(), "all") {
		g := inv.groups[name]
		if g == nil {
			g = &group{vars: inv.vars}
		} else {
			section(name, g.hosts)
		}
		if len(g.children) > 0 {
			section(name+":children", g.children)
		}
		var assignments []string
		for _, v := range g.vars {
			if err := checkINI(name, v); err != nil {
				return nil, err
			}
			assignments = append(assignments, v.name+"="+string(v.appendTo(nil, inPython)))
		}
		if len(assignments) > 0 {
			section(name+":vars", assignments)
		}
	}
	return out, nil
}

func checkINI(owner string, v variable) error {
	if holdsTemplate(v.value) {
		return fmt.Errorf("%s of %s looks like a template, and INI cannot mark it as plain text: use --format yaml", v.name, owner)
	}
	return nil
}

func holdsTemplate(v value) bool {
	switch v := v.(type) {
	case text:
		return v.isTemplate()
	case list:
		return slices.ContainsFunc(v, holdsTemplate)
	case mapping:
		return slices.ContainsFunc(v, func(entry variable) bool { return holdsTemplate(entry.value) })
	}
	return false
}
