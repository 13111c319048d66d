package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/cluster"
)

const baseFile = `apiVersion: muster/v1
name: demo
provider: {process: {}}
networks: [{name: a, cidr: 127.1.0.0/24}, {name: b, cidr: 127.2.0.0/24}]
metadata: {team: red, tier: dev}
extraConfig: {db: {host: x, port: 1}}
defaults: {sshUser: ops}
roles:
  - {name: db, count: 3, preConfig: prepare}
  - name: web
    count: 2
    ports: [80, 443]
    files: [{path: /etc/a.conf, content: a}, {path: /etc/b, content: b}]
    units: [{name: web.service}]
`

// layered loads the base, then a file for each later text that does not start with "--set ", and then those that do.
func layered(later ...string) (*cluster.Bundle, error) {
	in := cluster.Inputs{Files: []cluster.Input{{Name: "base", Data: []byte(baseFile)}}}
	for _, text := range later {
		if override, ok := strings.CutPrefix(text, "--set "); ok {
			in.Overrides = append(in.Overrides, override)
		} else {
			in.Files = append(in.Files, cluster.Input{Name: fmt.Sprint("f", len(in.Files)), Data: []byte(text)})
		}
	}
	b, _, err := in.Load()
	return b, err
}

func TestLayersEqualAnEditedFile(t *testing.T) {
	type texts = []string
	for _, c := range []struct{ later, edits texts }{
		{texts{"{}"}, nil},
		{texts{baseFile}, nil},
		{texts{"metadata:\nroles:\n"}, nil},
		{texts{"metadata: {tier: prod, team: null, absent: ~}"}, texts{"team: red, tier: dev", "tier: prod"}},
		{texts{"roles: [{name: web, count: 9, ports: [8080]}]"}, texts{"count: 2", "count: 9", "80, 443", "8080"}},
		{texts{"roles: {web: {count: 9}}", "roles: {web: {count: 7}}"}, texts{"count: 2", "count: 7"}},
		{texts{"roles: [{name: new, count: 1, image: null}]"}, texts{"service}]\n", "service}]\n  - {name: new, count: 1}"}},
		{texts{"roles: {db: null}"}, texts{"  - {name: db, count: 3, preConfig: prepare}\n", ""}},
		{texts{"networks: [{name: b, cidr: 127.3.0.0/24}]"}, texts{"127.2.", "127.3."}},
		{texts{"roles: {web: {files: [{path: /etc/b, content: c}]}}"}, texts{"content: b", "content: c"}},
		{texts{"roles: {web: {files: {/etc/b: null}, units: []}}"}, texts{", {path: /etc/b, content: b}", "", "{name: web.service}", ""}},
		{texts{"roles: {db: {preConfig: {timeout: 1m}}}"}, texts{"prepare", "{command: prepare, timeout: 1m}"}},
		{texts{"defaults: {sshUser: me, count: 5}"}, texts{"ops", "me"}},
		{texts{"defaults: {count: 5}\nroles: {web: {count: null}}"}, texts{"count: 2", "count: 5"}},
		{texts{"provider: {process: null, none: }\ncoordinator: {address: h}\nroles: {db: {count: 0}, web: {count: 0}}"},
			texts{"{process: {}}", "{none: {}}\ncoordinator: {address: h}", "count: 2", "count: 0", "count: 3", "count: 0"}},
		{texts{"extraConfig: {db: {host: null, port: !!null null, l: [null]}}"}, texts{"host: x, port: 1", "port: null, l: [null]"}},

		{texts{"--set roles.web.count=5", "--set roles.web.count=4", "roles: {web: {count: 9}}"}, texts{"count: 2", "count: 4"}},
		{texts{"--set roles.db=null"}, texts{"  - {name: db, count: 3, preConfig: prepare}\n", ""}},
		{texts{"--set networks.b.cidr=127.3.0.0/24"}, texts{"127.2.", "127.3."}},
		{texts{"--set defaults.sshUser=me"}, texts{"ops", "me"}},
		{texts{"--set roles.web.ports=[1, 2/udp]"}, texts{"80, 443", "1, 2/udp"}},
		{texts{"--set roles.web.ports=1"}, texts{"80, 443", "1"}},
		{texts{"--set roles.web.units[web.service].enabled=no"}, texts{"web.service", "web.service, enabled: false"}},
		{texts{"--set roles.web.files[/etc/a.conf].content={a: b} #=,"}, texts{"content: a", `content: "{a: b} #=,"`}},
		{texts{"--set roles.db.preConfig=[ -f x ] || y"}, texts{"prepare", `"[ -f x ] || y"`}},
		{texts{"--set metadata.team=1.10", `--set metadata.tier="null"`, "--set metadata[a.b]="}, texts{"red", "1.10", "dev", `"null", a.b: ""`}},
		{texts{"--set extraConfig.db.host={{ h }}", "--set extraConfig.db.port=2"}, texts{"host: x, port: 1", `host: "{{ h }}", port: 2`}},
		{texts{"--set extraConfig.db={port: '2'}"}, texts{"port: 1", "port: '2'"}},
		{texts{"--set roles=[{name: new, count: 1}]"}, texts{"service}]\n", "service}]\n  - {name: new, count: 1}"}},
	} {
		got, err := layered(c.later...)
		if err != nil {
			t.Errorf("%q: %v", c.later, err)
		} else if diff := cmp.Diff(validSpec(t, edited(baseFile, c.edits...)), &got.Spec, byAddress); diff != "" {
			t.Errorf("%q: %s", c.later, diff)
		}
	}
}

