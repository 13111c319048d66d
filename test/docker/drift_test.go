//go:build real

package docker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

// TestRealDrift changes one node by hand, and then its config.
func TestRealDrift(t *testing.T) {
	queue.Join(t)
	l := start(t, "drift")
	node := l.node("app-0")
	config := ignitiontest.Config{
		Files: map[string]string{
			"/etc/app.env": "WORD=one\n", "/etc/old.sh": "touch /run/old-stopped\n",
			"/etc/systemd/system/trimmed.service.d/word.conf": "[Service]\nEnvironment=WORD=extra\n",
		},
		Units: map[string]string{
			"app.service":    ignitiontest.Service("EnvironmentFile=/etc/app.env", "ExecStart=/bin/sleep infinity"),
			"old.service":    ignitiontest.Service("ExecStart=/bin/sleep infinity", "ExecStop=/bin/sh /etc/old.sh"),
			"once.service":   ignitiontest.Service("Type=oneshot", "ExecStart=/bin/sh -c 'echo ran >>/run/once'"),
			"steady.service": idleService, "trimmed.service": idleService, "off.service": idleService,
		},
	}
	apply := func(l lab, drift string) {
		l.Write("app.ign", config.JSON("3.2.0"))
		l.Apply(l.file(`
networks: [{name: ctlplane, cidr: 10.213.150.0/24}]
roles:
  - {name: app, count: 1, image: %s, ignition: {file: app.ign, drift: %s}, rollout: {minReady: 1ms},
     configCommand: {command: "echo ran >>/run/config-command"}}
`, image, drift))
	}
	word := func(l lab, unit string) string {
		return l.sh(node, `grep -ao 'WORD=[a-z]*' /proc/$(systemctl show --value -p MainPID `+unit+`)/environ || true`)
	}
	says := func(l lab, what string, args ...string) {
		l.Eventually(fmt.Sprint(args, " says ", what), func() error {
			if output := l.Run(args...); !strings.Contains(output, what) {
				return fmt.Errorf("it says %s", output)
			}
			return nil
		})
	}
	apply(l, "report")
	says(l, `"count": 0`, "nodes", "-o", "json")
	steady := l.runs(node, "steady.service", "muster-agent.service")

	l.stage("changes by hand are reported", func(l lab) {
		l.sh(node, `echo WORD=hand >/etc/app.env; systemctl restart app; chown 1:2 /etc/old.sh; systemctl disable --now off`)
		for _, found := range []string{"/etc/app.env (contents changed)", "/etc/old.sh (owner 1:2, not 0:0)", "off.service (disabled)"} {
			says(l, found, "why", node)
		}
		l.Equal("the unit's setting", word(l, "app"), "WORD=hand")
		harness.Contains(l.T, l.AwaitPhase(node, "failed").Reason, "unit off.service is inactive (dead): it was stopped")
	})
	l.stage("restoring restarts only what it affects", func(l lab) {
		old := l.runs(node, "old.service")
		apply(l, "restore")
		says(l, "restored off.service (disabled)", "why", node)
		l.Eventually("the units have started", func() error { return l.active(node, "app", "off") })
		l.Equal("the unit's setting", word(l, "app"), "WORD=one")
		l.Equal("the node", l.sh(node, "stat -c %u:%g /etc/old.sh; systemctl is-enabled off"), "0:0\nenabled")

		l.sh(node, "systemctl stop trimmed; rm /etc/systemd/system/trimmed.service; systemctl daemon-reload")
		l.Eventually("the removed unit is back", func() error { return l.active(node, "trimmed") })
		l.AwaitPhase(node, "ready")
		l.Equal("runs of the one-shot and the config command", l.sh(node, "cat /run/once /run/config-command"), "ran\nran")
		l.Equal("the other units", l.runs(node, "steady.service", "muster-agent.service")+l.runs(node, "old.service"), steady+old)
	})
	l.stage("a changed config removes what only the old one had", func(l lab) {
		l.Equal("the drop-in's setting", word(l, "trimmed"), "WORD=extra")
		config.Files = map[string]string{"/etc/app.env": "WORD=two\n"}
		delete(config.Units, "old.service")
		apply(l, "restore")
		l.Equal("the settings", []string{word(l, "app"), word(l, "trimmed")}, []string{"WORD=two", ""})
		l.checkActive(node, "trimmed")
		harness.Contains(l.T, l.sh(node, "test -e /run/old-stopped; systemctl show old"), "LoadState=not-found", "ActiveState=inactive")
		l.Equal("leftovers", l.sh(node, "find /etc -name old.sh -o -name old.service -o -name word.conf"), "")
		l.Equal("runs of the one-shot", l.sh(node, "cat /run/once"), "ran")
		l.Equal("the other units", l.runs(node, "steady.service", "muster-agent.service"), steady)
		says(l, `"count": 0`, "nodes", "-o", "json")
	})
}
