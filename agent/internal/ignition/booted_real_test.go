//go:build real

package ignition_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

func TestRealApplyOnABootedHost(t *testing.T) {
	if !inContainer(t, true, nil) {
		return
	}
	for backoff := (retry.Backoff{First: 100 * time.Millisecond, Max: time.Second}); ; must(t, backoff.Wait(t.Context())) {
		if state, _ := exec.Command("systemctl", "is-system-running", "--wait").Output(); strings.Contains("running\ndegraded\n", string(state)) && len(state) > 0 {
			break
		}
	}
	key := t.TempDir() + "/key"
	command(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	command(t, "ssh-keygen", "-A")
	config := func(seconds int) string {
		return spec3(fmt.Sprintf(`"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": [%q]}, {"name": "ann", "passwordHash": "$6$SECRET$SECRET"}]},
			"storage": {"files": [{"path": "/home/core/.bashrc", "user": {"name": "core"}, "contents": {"source": "data:,echo%%20mine"}}]},
			"systemd": {"units": [{"name": "ssh.service", "enabled": true},
				{"name": "nap@.service", "contents": "[Service]\nExecStart=/bin/sleep %d\n[Install]\nWantedBy=multi-user.target"},
				{"name": "nap@one.service", "enabled": true}]}`, command(t, "cat", key+".pub"), seconds))
	}
	invocation := func() string {
		return command(t, "systemctl", "show", "--value", "-p", "InvocationID", "nap@one.service")
	}

	dry := mustAgentApply(t, config(900), "--dry-run")
	if !strings.Contains(dry, "set the password of user ann") || strings.Contains(dry, "SECRET") || exec.Command("id", "ann").Run() == nil {
		t.Errorf("the dry run made an account, or showed:\n%s", dry)
	}
	mustAgentApply(t, config(900))
	command(t, "systemctl", "is-active", "nap@one.service")
	command(t, "systemctl", "is-enabled", "nap@one.service")
	if entry := command(t, "getent", "shadow", "ann"); !strings.HasPrefix(entry, "ann:$6$SECRET$SECRET:") {
		t.Errorf("the shadow entry is %s", entry)
	}
	said := command(t, "ssh", "-i", key, "-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new", "core@127.0.0.1", "echo I am $USER; cat .bashrc")
	if !strings.Contains(said, "I am core\necho mine") {
		t.Errorf("over SSH: %s", said)
	}

	first := invocation()
	if output := mustAgentApply(t, config(900)); !strings.Contains(output, "No changes.") || invocation() != first {
		t.Errorf("a second run changed or restarted something:\n%s", output)
	}
	if output := mustAgentApply(t, config(901)); invocation() == first {
		t.Errorf("a changed template did not restart its instance:\n%s", output)
	}
	mustAgentApply(t, spec3(`"storage": {"files": [{"path": "/etc/tmpfiles.d/a.conf", "contents": `+source("d /run/from-tmpfiles\n")+`}]},
		"systemd": {"units": [{"name": "last.service", "enabled": true,
			"contents": "[Service]\nType=oneshot\nExecStart=/bin/rmdir /run/from-tmpfiles\n[Install]\nWantedBy=shutdown.target"}]}`))
	command(t, "systemctl", "is-enabled", "last.service")
	command(t, "test", "-d", "/run/from-tmpfiles")
	broken := spec3(`"systemd": {"units": [{"name": "broken.service", "enabled": true, "contents": "[Service]\nExecStart=/missing\nType=exec"}]}`)
	if output, err := agentApply(t, broken); err == nil || !strings.Contains(output, "cannot start broken.service") {
		t.Errorf("a failed unit gave %v:\n%s", err, output)
	}
	t.Run("groups need no passwd file, and a user goes without a home that is not its own", accountsOfOddRoots)
	t.Run("a setgid directory gives its group", setgidPassesDown)
	t.Run("setuid survives a new owner only if the config asks", setuidAndOwners)
	t.Run("logins and units go with a held config", func(t *testing.T) { loginsGo(t, key) })
}

func accountsOfOddRoots(t *testing.T) {
	root := newRoot(t, map[string]string{"/etc/group": "root:x:0:\n"})
	mustAgentApply(t, spec3(`"passwd": {"groups": [{"name": "ops", "gid": 1500}]}`), "--root", root)
	command(t, "grep", "-q", "^ops:.*:1500:$", root+"/etc/group")

	fill(t, root, map[string]string{"/etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:1500:1500::/:/bin/sh\n"})
	mustAgentApply(t, spec3(`"passwd": {"users": [{"name": "app", "shouldExist": false}]}`), "--root", root)
	expect(t, root, map[string]string{"/etc/passwd": "0600 root:x:0:0::/root:/bin/sh\n"})
}

func setgidPassesDown(t *testing.T) {
	root := newRoot(t, map[string]string{"/var/lib/": ""})
	const config = `{"ignition": {"version": "3.6.0"}, "storage": {
		"directories": [{"path": "/team", "mode": 1533, "group": {"id": 88}}, {"path": "/team/plain", "mode": 493}],
		"files": [{"path": "/team/sub/a", "contents": {"source": "data:,"}}, {"path": "/team/plain/b"}]}}`
	mustAgentApply(t, config, "--root", root)
	got := command(t, "env", "-C", root+"/team", "stat", "-c", "%n %a %g", ".", "sub", "sub/a", "plain", "plain/b")
	if want := ". 2775 88\nsub 2755 88\nsub/a 644 88\nplain 755 88\nplain/b 644 0"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	unchangedBy(t, root, config, "--root", root)
}

func setuidAndOwners(t *testing.T) {
	for _, c := range []struct{ keys, want string }{
		{`"mode": 3565, "user": {"name": "ann"}`, "6755 ann"},
		{`"mode": 3565, "user": {"name": "core"}`, "6755 core"},
		{`"user": {"name": "core"}`, "6755 core"},
		{`"user": {"name": "root"}`, "755 root"},
	} {
		mustAgentApply(t, `{"ignition": {"version": "3.6.0"}, "storage": {"files": [{"path": "/opt/tool", `+c.keys+`}]}}`)
		if got := strings.TrimSpace(command(t, "stat", "-c", "%a %U", "/opt/tool")); got != c.want {
			t.Errorf("with %s the file is %s, want %s", c.keys, got, c.want)
		}
	}
}

func loginsGo(t *testing.T, key string) {
	h := host.NewLocal(wire.Container)
	user := func(name string) string {
		return fmt.Sprintf(`{"name": %q, "passwordHash": "$6$SECRET$SECRET", "sshAuthorizedKeys": [%q]}`, name, command(t, "cat", key+".pub"))
	}
	bring := func(users string) {
		config := spec3(`"passwd": {"users": [` + users + `]}, "systemd": {"units": [` + service("held", "ExecStart=/bin/sleep 900") + `,
			{"name": "ssh.service", "dropins": [{"name": "a.conf", "contents": "[Service]\nEnvironment=FROM=config"}]}]}`)
		result, err := applyOn(t.Context(), config, ignition.Options{Host: h, Hold: true})
		must(t, err)
		must(t, runStep(t.Context(), h, config))
		_, err = units.Activate(t.Context(), h, result.Units, io.Discard)
		must(t, err)
	}
	check := func(name string, want bool) {
		t.Helper()
		byKey := exec.Command("ssh", "-i", key, "-oBatchMode=yes", name+"@127.0.0.1", "true").Run() == nil
		byPassword := strings.Contains(command(t, "getent", "shadow", name), "SECRET")
		if byKey != want || byPassword != want {
			t.Errorf("%s logs in by key: %t, and has its password: %t; want %t", name, byKey, byPassword, want)
		}
	}
	sshd := func() string { return command(t, "systemctl", "show", "--value", "-p", "InvocationID", "ssh.service") }

	bring(user("bob") + "," + user("cy"))
	check("bob", true)
	bring(user("cy"))
	check("bob", false)
	check("cy", true)
	command(t, "systemctl", "is-active", "held.service")

	before := sshd()
	must(t, undoStep(t.Context(), h, &steptest.Job{}))
	check("cy", false)
	if exec.Command("systemctl", "is-active", "held.service").Run() == nil {
		t.Error("the config's unit still runs")
	}
	if sshd() == before {
		t.Error("the image's unit still runs with the drop-in that went")
	}
	// This key is from a config that was applied by hand.
	command(t, "ssh", "-i", key, "-oBatchMode=yes", "core@127.0.0.1", "true")
}

func TestRealApplyWithoutRoot(t *testing.T) {
	if !inContainer(t, false, nil) {
		return
	}
	must(t, os.Mkdir("/trial", 0o755))
	must(t, os.Chown("/trial", 65534, 65534))
	for _, c := range []struct{ body, flags, want string }{
		{`"passwd": {}`, "", "without root"},
		{`"passwd": {"users": [{"name": "ann"}]}`, "--dry-run", "create user ann"},
		{`"passwd": {"users": [{"name": "ann"}]}`, "--root /trial/a", "only root can create user ann"},
		{`"storage": {"files": [{"path": "/a", "user": {"id": 7}}]}`, "--root /trial/a", "only root can give it that owner"},
		{`"storage": {"directories": [{"path": "/d", "mode": 320}], "files": [{"path": "/d/a", "user": {"name": "root"}}]}`, "--root /trial/a", "Made 2 changes"},
		{`"storage": {"directories": [{"path": "/d", "mode": 320}], "files": [{"path": "/d/a", "user": {"name": "root"}}]}`, "--root /trial/a", "No changes"},
	} {
		must(t, os.WriteFile("/trial/config.ign", []byte(spec3(c.body)), 0o644))
		run := exec.CommandContext(t.Context(), agentPath, append([]string{"apply", "/trial/config.ign"}, strings.Fields(c.flags)...)...)
		run.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if output, _ := run.CombinedOutput(); !strings.Contains(string(output), c.want) {
			t.Errorf("%s with %q said %q, want %q", c.body, c.flags, output, c.want)
		}
	}
}