func TestAMistakeIsNamedWhereItWasWritten(t *testing.T) {
	for later, want := range map[string]string{
		"":                                   "f1:1: the file is empty; if it is meant to change nothing, write {}",
		"\nname: [":                          "f1:2: not valid YAML",
		"- a":                                "f1:1: expected a set of keys, not a list",
		"name: a\nname: b":                   "f1:2: name: duplicate key",
		"name:":                              "f1:1: name: has no value, and an earlier file sets it",
		"nane: null":                         `f1:1: nane: unknown key; did you mean "name"?`,
		"roles:\n- name: web\n  count: -1":   "f1:3: roles[0].count: must be 0 or more",
		"roles:\n- name: wbe":                "f1:2: roles[0]: count is missing",
		"roles:\n  wbe: {count: 1}":          `f1:2: roles.wbe: there is no role "wbe", only db, web; to add one`,
		"roles: {web: {count: null}}":        "base:10: roles[1]: count is missing",
		"defaults:\n  sshUser: A B":          "f1:2: defaults.sshUser: ",
		"networks: {b: {cidr: 10.0.0.0/24}}": "f1:1: networks.b.cidr: ",

		"roles:\n- {name: web}\n- {name: web, count: 0}":           "f1:3: roles[1].name: ",
		"roles: {web: {files: [{path: /etc/b, template: x}]}}":     "f1:1: roles.web.files[0]: give one of",
		"roles: {web: {files: [{path: /etc/c, file: not-there}]}}": "f1:1: roles.web.files[0].file: cannot read not-there",

		"--set roles.web.count=-1":           "--set roles.web.count: must be 0 or more",
		"--set roles.web.count=":             "--set roles.web.count: cannot use \"\": write a whole number",
		"--set roles.web.count=hunter2":      "--set roles.web.count: cannot use this value: write a whole number",
		"--set roles.web.cuont=hunter2":      `--set roles.web.cuont: unknown key; did you mean "count"?`,
		"--set roles.storage.count=1":        `--set roles.storage.count: roles.storage: there is no role "storage", only `,
		"--set roles.web.ports=[1, hunter2]": "--set roles.web.ports: roles.web.ports[1]: cannot use this value",
		"--set roles.web.ports=[*hunter2]":   "--set roles.web.ports: not valid YAML",
		"--set roles.web.ports.0=1":          "roles.web.ports is a list that is replaced whole",
		"--set metadata.a.b=hunter2":         "metadata.a takes a value, and has no keys",
		"--set secrets.token=hunter2":        "--set secrets.token: a secret's own value is never written here",
		"--set roles..count=1":               "--set roles..count: this is not a key",
		"--set extraConfig.a:hunter2":        "--set number 1: write KEY=VALUE",
		"--set =hunter2":                     "--set number 1: write KEY=VALUE",
		"--set name=\xff":                    "--set name: it is not UTF-8 text",
		"--set userData=not-there":           "paths are relative to the current directory",

		"--set name=" + strings.Repeat("a", 64<<10):           "larger than 64 KiB",
		"--set extraConfig" + strings.Repeat(".a", 32) + "=1": "nested more than 32 deep",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := layered(later)
			wantMistakes(t, err, want)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("a value is shown: %v", err)
			}
		})
	}
}

