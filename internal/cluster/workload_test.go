package cluster

import (
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/internal/setting"
)

func loadService(t *testing.T, top, role string, files ...string) (*Bundle, error) {
	t.Chdir(t.TempDir())
	files = append(files, "c.yaml", "apiVersion: muster/v1\nname: c\nprovider: {process: {}}\nnetworks: [{name: n, cidr: 127.1.0.0/24}]\n"+
		top+"\nroles: [{name: db, count: 1, "+role+"}]\n")
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load("c.yaml")
}

func TestTheKeysOfAServiceAreChecked(t *testing.T) {
	t.Setenv("EMPTY", "")
	for _, c := range []struct{ top, role, want string }{
		{"", "files: [{path: etc/a, content: x}]", "is not a file's whole path"},
		{"", "files: [{path: /etc/../a, content: x}]", `write "/a"`},
		{"", "files: [{path: /etc/muster/agent.json, content: x}]", "the agent's own files"},
		{"", "files: [{path: /a}]", "give one of content, file, template and templateFile"},
		{"", "files: [{path: /a, content: x, template: y}]", "give one of content"},
		{"", "files: [{path: /a, content: x}, {path: /a, content: y}]", "is in the list already"},
		{"", "files: [{path: /a, content: x}, {path: /a/b, content: y}]", "one lies below the other"},
		{"", "files: [{path: /a, content: x, mode: 4755}]", "write permissions in octal"},
		{"", "files: [{path: /a, content: x, owner: 'a:b'}]", "is not an account"},
		{"", "files: [{path: /a, content: x, reload: nginx}]", "write it with its type"},
		{"", "units: [{name: a.service}, {name: a.service}]", "is in the list already"},
		{"", "after: [bd]", `did you mean "db"?`},
		{"", "publish: {ca: ca.crt}", "is not a file's whole path"},
		{"", "publish: {key: /var/lib/muster-agent/identity.json}", "the agent's own files"},
		{"", "health: {tcp: 'a:1', command: b}", "give one of http, tcp and command"},
		{"", "health: {tcp: 'a:1', interval: 1ms}", "must be at least 100ms"},
		{"", "health: {tcp: 'a:1', failures: 0}", "must be more than 0"},
		{"", "health: {tcp: 'a:1', repair: true}", "set repair.enabled too"},
		{"", "quorum: true, kind: worker", "holds no quorum"},
		{"", "hooks: {leave: a, join: b}", "give the role quorum: true"},
		{"", "hooks: {leave: a}", "with managedBy, it may have leave alone"},
		{"", "managedBy: db, hooks: {leave: a, join: b}", "leave and join are for the members of a quorum"},
		{"", "quorum: true, hooks: {leave: a}", "leave and join come together"},
		{"", "managedBy: bd", `did you mean "db"?`},
		{"", "managedBy: db, quorum: true", "run the scripts for one another"},
		{"", "managedBy: head}, {name: head, count: 0", `role "head" has no nodes`},
		{"", "setup: {first: a, invite: b}", "nothing would use the invitation"},
		{"", "setup: {others: a, invite: b}", "no node could invite the first one"},
		{"", "setup: {others: a, invite: b}, managedBy: head}, {name: head, count: 1", `role "head" has no setup`},
		{"secrets: {a: {}}", "", "give one of generate, file and env"},
		{"secrets: {a: {generate: 1}}", "", "must be from 8 to 4096"},
		{"secrets: {a: {env: EMPTY}}", "", "the variable EMPTY is not set"},
		{"secrets: {a: {env: hunter-2}}", "", "is not a variable's name"},
		{"secrets: {a: hunter-2}", "", "a secret's own value is never written here"},
		{"secrets: {a: {file: blank}}", "", "blank is empty"},
		{"outputs: {a: {}}", "", "give one of template and templateFile"},
		{"", `extraConfig: {a: '{{ secret "b" }}'}`, `there is no secret "b"`},
	} {
		_, err := loadService(t, c.top, c.role, "blank", "\r\n")
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s %s: got %v, want one mistake with %q", c.top, c.role, err, c.want)
		}
	}
}

func TestAModeIsOctalHoweverItIsWritten(t *testing.T) {
	for _, written := range []string{`"0640"`, "0640", "640", "0o640"} {
		b, err := loadService(t, "", "files: [{path: /a, content: '', mode: "+written+"}]")
		if err != nil || b.Spec.Roles[0].Files[0].Mode != setting.Mode("0640") {
			t.Errorf("%s: %v, %v", written, b, err)
		}
	}
}

func TestASecretsFileGivesOneValueHoweverItIsSaved(t *testing.T) {
	const pem = "-----BEGIN-----\r\nAA\r\n"
	for saved, want := range map[string]string{
		"pass word ": "pass word ", "pw\n": "pw", "pw\r\n": "pw", "\ufeffpw\n\n": "pw", "\xff\xfep\x00w\x00\r\x00\n\x00": "pw",
		pem: pem, "\x00\x01\n": "\x00\x01\n", "\x80\x81\n": "\x80\x81\n",
	} {
		b, err := loadService(t, "secrets: {a: {file: a}}", "", "a", saved)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(b.SecretValue(b.Spec.Secrets["a"])); got != want {
			t.Errorf("%q gives %q, want %q", saved, got, want)
		}
	}
}
