package inventory

import (
	"bytes"
	"fmt"
	"slices"
)

// INI returns the same as YAML. Every value is a Python literal, so that it keeps its type.
func (inv *Inventory) INI() ([]byte, error) {
	out := inv.buffer()
	hasSecret := false
	check := func(owner string, v Variable) error {
		if holds(v.Value, needsMark) {
			return fmt.Errorf("%s of %s looks like a template, and INI cannot mark it as plain text: use --format yaml", v.Name, owner)
		}
		hasSecret = hasSecret || holds(v.Value, isSecret)
		return nil
	}
	var literal []byte
	for _, host := range inv.Hosts {
		out = append(out, host.Name...)
		for _, v := range inv.variables(host) {
			if err := check(host.Name, v); err != nil {
				return nil, err
			}
			// Ansible splits a host's line as a shell would.
			literal = v.appendTo(literal[:0], inPython)
			out = append(append(append(append(out, ' '), v.Name...), "='"...), bytes.ReplaceAll(literal, []byte("'"), []byte(`'\''`))...)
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
	for _, name := range append(inv.Groups.Names(), "all") {
		g := inv.Groups[name]
		if g == nil {
			g = &Group{Vars: inv.Vars}
		} else {
			section(name, g.Hosts)
		}
		if len(g.Children) > 0 {
			section(name+":children", g.Children)
		}
		var assignments []string
		for _, v := range g.Vars {
			if err := check(name, v); err != nil {
				return nil, err
			}
			assignments = append(assignments, v.Name+"="+string(v.appendTo(nil, inPython)))
		}
		if len(assignments) > 0 {
			section(name+":vars", assignments)
		}
	}
	if hasSecret {
		return append([]byte(secretComment), out...), nil
	}
	return out, nil
}

// holds reports whether a value, or any within it, passes a test.
func holds(v Value, test func(Value) bool) bool {
	switch v := v.(type) {
	case List:
		return slices.ContainsFunc(v, func(item Value) bool { return holds(item, test) })
	case Mapping:
		return slices.ContainsFunc(v, func(entry Variable) bool { return holds(entry.Value, test) })
	}
	return test(v)
}

func isSecret(v Value) bool {
	_, is := v.(secretText)
	return is
}

// needsMark reports whether Ansible would evaluate a text that it must not.
func needsMark(v Value) bool {
	switch v := v.(type) {
	case Text:
		return v.isTemplate()
	case secretText:
		return Text(v).isTemplate()
	}
	return false
}
