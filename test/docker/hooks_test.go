//go:build real

package docker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

const hooksNode = "hooks-worker-0"

// TestRealHooksInTrouble takes one node through hooks that fail behind a unit, reboot it, and hang.
func TestRealHooksInTrouble(t *testing.T) {
	queue.Join(t)
	l := start(t, "hooks")
	l.Write("worker.ign", ignitiontest.Config{
		Units: map[string]string{"app.service": ignitiontest.Service("ExecStart=/opt/app infinity")},
	}.JSON("3.4.0"))
	l.stage("why blames the unit, and not the hook behind it", blamesTheUnit)
	l.stage("a rollout waits for a hook's reboot", waitsForTheReboot)
	l.stage("a hook ends with its turn", endsWithItsTurn)
}

func hooksFile(l lab, count int, configCommand, drain string) string {
	return l.file(`
networks: [{name: ctlplane, cidr: 10.213.52.0/24}]
roles:
  - {name: worker, count: %d, image: %s, ignition: {file: worker.ign}, configCommand: %q, hooks: {drain: {command: %q, timeout: 1h}}}
`, count, image, configCommand, drain)
}

func blamesTheUnit(l lab) {
	l.Apply(hooksFile(l, 1, "systemctl is-active app.service", "true"), "--no-wait")
	l.AwaitPhase(hooksNode, "failed")
	l.Await(hooksNode, "has failed for its unit", func(n harness.Node) bool { return strings.Contains(n.Reason, "unit app.service") })
	story := l.Why(hooksNode)
	l.Equal("the finding", story.Finding.ID, "unit-failed")
	harness.Contains(l.T, strings.Join(story.Evidence, "\n"), "step config-command is failed")

	l.sh(hooksNode, "cp /bin/sleep /opt/app")
	l.Run("retry", hooksNode)
	l.AwaitPhase(hooksNode, "ready")
}

const rebootOnce = "[ -e /rebooted ] || { touch /rebooted; systemctl reboot; sleep 600; }"

func waitsForTheReboot(l lab) {
	l.Apply(hooksFile(l, 1, rebootOnce, "sleep 3001"), "--no-wait")
	l.Await(hooksNode, "is rebooting", func(n harness.Node) bool {
		return n.Phase == "configuring" && strings.Contains(n.Reason, "rebooting")
	})
	l.program("docker", "wait", hooksNode) // a container ends where a machine would start again
	harness.Contains(l.T, l.Run("rollout", "status"), "running")
	l.program("docker", "start", hooksNode)
	l.AwaitPhase(hooksNode, "ready")
	l.Eventually("the rollout is done", func() error { return l.rolloutIs("idle") })
}

func (l lab) rolloutIs(state string) error {
	if status := l.Run("rollout", "status"); !strings.HasPrefix(status, state) {
		return fmt.Errorf("it is %s", status)
	}
	return nil
}

func endsWithItsTurn(l lab) {
	awaitHook := func(want string) {
		l.Eventually("the hooks that run are: "+want, func() error {
			if got := l.sh(hooksNode, "ps -eo args | grep '^sleep 300' || true"); got != want {
				return fmt.Errorf("they are %q", got)
			}
			return nil
		})
	}
	remove := func(drain string) {
		l.Write("cluster.yaml", hooksFile(l, 0, rebootOnce, drain))
		l.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes", "--allow-delete", "--timeout", "1s"}, "not done after 1s")
		awaitHook(drain)
	}
	remove("sleep 3001")
	remove("sleep 3002") // a mended hook takes the place of the one that hangs
	l.Apply(hooksFile(l, 1, rebootOnce, "sleep 3002"))
	awaitHook("")
	remove("sleep 3003")
	l.Run("remove", hooksNode, "--yes", "--skip-drain")
}
