package roster

import (
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// withVolume returns a ready node that mounts a volume of 1 GB.
func withVolume(t *testing.T) *Node {
	r, _ := Restore(nil, start)
	want(t, r, "count: 1, networks: [n], storage: /srv")
	n := r.Node("c-m-0")
	n.Boot(start, time.Hour)
	setVolumeSize(n, 1)
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	n.PublicKey, n.Connected = public(key), true
	if !n.Hear(signed(t, n, key, 1, wire.Ready), true, "id", start) {
		t.Fatal("the summary was not heard")
	}
	return n
}

func setVolumeSize(n *Node, size int) {
	machine := active
	machine.VolumeID, machine.VolumeSize = "v", size
	n.SetMachine(machine, start)
}

func shows(t *testing.T, n *Node, phase string, reason string) {
	t.Helper()
	if s := WithWarnings(n.Status(false, start)); s.Phase != phase || s.Reason != reason {
		t.Errorf("the node is %s (%q), want %s (%q)", s.Phase, s.Reason, phase, reason)
	}
}

func TestANodeIsNotReadyOnAReportFromBeforeItsVolumeGrew(t *testing.T) {
	n := withVolume(t)
	n.SetReport(wire.Report{VolumeSize: 1})
	shows(t, n, client.Ready, "")
	setVolumeSize(n, 2)
	shows(t, n, client.Configuring, "has yet to grow its file system to 2 GB")
	n.SetReport(wire.Report{VolumeSize: 2})
	shows(t, n, client.Ready, "")
}

func TestAnOldAgentsGrownVolumeIsWarnedOf(t *testing.T) {
	n := withVolume(t)
	shows(t, n, client.Ready, "")
	setVolumeSize(n, 2)
	shows(t, n, client.Ready, "warning: its volume has grown, and its agent is too old to grow the file system")
	n.SetReport(wire.Report{VolumeSize: 2})
	shows(t, n, client.Ready, "")
}

func TestWarningsAreLimited(t *testing.T) {
	n := withVolume(t)
	n.SetReport(wire.Report{Warnings: slices.Repeat([]wire.Warning{{Message: "m"}}, 2*maxWarnings)})
	shows(t, n, client.Ready, "warning: m"+strings.Repeat("; warning: m", maxWarnings-1))
}

func TestAMasterThatRestoresWithoutATurnHasAWarning(t *testing.T) {
	n := withVolume(t)
	n.Kind, n.Role.Ignition.Drift = setting.Master, setting.RestoreDrift
	n.SetReport(wire.Report{AgentVersion: "0.1"})
	shows(t, n, client.Ready, "warning: its agent is too old to wait for a quorum before it restarts units to restore drift")
	n.SetReport(wire.Report{AgentVersion: "0.2", Levels: wire.Levels{Agent: wire.Level}})
	shows(t, n, client.Ready, "")
}
