package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/internal/cluster"
)

// fileHead is five lines, so the first role is on line 6.
const fileHead = `apiVersion: muster/v1
name: demo
provider: {process: {}}
networks: [{name: ctlplane, cidr: 127.9.0.0/24}, {name: storage, cidr: 127.9.1.0/24}, {name: tenant, cidr: 127.9.2.0/24}]
roles:
`

// smallFile is six lines, so a key added to it is on line 7.
const smallFile = fileHead + "- {name: a, count: 1}\n"

const fullFile = `apiVersion: muster/v1
name: demo
environment: dev
domain: example.test
coordinator:
  address: 10.213.1.1
provider:
  openstack: {cloud: mycloud}
networks:
  - {name: ctlplane, cidr: 10.213.1.0/24}
  - {name: internal_api, cidr: 10.213.2.0/24}
serviceNetwork: internal_api
metadata: {team: platform}
defaults: {image: centos-stream-9, flavor: m1.large, keyName: ops, sshUser: cloud-user}
roles:
  - name: bootstrap
    kind: bootstrap
    count: 1
    ignition: {file: bootstrap.ign}
    serve: {master: master.ign, worker: worker.ign}
  - {name: master, kind: master, count: 3}
  - {name: Worker, kind: worker, count: 2, nodeGroup: node-config-compute}
  - {name: Infra, kind: worker, count: 1, nodeGroup: node-config-infra, hostnameFormat: "infra-%index%"}
hostnameMap: {demo-worker-0: big-one}
`

var byAddress = cmpopts.EquateComparable(netip.Prefix{}, netip.Addr{})

func validSpec(t *testing.T, file string) *cluster.Spec {
	t.Helper()
	spec, err := cluster.Parse("f", []byte(file))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, file)
	}
	return spec
}

// wantMistakes demands exactly one line of the error for each text, in order.
func wantMistakes(t *testing.T, err error, want ...string) {
	t.Helper()
	var mistakes *cluster.Error
	if !errors.As(err, &mistakes) {
		t.Fatalf("got %v, want %q", err, want)
	}
	got := strings.Split(err.Error(), "\n")
	if len(got) != len(want) {
		t.Fatalf("got:\n%v\nwant:\n%s", err, strings.Join(want, "\n"))
	}
	for i := range want {
		if !strings.Contains(got[i], want[i]) {
			t.Errorf("got  %s\nwant %s", got[i], want[i])
		}
	}
}

// mistakeCase is a file with one mistake.
type mistakeCase struct{ name, file, want string }

func runMistakes(t *testing.T, cases []mistakeCase) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			_, err := cluster.Parse("f", []byte(tc.file))
			wantMistakes(t, err, tc.want)
		})
	}
}

func edited(file string, oldNew ...string) string {
	return strings.NewReplacer(oldNew...).Replace(file)
}

func nodeNames(spec *cluster.Spec) string {
	var names []string
	for _, node := range spec.Nodes() {
		names = append(names, node.Name)
	}
	return strings.Join(names, " ")
}

