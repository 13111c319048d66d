package workload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// head has five lines, and ends in a role that has nothing but a published value.
const head = `apiVersion: muster/v1
name: c
provider: {process: {}}
networks: [{name: main, cidr: 127.1.0.0/24}, {name: back_end, cidr: 127.2.0.0/24}]
secrets: {token: {generate: 8}, other: {generate: 8}}
roles:
  - {name: db, count: 2, publish: {ca: /ca}}
  - {name: log-store, count: 0}
`

// load adds lines from the ninth on, and takes other files as names and contents.
func load(t *testing.T, rest string, files ...string) (*cluster.Bundle, error) {
	t.Chdir(t.TempDir())
	files = append(files, "c.yaml", head+rest)
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Clean(files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return cluster.Load("c.yaml", Check)
}

func web(keys string) string { return "  - name: web\n    count: 2\n    " + keys + "\n" }

func file(template string) string {
	quoted, _ := json.Marshal(template)
	return web(fmt.Sprintf("files: [{path: /f, template: %s}]", quoted))
}

func addresses(last int) map[string]netip.Addr {
	return map[string]netip.Addr{"main": netip.AddrFrom4([4]byte{127, 1, 0, byte(last)}), "back_end": netip.AddrFrom4([4]byte{127, 2, 0, byte(last)})}
}

func values() Values {
	return Values{
		Secrets:   map[string][]byte{"token": []byte("it's secret"), "other": []byte("unnamed")},
		Published: map[string]map[string][]byte{"db": {"ca": []byte("{{ secret \"other\" }}\n%d\n")}},
		Members: map[string][]Member{
			"db":        {{"c-db-0", 0, addresses(2)}, {"c-db-3", 3, addresses(3)}},
			"log-store": nil,
			"web":       {{"c-web-1", 1, addresses(9)}},
		},
	}
}

func compile(t *testing.T, rest string, known Values, files ...string) *wire.Workload {
	t.Helper()
	b, err := load(t, rest, files...)
	if err != nil {
		t.Fatal(err)
	}
	return Compile(b, &b.Spec.Roles[2], known)
}

var own = Own{Member: Member{"c-web-1", 1, addresses(9)}}

func TestWhatTemplatesGive(t *testing.T) {
	for template, want := range map[string]string{
		`{{ .Cluster.Name }}.{{ .Cluster.Domain }}`:                                    "c.localdomain",
		`{{ .Node.Name }} {{ .Node.Index }} {{ .Node.Role }} {{ .Node.Address }}`:      "c-web-1 1 web 127.1.0.9",
		`{{ .Node.FQDN }} {{ .Node.Networks.back_end.FQDN }}`:                          "c-web-1.localdomain c-web-1.backend.localdomain",
		`{{ with .Node.Networks.back_end }}{{ .CIDR }} {{ .Gateway }}{{ end }}`:        "127.2.0.0/24 127.2.0.1",
		`{{ range .Roles.db }}{{ .Index }}={{ hostPort .Address 80 }} {{ end }}`:       "0=127.1.0.2:80 3=127.1.0.3:80 ",
		`{{ range .Roles.db }}{{ $.Node.Index }}{{ len $.Roles.web }}{{ end }}`:        "1111",
		`{{ .Roles.db | names | join "," }} {{ .Roles.db | addresses | json }}`:        `c-db-0,c-db-3 ["127.1.0.2","127.1.0.3"]`,
		`{{ (index .Roles.db 1).Name }} {{ len (index .Roles "log-store") }}`:          "c-db-3 0",
		`{{ range $role, $nodes := .Roles }}{{ $role }}:{{ len $nodes }} {{ end }}`:    "db:2 log-store:0 web:1 ",
		`{{ define "n" }}{{ len .Roles.db }}{{ end }}{{ template "n" . }}`:             "2",
		`{{ $top := . }}{{ with $top.Roles }}{{ len .db }}{{ end }}`:                   "2",
		`{{ secret "token" | quote }} {{ secret "token" | base64 }}`:                   `'it'\''s secret' aXQncyBzZWNyZXQ=`,
		`{{ published "db" "ca" }}`:                                                    "{{ secret \"other\" }}\n%d\n",
		`{{ published "db" "ca" | indent 2 }}|`:                                        "  {{ secret \"other\" }}\n  %d|",
		`{{ printf "%03d" (add .Node.Index 4) }} {{ "a-b" | replace "-" "" | upper }}`: "005 AB",
		`{{ hostPort "fd00::1" 80 }}`:                                                  "[fd00::1]:80",
	} {
		got := NewRenderer(compile(t, file(template), values())).For(own)
		if string(got.Files[0].Contents) != want || got.Mistake != "" || got.Unrendered != nil {
			t.Errorf("%s gives %q (%s), want %q", template, got.Files[0].Contents, got.Mistake, want)
		}
	}
}

func TestAMistakeIsFoundWithItsLine(t *testing.T) {
	block := func(second string) string {
		return web("files:\n      - path: /f\n        template: |\n          fine\n          " + second)
	}
	const second = "c.yaml:15: roles[2].files[0].template: line 2 of the template: "
	for rest, want := range map[string]string{
		block(`{{ .Node.Name }`):                                                  second + `unexpected "}"`,
		block(`{{ .Node.Addrss }}`):                                               second + `there is no field "Addrss"; did you mean Address?`,
		block(`{{ if false }}{{ .Roles.dv }}{{ end }}`):                           second + `there is no role "dv"; did you mean db?`,
		block(`{{ index .Roles "logs" }}`):                                        second + `there is no role "logs"`,
		block(`{{ secret "tokn" }}`):                                              second + `there is no secret "tokn"; did you mean token?`,
		block(`{{ published "db" "key" }}`):                                       second + `there is no published value "key"`,
		block(`{{ "token" | secret }}`):                                           second + "secret takes one name in quotes",
		block(`{{ print secret }}`):                                               second + "secret takes one name in quotes",
		block(`{{ printf (published "db" "ca") }}`):                               second + "printf takes a format in quotes",
		block(`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`):    second + `the template "a" would call itself`,
		block(strings.Repeat("{{ if 1 }}", 33) + strings.Repeat("{{ end }}", 33)): second + "if, else if, range and with are nested more than 32 deep",
		block(`{{ json . }}`):                                                     second + "<json .>: error calling json: it cannot take the whole of the dot",
		block(`{{ toYaml . }}`):                                                   second + `function "toYaml" not defined`,
		block(`{{ (index .Roles.db 2).Name }}`):                                   second + "<index .Roles.db 2>: error calling index: there is no item 2 in a list of 2",
		block(`{{ .Node.Volumes.data.Size }}`):                                    second + "<.Node.Volumes.data.Size>: ",
		block(`{{ index .Roles.db (add .Node.Index 1) }}`):                        second + "<index .Roles.db (add .Node.Index 1)>: error calling index: there is no item 2",
		file(`{{ .Name }}`):                                                       "c.yaml:11: roles[2].files[0].template: <.Name>: can't evaluate field Name in type Data",
		web(`files: [{path: /f, templateFile: f.tmpl}]`):                          `c.yaml:11: roles[2].files[0].templateFile: f.tmpl:3: there is no field "Nod"`,

		web(`files: [{path: /f, mode: "0644", template: '{{ secret "token" }}'}]`):                            "opens this secret to every user",
		web(`units: [{name: a.service, template: '{{ secret "token" }}'}]`):                                   "every user can read a unit",
		web(`files: [{path: /etc/systemd/system/a.service.d/b.conf, template: '{{ published "db" "ca" }}'}]`): "every user can read a unit",
		web(`files: [{path: /f, mode: "0602", template: '{{ secret "token" }}'}]`):                            "opens this secret to every user",
		web(`units: [{name: a.service, content: "[Service"}]`):                                                "roles[2].units[0]: systemd cannot read a.service",
		web(`files: [{path: /f, content: '{{ secret "token" }}'}]`):                                           "files[0].content: this is written out as it is",
		web(`units: [{name: a.service, content: '# {{ .Node.Name }}'}]`):                                      "units[0].content: this is written out as it is",
		web(`files: [{path: /f, template: f.tmpl}]`):                                                          "use templateFile in place of template",
		web(`setup: {first: 'init {{ secret "token" }}'}`):                                                    "roles[2].setup.first: a script is no template",
		web(`health: {http: "localhost/x"}`):                                                                  "roles[2].health.http: is not an http or https URL",
		web(`health: {tcp: "{{ .Node.Address }}"}`):                                                           "is not a host and a port",
		web(`health: {http: 'http://x/{{ secret "token" }}'}`):                                                "use health.command",
		"outputs: {o: {template: '{{ .Node.Name }}'}}":                                                        "outputs.o.template: an output is for no one node",

		web("after: [web]"): "c.yaml:11: roles[2].after[0]: these roles would wait for one another for ever: web -> web",
		web("managedBy: a") + "  - {name: a, count: 1, after: [web]}":                                                                   "web -> a -> web",
		web("after: [a]") + "  - {name: a, count: 1, after: [db, b]}\n  - {name: b, count: 1, after: [web]}":                            "web -> a -> b -> web",
		web("after: [a]\n    publish: {k: /k}") + `  - {name: a, count: 1, files: [{path: /f, template: '{{ published "web" "k" }}'}]}`: "web -> a -> web",
	} {
		_, err := load(t, rest, "f.tmpl", "\ufeffone\r\ntwo\r\n{{ .Nod }}\r\n")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngot  %v\nwant %s", rest, err, want)
		}
	}
}

