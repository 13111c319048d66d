//go:build real

package inventory

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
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

func TestRealAnsibleReadsEveryFormat(t *testing.T) {
	inv := Build(sample(t))
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"list.json": inv.List(),
		"script":    []byte("#!/bin/sh\n[ \"$1\" = --list ] && cat \"${0%/*}/list.json\"\n"),
		"all.yml":   inv.YAML(),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o700))
	}
	must(t, os.Chmod(filepath.Join(dir, "all.yml"), 0o600))
	want := parseList(t, inv.List())
	maps.DeleteFunc(want.groups, func(_ string, hosts []string) bool { return len(hosts) == 0 })

	for _, source := range []string{"script", "all.yml"} {
		path := filepath.Join(dir, source)
		output := ansible(t, "ansible-inventory", "-i", path, "--list")
		got := parseList(t, output)
		same(t, source+": groups", want.groups, got.groups)
		same(t, source+": variables", want.vars, got.vars)
		if !bytes.Contains(output, []byte(`"big_disk"`)) {
			t.Errorf("%s: the empty group is gone", source)
		}
		// The debug module runs on the controller, and connects to nothing.
		shown := ansible(t, "ansible", "-i", path, "demo-worker-1", "-m", "debug", "-a", "msg={{muster_container_name}}")
		if !strings.Contains(string(shown), "{{ 6 * 7 }}") {
			t.Errorf("%s: a node's text was evaluated: %s", source, shown)
		}
	}

	dir = t.TempDir()
	for name, content := range inv.WorkerFiles() {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	got := parseList(t, ansible(t, "ansible-inventory", "-i", dir, "--list"))
	same(t, "worker files: groups", map[string][]string{"nodes": want.groups["workers"], "new_nodes": {"demo-infra-0", "demo-worker-0"}}, got.groups)
	same(t, "worker files: variables", []string{
		"ansible_become", "ansible_host", "ansible_user", "containerized", "etcd_ip", "hostname", "new_node", "openshift_hostname", "openshift_ip",
		"openshift_node_group_name", "openshift_public_hostname", "openshift_public_ip", "openshift_schedulable",
	}, slices.Sorted(maps.Keys(got.vars["demo-worker-0"])))
	for host, vars := range got.vars {
		for key, value := range vars {
			same(t, "worker files: "+host+" "+key, want.vars[host][key], value)
		}
	}
}
