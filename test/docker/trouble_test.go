//go:build real

package docker

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

const (
	troubleCIDR = "10.213.34.0/24"
	// takenCIDR is that of a network that is not the cluster's.
	takenCIDR   = "10.213.35.0/24"
	troubleNode = "trouble-worker-0"
)

// TestRealTrouble takes one node through refused plans, a failed step and a crashing unit.
func TestRealTrouble(t *testing.T) {
	queue.Join(t)
	l := start(t, "trouble")
	l.program("docker", "network", "create", "--internal", "--label=muster.test=1", "--subnet="+takenCIDR, "muster-test-taken")
	t.Cleanup(func() { l.program("docker", "network", "rm", "muster-test-taken") })
	l.Write("worker.ign", ignitiontest.Config{
		// Only the journal has the complaint, not the unit's own text.
		Files: map[string]string{"/opt/picky.sh": `[ -e /etc/picky.conf ] && exec sleep infinity; echo "picky.conf is missing"; exit 3`},
		Units: map[string]string{
			"bootkube.service": endlessOneShot,
			"kubelet.service":  idleService,
			"picky.service":    "[Unit]\nStartLimitIntervalSec=0\n" + ignitiontest.Service("ExecStart=/bin/sh /opt/picky.sh", "Restart=always", "RestartSec=1"),
		},
	}.JSON("3.4.0"))

	l.stage("bad input makes nothing", refusesBadInput)
	l.stage("a failed step runs again on retry", retryFailedStep)
	l.stage("a crash-looping unit fails the node until it recovers", crashLoop)
	l.stage("a long one-shot blocks nothing", func(l lab) {
		l.AwaitPhase(troubleNode, "ready")
		l.checkActive(troubleNode, "kubelet.service", "picky.service")
		l.Equal("bootkube.service", l.sh(troubleNode, "systemctl show --value --property=ActiveState bootkube.service"), "activating")
	})
	l.stage("bad input leaves a running cluster alone", func(l lab) {
		before := l.runs(troubleNode, "kubelet.service")
		refusesBadInput(l)
		l.Equal("the node's unit", l.runs(troubleNode, "kubelet.service"), before)
		l.PlanIsEmpty()
	})
	l.stage("destroy leaves nothing", destroyLeavesNothing)
}

func troubleFile(l lab, image, cidr string) string {
	return l.file(`
networks: [{name: ctlplane, cidr: %s}]
roles: [{name: worker, kind: worker, count: 1, image: %s, packages: [latecomer], ignition: {file: worker.ign}}]
`, cidr, image)
}

func refusesBadInput(l lab) {
	state := func() []any {
		containers, networks := l.owned()
		return []any{containers, networks, l.Nodes(), l.Try("config")}
	}
	before := state()
	for file, says := range map[string][]string{
		troubleFile(l, "muster-no-such-image", troubleCIDR): {"role worker", `no image "muster-no-such-image"`},
		troubleFile(l, image, "10.213.35.128/25"):           {"network ctlplane", "10.213.35.128/25 overlaps " + takenCIDR, "choose another cidr"},
	} {
		l.Write("bad.yaml", file)
		for _, args := range [][]string{{"plan", "-f", "bad.yaml"}, {"apply", "-f", "bad.yaml", "--yes", "--allow-delete"}} {
			if message := l.Refuses(args, says...).Stderr; strings.Count(message, "\n") != 1 {
				l.T.Errorf("muster %s says more than one thing:\n%s", args[0], message)
			}
			l.Equal("the cluster after muster "+args[0], state(), before)
		}
	}
}

func retryFailedStep(l lab) {
	l.Apply(troubleFile(l, image, troubleCIDR), "--no-wait")
	harness.Contains(l.T, l.AwaitPhase(troubleNode, "failed").Reason, "step packages")
	harness.Contains(l.T, l.Run("why", troubleNode), "Unable to locate package latecomer", "muster retry")

	l.sh(troubleNode, `mkdir -p /srv/repo /run/deb/DEBIAN
		printf 'Package: latecomer\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' >/run/deb/DEBIAN/control
		cd /srv/repo; dpkg-deb --build /run/deb .; apt-ftparchive packages . >Packages
		echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list`)
	l.Equal("the phase before the retry", l.Node(troubleNode).Phase, "failed")
	l.sh(troubleNode, "test ! -e /opt/picky.sh")
	l.Run("retry", troubleNode)
	l.Eventually("the later steps have run", func() error { return l.active(troubleNode, "kubelet.service") })
	l.Equal("the package", l.sh(troubleNode, `dpkg-query --show --showformat='${db:Status-Status}' latecomer`), "installed")
}

// crashLoop has the unit crash from its first start, and again once the node has been ready.
func crashLoop(l lab) {
	for _, cause := range []string{"true", "rm /etc/picky.conf; systemctl restart picky.service"} {
		l.sh(troubleNode, cause)
		l.Await(troubleNode, "has failed for its unit", func(n harness.Node) bool {
			return n.Phase == "failed" && strings.Contains(n.Reason, "picky.service")
		})
		l.Eventually("why has the journal", func() error {
			if story := l.Run("why", troubleNode); !slices.Contains(strings.Split(story, "\n"), "  picky.conf is missing") {
				return errors.New(story)
			}
			return nil
		})
		l.sh(troubleNode, "touch /etc/picky.conf")
		l.AwaitPhase(troubleNode, "ready")
	}
}