func TestFullFileOnEachProvider(t *testing.T) {
	for provider, file := range map[string]string{
		"openstack": fullFile,
		"docker":    edited(fullFile, "openstack: {cloud: mycloud}", "docker: {}"),
		"process":   edited(fullFile, "openstack: {cloud: mycloud}", "process:", "10.213.", "127.213."),
	} {
		spec := validSpec(t, file)
		if got, want := nodeNames(spec), "demo-bootstrap-0 demo-master-0 demo-master-1 demo-master-2 big-one demo-worker-1 infra-0"; got != want {
			t.Errorf("%s: nodes = %s, want %s", provider, got, want)
		}
		infra := spec.Roles[3]
		got := []any{spec.Provider.Name(), spec.APIPort, spec.Roles[0].NodeGroup, spec.Roles[1].NodeGroup, infra.Image, infra.Flavor.Name, infra.SSHUser}
		if diff := cmp.Diff([]any{provider, 6443, "", "node-config-master", "centos-stream-9", "m1.large", "cloud-user"}, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBuiltInDefaults(t *testing.T) {
	s := validSpec(t, fileHead+"- {name: w, kind: worker, count: 0}")
	w := s.Roles[0]
	got := []any{
		s.Parallelism, s.GossipPort, s.APIPort, s.Endpoint, s.ServiceNetwork, s.Domain, time.Duration(s.Coordinator.TokenLifetime),
		w.Count, w.Networks, w.Containers, w.NodeGroup, time.Duration(w.Ignition.Timeout), w.SSHUser,
	}
	want := []any{
		16, 7846, 8443, cluster.Endpoint{Port: 49500, Path: "/config"}, "ctlplane", "localdomain", 24 * time.Hour,
		0, []string{"ctlplane", "storage", "tenant"}, []string{"atomic-enterprise-node", "origin-node"}, "node-config-compute", 10 * time.Minute, "",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRoleNetworks(t *testing.T) {
	for written, want := range map[string]string{
		"[tenant, storage]": "ctlplane storage tenant", "[tenant, ctlplane, tenant]": "ctlplane tenant", "storage": "ctlplane storage", "[]": "ctlplane",
	} {
		spec := validSpec(t, fileHead+"- {name: a, count: 1, networks: "+written+"}")
		if got := strings.Join(spec.Roles[0].Networks, " "); got != want {
			t.Errorf("networks: %s gives %s, want %s", written, got, want)
		}
	}
}

func TestDefaultsKey(t *testing.T) {
	spec := validSpec(t, fileHead+`- name: heir
- name: own
  count: 0
  sshUser: ""
  ports: 443
  containers: [mine]
  metadata: {b: role, c: role}
  flavor: {ram: 2048}
  ignition: {insecureSkipVerify: false, ignore: []}
defaults:
  count: 2
  sshUser: ops
  ports: [80, 53/udp]
  containers: [one, two]
  metadata: {a: default, b: default}
  flavor: m1.large
  ignition: {url: "https://example.test/x", insecureSkipVerify: yes, ignore: disks, timeout: 1m}
`)
	view := func(r cluster.Role) string {
		return fmt.Sprintf("%d %q %v %v %v %q %s %v %v", r.Count, r.SSHUser, r.Ports, r.Containers, r.Metadata, r.Flavor.Name, r.Ignition.URL, r.Ignition.InsecureSkipVerify, r.Ignition.Ignore)
	}
	for i, want := range []string{
		`2 "ops" [80/tcp 53/udp] [one two] map[a:default b:default] "m1.large" https://example.test/x true [disks]`,
		`0 "" [443/tcp] [mine] map[a:default b:role c:role] "" https://example.test/x false []`,
	} {
		if got := view(spec.Roles[i]); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestMistakesInDefaults(t *testing.T) {
	const two = smallFile + "- {name: b, count: 1}\ndefaults:\n"
	runMistakes(t, []mistakeCase{
		{"unknown key", two + "  imgae: x", `f:9: defaults.imgae: unknown key; did you mean "image"?`},
		{"wrong type", two + "  ports: [http]", `f:9: defaults.ports[0]: cannot use "http"`},
		{"wrong value", two + "  sshUser: a b", `f:9: defaults.sshUser: "a b" is not a user's name`},
		{"nested", two + "  ignition:\n    ignore: [files]", `f:10: defaults.ignition.ignore[0]: "files" cannot be ignored`},
		{"overridden everywhere", two + "  count: many", `f:9: defaults.count: cannot use "many"`},
		{"name", two + "  name: x", "f:9: defaults.name: roles cannot share a name"},
		{"not keys", two + "  - x", "f:8: defaults: expected a set of keys, not a list"},
		{"hidden by nothing", fileHead + "- {name: a, count: 1, ports: }\ndefaults: {ports: 80}", "f:6: roles[0].ports: has no value, and defaults sets it too"},
	})
}

func TestFormsOfTheSameFile(t *testing.T) {
	const clean = fileHead + `- name: a
  count: 10
  image: "1.10"
  metadata: {enabled: "no", id: "010", day: "2024-01-02"}
  ports: [80/tcp]
- name: b
  count: 10
  image: "1.10"
endpoint:
  insecureSkipVerify: true
`
	want := validSpec(t, clean)
	if role := want.Roles[0]; role.Image != "1.10" || role.Count != 10 || role.Metadata["id"] != "010" || !want.Endpoint.InsecureSkipVerify {
		t.Fatalf("the clean file gives %+v", want)
	}
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(edited(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	asJSON, err := json.MarshalIndent(want, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"BOM":               "\ufeff" + clean,
		"UTF-16LE":          utf16(unicode.LittleEndian),
		"UTF-16BE":          utf16(unicode.BigEndian),
		"CRLF":              edited(clean, "\n", "\r\n"),
		"CR":                edited(clean, "\n", "\r"),
		"JSON with tabs":    string(asJSON),
		"tab after colon":   edited(clean, "count: ", "count:\t"),
		"quoted number":     edited(clean, "count: 10", `count: "10"`),
		"unquoted text":     edited(clean, `"`, ""),
		"yes":               edited(clean, "true", "yes"),
		"True":              edited(clean, "true", "True"),
		"quoted boolean":    edited(clean, "true", "'ON'"),
		"one for a list":    edited(clean, "[80/tcp]", "80"),
		"empty provider":    edited(clean, "{process: {}}", "\n  process:"),
		"empty documents":   "---\n# nothing\n---\n" + clean + "---\n",
		"emptied keys":      clean + "hostnameMap:\n#  a: b\ndefaults:\nmetadata: {}\n",
		"typography in #":   "# “a\u00a0b”\n" + clean,
		"alias":             edited(clean, "a\n  count: 10", "a\n  count: &n 10", "b\n  count: 10", "b\n  count: *n"),
		"merge":             edited(clean, "- name: a", "- &a\n  name: a", "b\n  count: 10\n  image: \"1.10\"", "b\n  <<: *a\n  ports: []\n  metadata: {}"),
		"first merge wins":  edited(clean, "b\n  count: 10", "b\n  <<: [{count: 10}, {count: 3, image: x}]"),
		"explicit str tags": edited(clean, `"1.10"`, "!!str 1.10"),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, validSpec(t, file), byAddress); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMistakesInForm(t *testing.T) {
	role := func(keys string) string { return fileHead + "- name: a\n  " + keys + "\n" }
	runMistakes(t, []mistakeCase{
		{"empty", "", "f:1: the file is empty"},
		{"only comments", "---\n# soon\n", "f:1: the file is empty"},
		{"two documents", smallFile + "---\n" + smallFile, "f:7: a second YAML document"},
		{"a list", "- name: Controller", "f:1: expected a set of keys, not a list"},
		{"Latin-1", smallFile + "# caf\xe9 noir\n", "save the file as UTF-8"},
		{"UTF-16 without a BOM", "n\x00a\x00m\x00e\x00", "save the file as UTF-8"},
		{"Markdown", "```yaml\n" + smallFile + "```\n", "f:1: not valid YAML (found character that cannot start any token): this is a Markdown code fence"},
		{"tab", smallFile + "endpoint:\n\tport: 1", "f:8: not valid YAML (found character that cannot start any token): this line is indented with a tab"},
		{"innocent tab", smallFile + "x: |\n  a\n  \tb\ny: [\n", "check the indentation, colons, quotes and brackets"},
		{"no-break space after a colon", "# a\n" + edited(smallFile, "apiVersion: ", "apiVersion:\u00a0"), "no-break space"},
		{"no-break space as indent", smallFile + "endpoint:\n\u00a0\u00a0port: 1", "port: there is a no-break space"},
		{"no-break space in a value", role("count: 1\n  image: x\u00a0"), "f:8: roles[0].image: there is a no-break space"},
		{"curly quotes", role("count: 1\n  image: “x”"), "f:8: roles[0].image: there are curly quotes"},
		{"curly quotes on a key", role("“count”: 1"), "f:7: roles[0].“count”: there are curly quotes"},
		{"bare percent", role("count: 1\n  hostnameFormat: %stackname%-a"), "f:8: not valid YAML (found character that cannot start any token): put a value that starts with % in quotes"},
		{"unknown anchor", role("count: *n"), "f:7: not valid YAML (unknown anchor): define the &anchor above its first use"},
		{"duplicate", smallFile + "name: other", "f:7: name: duplicate key, first set on line 2"},
		{"duplicate in a map", smallFile + "metadata:\n  a: 1\n  'a': 2", "f:9: metadata.a: duplicate key, first set on line 8"},
		{"two merges", role("<<: {count: 1}\n  <<: {count: 2}"), "f:8: roles[0].<<: duplicate key"},
		{"merge of text", role("count: 1\n  <<: base"), `f:8: roles[0]: << cannot merge this`},
		{"tag", role("count: 1\n  image: !vault abc"), `f:8: roles[0].image: the YAML tag "!vault" is not supported`},
		{"template", role("count: {{ n }}"), "f:7: roles[0].count: a key must be text; if this is a {{ template }}"},
		{"leading zero", role("count: 010"), `f:7: roles[0].count: cannot use "010": some programs read a leading zero as octal`},
		{"leading zero in a port", role("count: 1\n  ports: 010"), `f:8: roles[0].ports: cannot use "010"`},
		{"fraction", role("count: 1.5"), "write a whole number"},
		{"hex", role("count: 0x10"), "write a whole number"},
		{"huge", role("count: 99999999999999999999"), "the number is too large"},
		{"no count", role("image: x"), "f:6: roles[0]: count is missing"},
		{"empty count", role("count:"), "f:7: roles[0].count: has no value"},
		{"mistyped count", role("cuont: 1"), `f:7: roles[0].cuont: unknown key; did you mean "count"?`},
		{"wrong case", smallFile + "gossipport: 1", `f:7: gossipport: unknown key; did you mean "gossipPort"?`},
		{"far from any key", smallFile + "zzzzzzzzzz: 1", "the nearest known key is"},
		{"role key at the top", smallFile + "image: x", "f:7: image: unknown key here; it belongs in a role, or under defaults"},
		{"no space", fileHead + "- {name: a, count:1}", "put a space after the colon"},
		{"provider as text", edited(smallFile, "{process: {}}", "process"), "f:3: provider: expected a set of keys, not \"process\"; write {process: {}}"},
		{"mistyped provider", edited(smallFile, "process", "prcess"), `f:3: provider.prcess: unknown key; did you mean "process"?`},
		{"other provider", edited(smallFile, "process", "aws"), "the providers are openstack, docker, process"},
		{"key under process", edited(smallFile, "{}", "{a: b}"), "provider.process takes none"},
		{"null provider", edited(smallFile, "{}", "null"), "null could mean on or off"},
		{"keys for a list", fileHead + "  name: a\n  count: 1", `f:5: roles: expected a list, not a set of keys; start each item with "- "`},
		{"list for a value", role("count: [1]"), "expected a single value, not a list"},
		{"empty item", smallFile + "-\n", "f:7: roles[1]: this item is empty"},
		{"boolean", smallFile + "endpoint: {insecureSkipVerify: maybe}", "write true or false"},
		{"duration", role("count: 1\n  ignition: {timeout: 600}"), "write a duration with its unit"},
		{"escape in a key", smallFile + `"\e[2J": 1`, `f:7: \x1b[2J: unknown key`},
	})
}

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("its inputs are large")
	}
	repeat := func(n int, format string) string {
		var out strings.Builder
		for i := range n {
			fmt.Fprintf(&out, format, i, i+1)
		}
		return out.String()
	}
	networks := func(n int) string {
		return edited(smallFile, "networks: [", "networks: ["+repeat(n-3, "{name: n%d, cidr: 127.8.%d.0/24}, "))
	}
	wide := func(n int) string {
		return edited(smallFile, "127.9.", "127.1", ".0/24", ".0.0/16") + fmt.Sprintf("- {name: b, count: %d}", n-1)
	}
	validSpec(t, networks(16))
	if got := len(validSpec(t, wide(10_000)).Nodes()); got != 10_000 {
		t.Errorf("got %d nodes", got)
	}
	runMistakes(t, []mistakeCase{
		{"size", smallFile + strings.Repeat("#", 4<<20), "f: the file is larger than 4 MiB"},
		{"aliases", "a0: &a0 [x]\n" + repeat(28, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n"), "grows past 16 MiB"},
		{"merges", "a0: &a0 {x: y}\n" + repeat(28, "a%[2]d: &a%[2]d {<<: [*a%[1]d, *a%[1]d]}\n"), "grows past 16 MiB"},
		{"defaults", fileHead + repeat(20, "- {name: r%d, count: %d}\n") + "defaults: {image: " + strings.Repeat("x", 1<<20) + "}", "grows past 16 MiB"},
		{"cycle", "a: &a [*a]", "check for an alias inside its own anchor"},
		{"merge cycle", "a: &a {<<: *a}", "check for an alias inside its own anchor"},
		{"nesting", "a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40), "nested more than 32 deep"},
		{"networks", networks(17), "f:4: networks: there are 17 networks; the limit is 16"},
		{"roles", fileHead + repeat(257, "- {name: r%d, count: 0} # %d\n"), "f:5: roles: there are 257 roles"},
		{"nodes", wide(10_001), "f:7: roles[1].count: this takes the cluster past 10000 nodes"},
		{"overflow", smallFile + "- {name: b, count: 9223372036854775807}", "past 10000 nodes"},
	})
}

func TestEveryMistakeAtOnce(t *testing.T) {
	_, err := cluster.Parse("c.yaml", []byte(`roles:
  - name: a
    kind: node
    cuont: 1
  - name: b
    count: -1
name: Demo
networks:
  - name: ctlplane
    cidr: 127.1.0.5/24
provider: {process: {}}
gossipPort: many
apiVersion: muster/v2
`))
	wantMistakes(t, err, "c.yaml:3: roles[0].kind: ", "c.yaml:4: roles[0].cuont: ", "c.yaml:6: roles[1].count: ", "c.yaml:7: name: ",
		"c.yaml:10: networks[0].cidr: ", "c.yaml:12: gossipPort: ", "c.yaml:13: apiVersion: ")
}

func TestOnlyOpenShiftsRolesWatchItsContainer(t *testing.T) {
	const openShifts = "[atomic-enterprise-node origin-node]"
	for keys, want := range map[string]string{
		"sshUser: ops":                 "[]",
		"services: haproxy":            "[]",
		"inventory: {groups: web}":     "[]",
		"containers: nginx":            "[nginx]",
		"kind: worker":                 openShifts,
		"hostType: cns":                openShifts,
		"inventory: {groups: etcd}":    openShifts,
		"nodeGroup: node-config-infra": openShifts,
		"inventory: {groups: nodes}":   openShifts,
		"services: openshift_worker":   openShifts,
	} {
		if got := fmt.Sprint(validSpec(t, oneRole(keys)).Roles[0].Containers); got != want {
			t.Errorf("%s: got %s, want %s", keys, got, want)
		}
	}
}
