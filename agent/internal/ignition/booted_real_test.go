//go:build real

package ignition_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/retry"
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