func TestWhatOnlyLooksLikeAMistakeIsValid(t *testing.T) {
	if _, err := load(t, web(`files: [{path: /f, content: '{{ secret "vault/path" }} {{ .Node }}'}]`)+
		"outputs: {third: {template: '{{ (index .Roles.db 2).Name }}'}}"); err != nil {
		t.Error(err)
	}
}

func TestATemplateHasLimits(t *testing.T) {
	for template, want := range map[string]error{
		`{{ range 5000 }}{{ printf "%1000d" 1 }}{{ end }}`:                             errOutput,
		`{{ $a := "x" }}{{ range 40 }}{{ $a = print $a $a }}{{ end }}`:                 errOutput,
		`{{ $a := printf "%900000d" 1 }}{{ replace " " $a $a }}`:                       errOutput,
		`{{ $a := printf "%900000d" 1 }}{{ range 9999 }}{{ $b := print $a }}{{ end }}`: errWork,
	} {
		p, err := parseTemplate(template)
		if err == nil {
			// On a slow machine, the limit on time must not be the first that is reached.
			_, err = p.executeWithin(time.Hour, Data{}, Values{})
		}
		if err == nil || !strings.Contains(err.Error(), want.Error()) {
			t.Errorf("%s: got %v, want %v", template, err, want)
		}
	}
	fanOut := `{{ define "0" }}{{ end }}{{ template "20" }}`
	for i := range 20 {
		fanOut += fmt.Sprintf(`{{ define "%d" }}%s{{ end }}`, i+1, strings.Repeat(fmt.Sprintf(`{{ template "%d" }}`, i), 9))
	}
	// Neither of these writes anything, or would ever end.
	for _, template := range []string{
		`{{ range 1000000000000 }}{{ end }}`,
		fanOut,
	} {
		p, err := parseTemplate(template)
		if err != nil {
			t.Fatal(err)
		}
		_, err = p.executeWithin(time.Millisecond, Data{}, Values{})
		if err == nil || !strings.Contains(err.Error(), errTime.Error()) {
			t.Errorf("%s: got %v", template, err)
		}
	}
}

