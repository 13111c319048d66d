//go:build real

package docker

import (
	"testing"

	"github.com/muster/muster/test/harness"
)

// The daemon listens at the standby's address alone. curl also has to take a chain that goes on past the root that it trusts.
func TestRealAServerInstallsItsAgentFromAStandby(t *testing.T) {
	queue.Join(t)
	l := start(t, "second")
	file := func(count int) string {
		return l.file(`
coordinator: {address: "10.213.77.1:7846", standbys: [10.213.77.1], listen: "10.213.77.1:7847"}
networks: [{name: ctlplane, cidr: 10.213.77.0/24}]
roles: [{name: w, count: %d, image: %s}]`, count, image)
	}
	l.Apply(file(0))
	l.Run("rotate", "--root")
	l.Apply(file(1))
	harness.Contains(t, l.sh(l.node("w-0"), "cat /var/log/muster-install.log"), "cannot reach the coordinator at 10.213.77.1:7846", "came from 10.213.77.1:7847")
}