func TestMistakesComeInTheOrderOfTheInputs(t *testing.T) {
	_, err := layered("\n\n\nparallelism: 999", "domain: A", "--set gossipPort=x", "--set roles.db.count=null")
	wantMistakes(t, err, "base:9: ", "f1:4: ", "f2:1: ", "--set gossipPort: ")
}

func TestLayersShareOneLimit(t *testing.T) {
	large := "extraConfig: {a: &a " + strings.Repeat("x", 1<<20) + ", b: [" + strings.Repeat("*a, ", 8) + "]}"
	_, err := layered(large, large)
	wantMistakes(t, err, "f2:1: the files come to more than 16 MiB")
}

func TestAPathIsRelativeToTheFileThatHasIt(t *testing.T) {
	root := t.TempDir()
	for name, contents := range map[string]string{
		"base/c.yaml":       baseFile + "userData: [part]",
		"base/part":         "base",
		"envs/prod/c.yaml":  "roles: {db: {userData: [part, ../part, ./../../base/part]}}",
		"envs/prod/part":    "prod",
		"envs/part":         "envs",
		"elsewhere/.keeper": "",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("envs/prod", filepath.Join(root, "link")); err != nil {
		t.Fatal(err)
	}
	// The names reach the nodes, so they must not depend on how the files were reached.
	const want = "map[../envs/part:envs ../envs/prod/part:prod part:base]"
	for dir, paths := range map[string][]string{
		".":         {"base/c.yaml", "link/c.yaml"},
		"base":      {"c.yaml", root + "/envs/prod/c.yaml"},
		"link":      {"../../base/c.yaml", "c.yaml"},
		"elsewhere": {"../base/c.yaml", "../link/c.yaml"},
	} {
		t.Chdir(filepath.Join(root, dir))
		var in cluster.Inputs
		for _, path := range paths {
			file, err := cluster.ReadInput(path)
			if err != nil {
				t.Fatal(err)
			}
			in.Files = append(in.Files, file)
		}
		b, _, err := in.Load()
		if err != nil {
			t.Fatalf("from %s: %v", dir, err)
		}
		if got := fmt.Sprintf("%s", b.Files); got != want {
			t.Errorf("from %s: got %s, want %s", dir, got, want)
		}
	}
}

func FuzzLayers(f *testing.F) {
	f.Add("roles: {web: {files: [{path: /etc/b, content: null}]}}", "roles.web.units[web.service]={enabled: no}")
	f.Add("defaults: {files: {}}\nroles: [x, {name: db, flavor: {ram: 1}}]", "extraConfig.a=!!null null")
	f.Fuzz(func(t *testing.T, file, override string) {
		if b, err := layered(file, "--set "+override); (b == nil) == (err == nil) {
			t.Errorf("got %v and %v", b, err)
		}
	})
}