func TestNoErrorQuotesASecret(t *testing.T) {
	for _, use := range []string{`range %s }}{{ end`, `index .Roles %s`, `add 1 %s`, `slice %s 99`, `lt 1 %s`, `eq .Cluster %s`, `call %s`, `%s.Name`, `join "" %s`} {
		p, err := parseTemplate("{{ " + fmt.Sprintf(use, `(secret "token")`) + " }}")
		if err == nil {
			_, err = p.execute(Data{}, values())
		}
		if err == nil || strings.Contains(err.Error(), "it's secret") {
			t.Errorf("%s: got %v", use, err)
		}
	}
}

func TestARoleHoldsOnlyWhatItsTemplatesRead(t *testing.T) {
	rest := file(`{{ .Node.Name }} {{ secret "token" }} {{ len .Roles.db }}`)
	before := compile(t, rest, values())
	if before.Files[0].Mode != 0o600 {
		t.Errorf("a file with a secret has mode %o", before.Files[0].Mode)
	}
	unread := values()
	unread.Secrets["other"], unread.Published, unread.Members["web"] = []byte("new"), nil, nil
	if diff := cmp.Diff(before, compile(t, rest, unread)); diff != "" {
		t.Errorf("values that it does not read change it:\n%s", diff)
	}
	for name, change := range map[string]func(Values){
		"a secret": func(v Values) { v.Secrets["token"] = []byte("new") },
		"a member": func(v Values) { v.Members["db"] = v.Members["db"][:1] },
	} {
		changed := values()
		change(changed)
		if bytes.Equal(before.Unrendered, compile(t, rest, changed).Unrendered) {
			t.Errorf("%s does not change it", name)
		}
	}
	// A template that is the same on all nodes counts by what it gives.
	rest, fewer := file(`{{ (index .Roles.db 0).Name }}`), values()
	fewer.Members["db"] = fewer.Members["db"][:1]
	if diff := cmp.Diff(compile(t, rest, values()), compile(t, rest, fewer)); diff != "" {
		t.Errorf("a change that it does not show changes it:\n%s", diff)
	}
}

