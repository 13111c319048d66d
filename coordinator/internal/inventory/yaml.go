package inventory

// YAML returns the same hosts, groups and variables as List, for Ansible's YAML plugin.
func (inv *Inventory) YAML() []byte {
	out := hostsKey(append(inv.buffer(), "all:\n"...), len(inv.Hosts), "  ")
	for _, h := range inv.Hosts {
		out = appendBlock(out, "    ", h.Name, inv.variables(h))
	}
	out = append(appendBlock(out, "  ", "vars", inv.Vars), "  children:\n"...)
	for _, name := range inv.Groups.Names() {
		g := inv.Groups[name]
		out = hostsKey(keyLine(out, "    ", name), len(g.Hosts), "      ")
		for _, host := range g.Hosts {
			out = keyLine(out, "        ", host)
		}
		out = appendBlock(appendBlock(out, "      ", "children", keys(g.Children)), "      ", "vars", g.Vars)
	}
	return out
}

// AppendHosts adds a group at the top of a YAML file, with those of its hosts that have variables. It adds none that would be empty.
func AppendHosts(out []byte, group string, hosts []string, vars map[string]Mapping) []byte {
	var entries []byte
	for _, host := range hosts {
		entries = appendBlock(entries, "    ", host, vars[host])
	}
	if len(entries) == 0 {
		return out
	}
	return append(keyLine(keyLine(out, "", group), "  ", "hosts"), entries...)
}

// AppendGroup adds a group at the top of a YAML file.
func AppendGroup(out []byte, name string, g Group) []byte {
	out = appendBlock(keyLine(out, "", name), "  ", "hosts", keys(g.Hosts))
	return appendBlock(appendBlock(out, "  ", "children", keys(g.Children)), "  ", "vars", g.Vars)
}

func hostsKey(out []byte, hosts int, indent string) []byte {
	if hosts == 0 {
		return append(append(out, indent...), "hosts: {}\n"...)
	}
	return keyLine(out, indent, "hosts")
}

func keyLine(out []byte, indent, key string) []byte {
	return append(Expression(key).appendTo(append(out, indent...), inYAML), ":\n"...)
}

// appendBlock adds nothing for an empty mapping.
func appendBlock(out []byte, indent, key string, entries Mapping) []byte {
	if len(entries) > 0 {
		out = keyLine(out, indent, key)
	}
	for _, v := range entries {
		out = Expression(v.Name).appendTo(append(append(out, indent...), "  "...), inYAML)
		out = append(v.appendTo(append(out, ": "...), inYAML), '\n')
	}
	return out
}
