//go:build real

package openshift

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/inventory"
)

// ansible runs one of Ansible's commands, for which a source that it cannot parse is an error.
func ansible(t *testing.T, name string, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	command.Env = append(os.Environ(), "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1", "ANSIBLE_HOME="+t.TempDir(), "LC_ALL=C.UTF-8")
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &stderr)
	}
	return output
}

// groupsSeen returns each group's hosts and children, as ansible-inventory --list has them.
func groupsSeen(t *testing.T, listing []byte) (groups map[string]struct{ Hosts, Children []string }) {
	must(t, json.Unmarshal(listing, &groups))
	for _, g := range groups {
		slices.Sort(g.Children)
	}
	// INI names its hosts before any group, and Ansible lists only there the groups that it has also found a parent for.
	delete(groups, "all")
	return groups
}

// sources writes an inventory in each of these formats, and returns the paths.
func sources(t *testing.T, inv *inventory.Inventory, formats map[string][]byte) (paths []string) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "list"), inv.List(), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "script"), []byte("#!/bin/sh\n[ \"$1\" = --list ] && cat \"${0%/*}/list\"\n"), 0o700))
	paths = append(paths, filepath.Join(dir, "script"))
	for name, content := range formats {
		paths = append(paths, filepath.Join(dir, name))
		must(t, os.WriteFile(paths[len(paths)-1], content, 0o600))
	}
	return paths
}

func TestRealAnsibleReadsEveryFormat(t *testing.T) {
	spec, hosts := sample(t)
	hosts[3].Container.Name = "origin-node"
	for _, style := range styles {
		inv := Inventory(spec, hosts, inventory.Options{Style: style, KnownHosts: "/keys"})
		ini, err := inv.INI()
		must(t, err)
		var first []byte
		for _, path := range sources(t, inv, map[string][]byte{"all.yml": inv.YAML(), "all.json": inv.JSON(), "all.ini": ini}) {
			what, output := style+" "+filepath.Base(path), ansible(t, "ansible-inventory", "-i", path, "--list")
			if first == nil {
				first = output
			}
			got := parseList(t, output)
			same(t, what+": groups", groupsSeen(t, first), groupsSeen(t, output))
			same(t, what+": variables", parseList(t, first).vars, got.vars)
			own := parseList(t, inv.List())
			for name, members := range own.groups {
				if same(t, what+": "+name, fmt.Sprint(members), fmt.Sprint(got.groups[name])); !bytes.Contains(output, []byte(`"`+name+`"`)) {
					t.Errorf("%s: the group %s is gone", what, name)
				}
			}
			maps.Copy(own.vars["demo-infra-0"], map[string]any{"zone": "edge", "ansible_become": false, "release": "3.10", "port": 8443.0, "ratio": 0.5, "quiet": true,
				"awkward": "it's \"é\" # ; = \\n\n", "looks_typed": []any{"True", "1", "[]", ""},
				"providers": []any{map[string]any{"name": "htpasswd", "login": true, "on": map[string]any{"weights": []any{1.0, -2.0}}}}})
			for host, vars := range own.vars {
				for key, value := range vars {
					same(t, what+": "+host+" "+key, value, got.vars[host][key])
				}
			}
		}
	}
}

func TestRealAnsibleEvaluatesOnlyTheOperatorsText(t *testing.T) {
	inv := sampleInventory(t, inventory.Options{})
	for _, path := range sources(t, inv, map[string][]byte{"all.yml": inv.YAML(), "all.json": inv.JSON()}) {
		// The debug module runs on the controller, and connects to nothing.
		shown := string(ansible(t, "ansible", "-i", path, "demo-worker-1", "-m", "debug", "-a", "msg={{[muster_container_name,url]}}"))
		if !strings.Contains(shown, "{{ lookup('pipe', 'id') }}") || !strings.Contains(shown, "https://core:8443") {
			t.Errorf("%s: Ansible shows %s", path, shown)
		}
	}
}

func TestRealAnsibleReadsTheRoleFiles(t *testing.T) {
	inv, dir := sampleInventory(t, inventory.Options{}), t.TempDir()
	for name, content := range inv.RoleFiles() {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	want, output := parseList(t, inv.List()), ansible(t, "ansible-inventory", "-i", dir, "--list")
	got := parseList(t, output)
	for _, name := range []string{"masters", "nodes", "new_masters", "new_nodes"} {
		same(t, name, want.groups[name], slices.Sorted(slices.Values(got.groups[name])))
	}
	same(t, "OSEv3", []string{"etcd", "masters", "new_etcd", "new_masters", "new_nodes", "nodes"}, groupsSeen(t, output)["OSEv3"].Children)
	for _, key := range []string{"ansible_become", "ansible_host", "ansible_user", "containerized", "etcd_ip", "hostname", "new_node", "openshift_hostname",
		"openshift_ip", "openshift_node_group_name", "openshift_public_hostname", "openshift_public_ip", "openshift_schedulable", "openshift_master_bind_addr"} {
		for _, host := range []string{"demo-worker-0", "demo-master-0"} {
			same(t, host+" "+key, seenBy(t, inv, host)[key], got.vars[host][key])
		}
	}
}

func TestRealAnsibleGivesTheOperatorTheLastWord(t *testing.T) {
	inv := inventoryOf(t, "inventory: {groupVars: {OSEv3: {ansible_become: false}}}\n"+rolesNamedForTheirKinds, inventory.Options{})
	for _, formats := range []map[string][]byte{{"all.yml": inv.YAML()}, inv.RoleFiles()} {
		dir := t.TempDir()
		must(t, os.Mkdir(filepath.Join(dir, "group_vars"), 0o700))
		formats["group_vars/all.yml"] = []byte("{ansible_user: mine, openshift_node_open_ports: [{service: a, port: 1/tcp}]}")
		for name, content := range formats {
			must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
		// The debug module runs on the controller, and connects to nothing.
		const message = "msg='{{ inventory_hostname }} {{ ansible_user }} {{ ansible_become }} {{ disk }} {{ own is defined }}" +
			` {{ (r_openshift_node_os_firewall_allow | map(attribute="port") | list)[:2] | join(" ") }}'`
		shown := string(ansible(t, "ansible", "-i", dir, "nodes", "-m", "debug", "-a", message))
		for _, want := range []string{"c-workers-0 mine False a True 1/tcp 7846/tcp", "c-infra-0 mine False b False 1/tcp 7846/tcp"} {
			if !strings.Contains(shown, want) {
				t.Errorf("Ansible does not show %q in %s", want, shown)
			}
		}
	}
}
