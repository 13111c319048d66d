package ignition_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/internal/wire"
)

// machine is a directory that passes for a machine, and only records what it is asked to run.
type machine struct {
	host.Host
	ran []string
}

func (*machine) Kind() wire.HostKind { return wire.Machine }

func (m *machine) Run(_ context.Context, c host.Command) error {
	stdin, err := io.ReadAll(c.Stdin)
	m.ran = append(m.ran, fmt.Sprintf("%s %s <%s", c.Name, strings.Join(c.Args, " "), stdin))
	return err
}

// newMachine has a user core, with the ids of whoever runs the test.
func newMachine(t *testing.T, files map[string]string) *machine {
	files["/etc/passwd"] = fmt.Sprintf("core:x:%d:%d::/home/core:/bin/sh\n", os.Geteuid(), os.Getegid())
	return &machine{Host: host.NewProcess(newRoot(t, files), nil)}
}

func withKeys(keys string) string {
	return spec3(`"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": [` + keys + `]}]}`)
}

func TestKeysShareAuthorizedKeysWithOthers(t *testing.T) {
	const file, fragment = "/home/core/.ssh/authorized_keys", "/home/core/.ssh/authorized_keys.d/ignition"
	block := func(keys string) string {
		return "0600 theirs\n# BEGIN muster: keys from the Ignition config\n" + keys + "# END muster\n"
	}
	m := newMachine(t, map[string]string{file: "theirs"})
	for _, c := range []struct{ keys, file, fragment string }{
		{`"one\n", "two"`, block("one\ntwo\n"), "0600 one\ntwo\n"},
		{`"three"`, block("three\n"), "0600 three\n"},
		{``, "0600 theirs\n", ""},
	} {
		_, err := applyOn(t.Context(), withKeys(c.keys), ignition.Options{Host: m})
		must(t, err)
		expect(t, m.Root(), map[string]string{file: c.file, fragment: c.fragment})
	}
}

func TestKeysFollowNoLinkThatTheUserMade(t *testing.T) {
	for link, target := range map[string]string{".ssh": "/root/.ssh", ".ssh/authorized_keys": "/root/.ssh/authorized_keys", ".ssh/authorized_keys.d": "/root/.ssh"} {
		m := newMachine(t, map[string]string{"/root/.ssh/authorized_keys": "root's", "/home/core/" + link: "-> " + target})
		if _, err := applyOn(t.Context(), withKeys(`"one"`), ignition.Options{Host: m}); err == nil || !strings.Contains(err.Error(), "is a link") {
			t.Errorf("with a link at %s, error = %v", link, err)
		}
		expect(t, m.Root(), map[string]string{"/root/.ssh/authorized_keys": "0600 root's", "/root/.ssh/ignition": ""})
	}
}

func TestLabelsAreRestoredOnlyWhereSELinuxIsOn(t *testing.T) {
	config := spec3(`"storage": {"files": [{"path": "/opt/a"}]}`)
	off, on := newMachine(t, map[string]string{}), newMachine(t, map[string]string{"/sys/fs/selinux/enforce": "1"})
	for _, m := range []*machine{off, on, on} {
		_, err := applyOn(t.Context(), config, ignition.Options{Host: m})
		must(t, err)
	}
	want := fmt.Sprintf("restorecon -i -0 -f - <%s/opt\x00%[1]s/opt/a\x00", on.Root())
	if len(off.ran) > 0 || len(on.ran) != 2 || on.ran[0] != want || on.ran[1] != want {
		t.Errorf("ran %q without SELinux and %q with it, want nothing and %q twice", off.ran, on.ran, want)
	}
}

func TestAnUnknownOwnerStopsEverything(t *testing.T) {
	m := newMachine(t, map[string]string{})
	_, err := applyOn(t.Context(), spec3(`"passwd": {"users": [{"name": "ann"}]}, "storage": {"files": [{"path": "/a", "user": {"name": "bob"}}]}`), ignition.Options{Host: m})
	if err == nil || !strings.Contains(err.Error(), "no user bob") || len(m.ran) > 0 {
		t.Errorf("error = %v after running %q", err, m.ran)
	}
}

func TestARemovedUserTakesOnlyAHomeOfItsOwn(t *testing.T) {
	const kept = "remove user app, and keep its home, which is not its alone"
	for accounts, want := range map[string]string{
		"app:x:%d:7::/srv/app:\n":                           "remove user app and its home",
		"app:x:%d:7::/srv/app:\nweb:x:8:8::/srv/app/www:\n": kept,
		"app:x:1%d:7::/:\n":                                 kept,
	} {
		m := newMachine(t, map[string]string{"/srv/app/data": "rows"})
		uid := os.Geteuid()
		if uid == 0 {
			uid = 7
			must(t, os.Chown(m.Root()+"/srv/app", uid, uid))
		}
		fill(t, m.Root(), map[string]string{"/etc/passwd": fmt.Sprintf(accounts, uid)})
		config := spec3(`"passwd": {"users": [{"name": "app", "shouldExist": false}]}`)
		result, err := applyOn(t.Context(), config, ignition.Options{Host: m, DryRun: true})
		must(t, err)
		if got := strings.Join(result.Changes, "; "); got != want {
			t.Errorf("with %q it would %s, want %s", accounts, got, want)
		}
	}
}
