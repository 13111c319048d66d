package inventory

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/cluster"
)

// YAML returns the same hosts, groups and variables as List, for Ansible's YAML plugin.
func (inv *Inventory) YAML() []byte {
	out := hostsKey(append(inv.buffer(), "all:\n"...), len(inv.hosts), "  ")
	for i := range inv.hosts {
		out = appendBlock(out, "    ", inv.hosts[i].Name, inv.variables(&inv.hosts[i]))
	}
	out = append(appendBlock(out, "  ", "vars", inv.vars), "  children:\n"...)
	for _, name := range inv.groupNames() {
		g := inv.groups[name]
		out = hostsKey(keyLine(out, "    ", name), len(g.hosts), "      ")
		for _, host := range g.hosts {
			out = keyLine(out, "        ", host)
		}
		out = appendBlock(appendBlock(out, "      ", "children", keys(g.children)), "      ", "vars", g.vars)
	}
	return out
}

// RoleFiles returns, by file name, what TripleO writes for each worker and master role.
func (inv *Inventory) RoleFiles() map[string][]byte {
	files := map[string][]byte{}
	for i := range inv.spec.Roles {
		role := &inv.spec.Roles[i]
		if isNode(role) {
			files[role.Name+"_openshift_"+string(role.Kind)+".yml"] = inv.roleFile(inv.roles[role.Name])
		}
	}
	return files
}

// roleFile gives a host's variables again in each of its groups, and leaves out an empty group, as TripleO does.
func (inv *Inventory) roleFile(role *roleEntry) (file []byte) {
	// Such a file has no group of the cluster, so the operator's variables go on its hosts.
	operators := inv.withHostKeys(merged(inv.spec.Inventory.Vars, role.Inventory.Vars), true)
	hosts := map[string]mapping{}
	for i := range inv.hosts {
		if h := &inv.hosts[i]; inv.roleOf(h) == role {
			hosts[h.Name] = role.allowed(inv.tripleO(h)).overlaid(operators).overlaid(role.joined)
		}
	}
	for _, name := range []string{mastersGroup, nodesGroup, newMastersGroup, newNodesGroup} {
		var entries []byte
		for _, host := range inv.groups[name].hosts {
			if vars, ours := hosts[host]; ours {
				entries = appendBlock(entries, "    ", host, vars)
			}
		}
		if len(entries) > 0 {
			file = append(append(file, name+":\n  hosts:\n"...), entries...)
		}
	}
	if len(hosts) > 0 {
		file = appendGroup(file, role.privateGroup(), &group{hosts: slices.Sorted(maps.Keys(hosts)), vars: role.defaults})
	}
	if role.Kind == cluster.Master {
		for _, name := range []string{etcdGroup, newEtcdGroup, openShiftGroup} {
			// Another role's host has its variables in another file, or in none.
			g := *inv.groups[name]
			g.hosts = slices.DeleteFunc(slices.Clone(g.hosts), func(host string) bool { return hosts[host] == nil })
			file = appendGroup(file, name, &g)
		}
	}
	if len(file) == 0 {
		return []byte("all:\n  hosts: {}\n") // Ansible rejects an empty file
	}
	return file
}

// appendGroup adds a group at the top of a file.
func appendGroup(out []byte, name string, g *group) []byte {
	out = appendBlock(keyLine(out, "", name), "  ", "hosts", keys(g.hosts))
	return appendBlock(appendBlock(out, "  ", "children", keys(g.children)), "  ", "vars", g.vars)
}

func hostsKey(out []byte, hosts int, indent string) []byte {
	if hosts == 0 {
		return append(append(out, indent...), "hosts: {}\n"...)
	}
	return keyLine(out, indent, "hosts")
}

func keyLine(out []byte, indent, key string) []byte {
	return append(expression(key).appendTo(append(out, indent...), inYAML), ":\n"...)
}

// appendBlock adds nothing for an empty mapping.
func appendBlock(out []byte, indent, key string, entries mapping) []byte {
	if len(entries) > 0 {
		out = keyLine(out, indent, key)
	}
	for _, v := range entries {
		out = expression(v.name).appendTo(append(append(out, indent...), "  "...), inYAML)
		out = append(v.appendTo(append(out, ": "...), inYAML), '\n')
	}
	return out
}
