package desired

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

func key(digit string) string {
	return "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat("A", 42) + digit
}

func withKeys(user string, keys ...string) string {
	return fmt.Sprintf("{name: w, count: 1, sshUser: %s, sshKeys: [%s]}", user, strings.Join(keys, ", "))
}

func templateOf(t *testing.T, s State, role *cluster.Role) *Template {
	t.Helper()
	templates, err := Compile(s, nil)
	if err != nil {
		t.Fatal(err)
	}
	return templates.Latest[role.Name]
}

func lastTemplate(t *testing.T, s State) *Template {
	t.Helper()
	roles := s.Spec().Roles
	return templateOf(t, s, &roles[len(roles)-1])
}

func TestKeysReachNodesOnceTheyHaveChanged(t *testing.T) {
	a, b := wire.Login{User: "ops", Key: key("1")}, wire.Login{User: "ops", Key: key("2")}
	both, onlyA := withKeys("ops", a.Key, b.Key), withKeys("ops", a.Key)
	for name, c := range map[string]struct {
		history []string
		want    *wire.SSHKeys
	}{
		"as in user-data":           {[]string{both, both}, nil},
		"another order and comment": {[]string{both, withKeys("ops", b.Key+" bob", a.Key)}, nil},
		"a new role of the name":    {[]string{both, onlyA, "{name: x, count: 1}", onlyA}, nil},
		"one added":                 {[]string{onlyA, both}, &wire.SSHKeys{Granted: []wire.Login{a, b}}},
		"one taken out, for good":   {[]string{both, onlyA, onlyA}, &wire.SSHKeys{Granted: []wire.Login{a}, Revoked: []wire.Login{b}}},
		"and put back":              {[]string{both, onlyA, both}, &wire.SSHKeys{Granted: []wire.Login{a, b}}},
		"all, with the user":        {[]string{both, "{name: w, count: 1}"}, &wire.SSHKeys{Revoked: []wire.Login{a, b}}},
		"another user": {[]string{onlyA, withKeys("admin", a.Key)},
			&wire.SSHKeys{Granted: []wire.Login{{User: "admin", Key: a.Key}}, Revoked: []wire.Login{a}}},
	} {
		template := lastTemplate(t, after(t, State{}, c.history...))
		if diff := cmp.Diff(c.want, template.Shared().SSHKeys, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if keys := template.Adopted.Shared().SSHKeys; keys != nil {
			t.Errorf("%s: an adopted server gets %v", name, keys)
		}
	}
}

func TestAKeyThatMovedToUserDataStays(t *testing.T) {
	s := after(t, State{}, withKeys("ops", key("1")), "{name: w, count: 1, sshUser: ops, userData: [keys.yaml]}")
	s.Bundle.Files["keys.yaml"] = []byte("#cloud-config\nssh_authorized_keys: [" + key("1") + "]")
	if revoked := lastTemplate(t, s).Shared().SSHKeys.Revoked; len(revoked) > 0 {
		t.Errorf("%v is revoked", revoked)
	}
}

func TestWhatTheFirstAgentIsTooOldFor(t *testing.T) {
	files := map[setting.File][]byte{
		"3.5":     []byte(`{"ignition": {"version": "3.5.0"}}`),
		"3.6":     []byte(`{"ignition": {"version": "3.6.0"}}`),
		"core":    []byte(`{"ignition": {"version": "3.5.0"}, "passwd": {"users": [{"name": "core"}]}}`),
		"hash":    []byte(`{"ignition": {"version": "3.5.0"}, "passwd": {"users": [{"name": "core", "passwordHash": "x"}]}}`),
		"spec2":   []byte(`{"ignition": {"version": "3.2.0"}, "networkd": {}}`),
		"pointer": []byte(`{"ignition": {"version": "3.5.0", "config": {"merge": [{"source": "https://api-int:49500/config/worker"}]}}}`),
	}
	with := func(keys string) string { return "{name: w, kind: worker, count: 1, " + keys + "}" }
	config := func(file string) string { return with(`ignition: {file: "` + file + `"}`) }
	const serves = `{name: b, kind: bootstrap, count: 1, serve: {worker: "3.6"}}, `
	for _, c := range []struct{ from, to, want string }{
		{worker, with("packages: [jq]"), ""},
		{withKeys("ops", key("1")), withKeys("ops", key("2")), "a change of sshKeys"},
		{config("3.5"), config("core"), ""},
		{config("3.5"), config("3.6"), "Ignition 3.6"},
		{config("3.5"), config("spec2"), "an Ignition config with keys left over from spec 2"},
		{config("core"), config("3.5"), "the removal of an Ignition user or password"},
		{config("hash"), config("core"), "the removal of an Ignition user or password"},
		{config("core"), worker, "the removal of ignition"},
		{worker, serves + worker, "Ignition 3.6"},
		{worker, serves + config("pointer"), "Ignition 3.6"},
		{worker, serves + config("3.5"), ""},
		{with("aws: {accessKeyID: A, secretAccessKeyFile: a}"), worker, "the removal of aws"},
		{with("tls: {caFiles: [a]}"), worker, "the removal of tls"},
		{with("extraConfig: {a: b}"), worker, "the removal of hieradata"},
		{with("extraConfig: {a: b}"), with("hiera: true"), ""},
		{with(`repos: [{name: a, url: "file:///a"}]`), worker, "the removal of repos"},
	} {
		from := after(t, State{}, c.from)
		from.Bundle.Files = files
		to := from.With(&cluster.Bundle{Spec: *after(t, State{}, c.to).Spec(), Files: files})
		present, next := lastTemplate(t, from), lastTemplate(t, to)
		if got := strings.Join(next.BeyondAfter(present, 0), ", "); got != c.want {
			t.Errorf("from %s to %s: got %q, want %q", c.from, c.to, got, c.want)
		}
		if got := next.BeyondAfter(present, wire.Level); got != nil {
			t.Errorf("from %s to %s: this agent is too old for %v", c.from, c.to, got)
		}
	}
}

func TestAPlanSaysThatARoleLosesItsConfig(t *testing.T) {
	from := after(t, State{}, "{name: w, kind: worker, count: 1, ignition: {file: own.ign}}")
	for next, want := range map[string]bool{worker: true, "{name: w, kind: worker, count: 1, ignition: {file: w.ign}}": false} {
		changes := Differences(from, after(t, from, next))
		if len(changes) != 1 || strings.Contains(changes[0].Reason, "its units stop") != want {
			t.Errorf("%s: got %v", next, changes)
		}
	}
}