func TestAMissingValueIsWaitedFor(t *testing.T) {
	for template, want := range map[string]string{
		`{{ len .Roles.db }}`:       "the addresses of role db",
		`{{ published "db" "ca" }}`: "role db to publish ca",
		`{{ .Node.Address }}`:       "its address on main",
	} {
		if got := NewRenderer(compile(t, file(template), Values{})).For(Own{}); got.Awaited != want {
			t.Errorf("%s waits for %q, want %q", template, got.Awaited, want)
		}
	}
	got := compile(t, web(`publish: {k: /k}`+"\n    "+`files: [{path: /a, template: '{{ published "web" "k" }}'}, {path: /b, file: b}]`), Values{}, "b", "\x00\r\n")
	want := &wire.Workload{Files: []wire.File{{Path: "/b", Contents: []byte("\x00\r\n"), Mode: 0o644}}, Publish: map[string]string{"k": "/k"}, Deferred: []string{"/a"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("with a value of its own role missing:\n%s", diff)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(`{{ range $i, $n := index .Roles "db" }}{{ if $i }},{{ else }}{{ (secret "token") }}{{ end }}{{ $n.Name }}{{ end }}`)
	f.Add(`{{ block "a" .Node }}{{ (.).Name | printf "%q" }}{{ end }}`)
	f.Fuzz(func(t *testing.T, template string) {
		p, err := parseTemplate(template)
		if err != nil {
			return
		}
		if result, _ := p.execute(Data{}, values()); bytes.Contains(result, []byte("unnamed")) && len(p.secrets) == 0 && !strings.Contains(template, "named") {
			t.Errorf("%q reads a secret unnoticed", template)
		}
	})
}
