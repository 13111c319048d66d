package inventory

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/pkg/cluster"
)

// YAML returns the same hosts, groups and variables as List, for Ansible's YAML plugin.
func (inv *Inventory) YAML() []byte {
	out := append(make([]byte, 0, 1024*(1+len(inv.hosts))), "all:\n"...)
	out = hostsKey(out, len(inv.hosts), "  ")
	for i := range inv.hosts {
		out = appendHost(out, inv.hosts[i].Name, inv.variables(&inv.hosts[i]))
	}
	out = append(out, "  children:\n"...)
	for _, group := range slices.Sorted(maps.Keys(inv.groups)) {
		out = hostsKey(keyLine(out, "    ", group), len(inv.groups[group]), "      ")
		for _, name := range inv.groups[group] {
			out = keyLine(out, "        ", name)
		}
	}
	return out
}

// WorkerFiles returns, by file name, what TripleO writes for each worker role: its nodes, and again those that are new.
func (inv *Inventory) WorkerFiles() map[string][]byte {
	files := map[string][]byte{}
	for _, role := range inv.spec.Roles {
		if role.Kind != cluster.Worker {
			continue
		}
		var nodes, newNodes []byte
		for i := range inv.hosts {
			if host := &inv.hosts[i]; host.Role.Name == role.Name {
				start := len(nodes)
				nodes = appendHost(nodes, host.Name, sorted(inv.workerVariables(host)))
				if host.isNew() {
					newNodes = append(newNodes, nodes[start:]...)
				}
			}
		}
		file := append(workerGroup(nodesGroup, nodes), workerGroup(newNodesGroup, newNodes)...)
		if len(file) == 0 {
			file = []byte("all:\n  hosts: {}\n") // Ansible rejects an empty file
		}
		files[role.Name+"_openshift_worker.yml"] = file
	}
	return files
}

// workerGroup leaves out an empty group, as TripleO does.
func workerGroup(name string, hosts []byte) []byte {
	if len(hosts) == 0 {
		return nil
	}
	return append([]byte(name+":\n  hosts:\n"), hosts...)
}

func hostsKey(out []byte, hosts int, indent string) []byte {
	if hosts == 0 {
		return append(append(out, indent...), "hosts: {}\n"...)
	}
	return keyLine(out, indent, "hosts")
}

func keyLine(out []byte, indent, key string) []byte {
	return append(quoteYAML(append(out, indent...), key), ":\n"...)
}

func appendHost(out []byte, name string, vars []variable) []byte {
	out = keyLine(out, "    ", name)
	for _, v := range vars {
		out = append(quoteYAML(append(out, "      "...), v.name), ": "...)
		out = append(v.appendYAML(out), '\n')
	}
	return out
}

// notText are the words that YAML 1.1, which Ansible reads, takes for something else.
var notText = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}

func quoteYAML(out []byte, s string) []byte {
	if isWord(s) && (len(s) > len("false") || !slices.Contains(notText, strings.ToLower(s))) {
		return append(out, s...)
	}
	// Go's ASCII quoting is also YAML's.
	return strconv.AppendQuoteToASCII(out, strings.ToValidUTF8(s, "\uFFFD"))
}
