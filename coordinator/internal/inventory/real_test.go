//go:build real

package inventory

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// shown returns, by host, what an expression gives. A warning is an error. The debug module connects to nothing.
func shown(t *testing.T, format string, document []byte, hosts, expression string) map[string]string {
	t.Helper()
	dir := t.TempDir()
	source := filepath.Join(dir, format)
	must(t, os.WriteFile(source, document, 0o600))
	if format == "list" {
		source = filepath.Join(dir, "script")
		must(t, os.WriteFile(source, []byte("#!/bin/sh\ncat \"${0%/*}/list\"\n"), 0o700))
	}
	command := exec.CommandContext(t.Context(), "ansible", "-i", source, hosts, "--one-line", "-m", "debug", "-a", "msg={{"+expression+"}}")
	command.Env = append(os.Environ(), "ANSIBLE_HOME="+dir, "LC_ALL=C.UTF-8")
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("%s: %v\n%s%s", format, err, output, &stderr)
	}
	byHost := map[string]string{}
	for line := range strings.Lines(string(output)) {
		host, result, _ := strings.Cut(line, " | SUCCESS => ")
		var answer struct{ Msg any }
		must(t, json.Unmarshal([]byte(result), &answer))
		byHost[host] = fmt.Sprint(answer.Msg)
	}
	return byHost
}

func TestRealAnsibleHasNoWarningAboutPlain(t *testing.T) {
	const want = "map[all.localdomain:[all - 1_0 5] c-1-web-app-0:[role hyphen 1.0 9] c-1-web-app-1:[role hyphen 1.0 9] " +
		"c-1-web-app-2:[role hyphen 1.0 9] etcd.localdomain:[zone dot 1-0 9] old:[all dot 1-0 8]]"
	for format, document := range documents(t, awkwardInventory(t)) {
		got := shown(t, format, document, "all:zone_eu_3", "[vars['from'],side|default('-'),muster_labels.v,group_names|length]")
		if fmt.Sprint(got) != want {
			t.Errorf("%s: Ansible shows %v", format, got)
		}
	}
}

func TestRealAnsibleGetsASecretsExactBytes(t *testing.T) {
	const plain = " it's \"é😀\" # ; = \\n \\ $HOME\t\x01\x7f\u0085\u2028\r\n\n"
	const template = `{{ 7*7 }}{% if %}{# {{ secret "unused" }}`
	hostile := inventoryWith(t, template+plain)
	all := map[string][]byte{"list": hostile.List(), "all.json": hostile.JSON(), "all.yml": hostile.YAML()}
	all["all.ini"] = documents(t, inventoryWith(t, plain))["all.ini"]
	for format, document := range all {
		value := plain
		if format != "all.ini" {
			value = template + plain
		}
		const joined = "([everywhere,marked.list[0],grouped|default('-'),through|default('-')]|join('|')).encode().hex()"
		got := shown(t, format, document, "all", "'x'+"+joined)
		for host, want := range map[string]string{
			"c-1-db-0":  "all:V|<all:V>|group:V|is role:V",
			"c-1-web-0": "all:V|<all:V>|-|-",
		} {
			seen, _ := hex.DecodeString(strings.TrimPrefix(got[host], "x"))
			if string(seen) != strings.ReplaceAll(want, "V", value) {
				t.Errorf("%s: %s has %q", format, host, seen)
			}
		}
	}
}
