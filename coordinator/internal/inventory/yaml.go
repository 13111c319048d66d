package inventory

import (
	"maps"
	"slices"

	"github.com/muster/muster/pkg/cluster"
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
		if role.Kind == cluster.Worker || role.Kind == cluster.Master {
			files[role.Name+"_openshift_"+string(role.Kind)+".yml"] = inv.roleFile(role)
		}
	}
	return files
}

// roleFile gives a host's variables again in each of its groups, and leaves out an empty group, as TripleO does.
func (inv *Inventory) roleFile(role *cluster.Role) (file []byte) {
	// Such a file has no group of the role, so the operator's variables go on its hosts.
	own := map[string]cluster.Data{}
	maps.Copy(own, inv.spec.Inventory.Vars)
	maps.Copy(own, role.Inventory.Vars)
	operators := inv.withHostKeys(own, true)
	isMaster := role.Kind == cluster.Master
	for _, g := range []struct {
		name  string
		holds func(*Host) bool
	}{
		{mastersGroup, func(*Host) bool { return isMaster }}, {nodesGroup, func(*Host) bool { return true }},
		{newMastersGroup, (*Host).isNewMaster}, {newNodesGroup, (*Host).isNew},
	} {
		var hosts []byte
		for i := range inv.hosts {
			if h := &inv.hosts[i]; h.Role.Name == role.Name && g.holds(h) {
				hosts = appendBlock(hosts, "    ", h.Name, sorted(slices.Concat(inv.yielding(h, inv.tripleO(h)), operators)))
			}
		}
		if len(hosts) > 0 {
			file = append(append(file, g.name+":\n  hosts:\n"...), hosts...)
		}
	}
	if isMaster {
		for _, name := range []string{etcdGroup, newEtcdGroup, openShiftGroup} {
			g := inv.groups[name]
			file = appendBlock(appendBlock(keyLine(file, "", name), "  ", "children", keys(g.children)), "  ", "vars", g.vars)
		}
	}
	if len(file) == 0 {
		return []byte("all:\n  hosts: {}\n") // Ansible rejects an empty file
	}
	return file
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
