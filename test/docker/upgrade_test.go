//go:build real

package docker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

func TestRealUpgrade(t *testing.T) {
	queue.Join(t)
	l := start(t, "up")
	l.Write("worker.ign", ignitiontest.Config{Units: map[string]string{"kubelet.service": idleService}}.JSON("3.2.0"))
	l.Apply(l.file(`
networks: [{name: ctlplane, cidr: 10.213.176.0/24}]
roles:
  - name: worker
    kind: worker
    count: 4
    image: %s
    ignition: {file: worker.ign}
    preConfig: {command: "echo hook >>/root/ran"}
    configCommand: {command: "echo config >>/root/ran"}
    rollout: {maxUnavailable: 3, minReady: 1s}
`, image))
	crashes, hangs, reboots, last := l.node("worker-0"), l.node("worker-1"), l.node("worker-2"), l.node("worker-3")
	old := l.AgentVersions()
	// The watchdog must be fed during a trial that outlasts it, and after the handover.
	l.sh(hangs, `mkdir -p /etc/systemd/system/muster-agent.service.d
		printf '[Service]\nWatchdogSec=12\n' >/etc/systemd/system/muster-agent.service.d/short.conf
		systemctl daemon-reload; systemctl restart muster-agent`)
	traces := func(nodes ...string) (all string) {
		for _, node := range nodes {
			all += l.runs(node, "kubelet.service", "muster-agent.service") + l.sh(node, "cat /root/ran; sha256sum /usr/bin/muster-agent")
		}
		return all
	}
	before := traces(crashes, hangs, last)

	l.stage("a broken agent stops after the first batch", func(l lab) {
		// What setsid starts outlives the trial, to tell whether the reboot's signal reached more than the watcher.
		l.Install(l.BrokenAgent("2.0.0", `case $(hostname) in
			*worker-0*) echo "panic: nil map"; exit 2;;
			*worker-2*) setsid sh -c 'trap "touch /root/signalled; exit" TERM; touch /root/tried; sleep 600 & wait' >/dev/null 2>&1 3>&- & ;;
			*) touch /root/tried;;
			esac; exec sleep 600`))
		l.Run("wait") // the first batch takes only nodes that are ready, and one has just restarted
		l.Refuses([]string{"upgrade", "--yes"}, "the rollout stopped at up-worker-0, with 1 more node to go", "exit status 2", "panic: nil map")
		l.Eventually("the trial has begun", func() error { return l.trySh(reboots, "test -e /root/tried").Err() })
		l.program("docker", "restart", "--time=60", reboots)
		for node, cause := range map[string]string{crashes: "exit status 2", hangs: "it hangs", reboots: "cut short"} {
			l.Await(node, "is back and says why", func(n harness.Node) bool {
				return n.Phase == "ready" && strings.Contains(l.Why(node).Finding.Message, cause)
			})
		}
		l.sh(reboots, "test ! -e /root/signalled")
		l.sh(last, "test ! -e /root/tried")
		l.Equal("agents", l.AgentVersions(), old)
		l.Equal("units, hooks and the package's file", traces(crashes, hangs, last), before)
	})

	l.stage("a mended one reaches every node, and disturbs nothing", func(l lab) {
		l.Install(l.BuildAgent("2.0.1"))
		l.Run("upgrade", "--yes")
		l.Equal("agents", l.AgentVersions(), []string{"2.0.1", "2.0.1", "2.0.1", "2.0.1"})
		fed := func() string { return l.sh(hangs, "systemctl show --property=WatchdogTimestampMonotonic muster-agent") }
		for range 2 {
			was := fed()
			l.Eventually("the new agent feeds the watchdog", func() error {
				if fed() == was {
					return fmt.Errorf("it is still %s", was)
				}
				return nil
			})
		}
		l.Equal("units, hooks and the package's file", traces(crashes, hangs, last), before)
	})

	l.stage("it runs after a reboot, and a damaged copy is fetched again", func(l lab) {
		running := func(node string) {
			l.Eventually(node+" runs the new agent", func() error {
				return l.trySh(node, `/proc/$(systemctl show --property=MainPID --value muster-agent)/exe --version | grep 2.0.1
					muster-agent status | grep '^state *ready'`).Err()
			})
		}
		l.program("docker", "restart", "--time=60", last)
		running(last)
		l.Equal("trials since the reboot", l.sh(last, `journalctl _SYSTEMD_INVOCATION_ID=$(systemctl show --property=InvocationID --value muster-agent) |
			grep -o 'trying a new agent\|uplink open'`), "uplink open")

		l.sh(crashes, "systemctl stop muster-agent; echo rot >>/var/lib/muster-agent/agents/current; systemctl start muster-agent")
		running(crashes)
		l.Run("wait")
	})
}
