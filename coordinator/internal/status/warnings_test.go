package status

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/roster/rostertest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// withVolume returns a ready node that mounts a volume of 1 GB.
func withVolume(t *testing.T) *roster.Node {
	r, _ := roster.Load(nil, rostertest.Start)
	rostertest.Want(t, r, "count: 1, networks: [n], storage: /srv")
	n := r.Node("c-m-0")
	n.Boot(rostertest.Start, time.Hour)
	setVolumeSize(n, 1)
	n.PublicKey, n.Connected = rostertest.Key, true
	if !rostertest.Say(n, 1, true) {
		t.Fatal("the summary was not heard")
	}
	return n
}

func setVolumeSize(n *roster.Node, size int) {
	machine := rostertest.Active
	machine.VolumeID, machine.VolumeSize = "v", size
	n.SetServer(machine, rostertest.Start)
}

func shows(t *testing.T, n *roster.Node, phase string, reason string) {
	t.Helper()
	if s := withWarnings(describe(n, false, rostertest.Start)); s.Phase != phase || s.Reason != reason {
		t.Errorf("the node is %s (%q), want %s (%q)", s.Phase, s.Reason, phase, reason)
	}
}

func TestANodeIsNotReadyOnAReportFromBeforeItsVolumeGrew(t *testing.T) {
	n := withVolume(t)
	n.Report = roster.CleanReport(wire.Report{VolumeSize: 1})
	shows(t, n, client.Ready, "")
	setVolumeSize(n, 2)
	shows(t, n, client.Configuring, "has yet to grow its file system to 2 GB, on volume data")
	n.Report = roster.CleanReport(wire.Report{VolumeSize: 2})
	shows(t, n, client.Ready, "")
}

func TestAnOldAgentsGrownVolumeIsWarnedOf(t *testing.T) {
	n := withVolume(t)
	shows(t, n, client.Ready, "")
	setVolumeSize(n, 2)
	shows(t, n, client.Ready, "warning: its volume has grown, and its agent is too old to grow the file system")
	n.Report = roster.CleanReport(wire.Report{VolumeSize: 2})
	shows(t, n, client.Ready, "")
}

func TestWarningsAreLimited(t *testing.T) {
	const maxWarnings = 8
	n := withVolume(t)
	n.Report = roster.CleanReport(wire.Report{Warnings: slices.Repeat([]wire.Warning{{Message: "m"}}, 2*maxWarnings)})
	shows(t, n, client.Ready, "warning: m"+strings.Repeat("; warning: m", maxWarnings-1))
}

func TestAMasterThatRestoresWithoutATurnHasAWarning(t *testing.T) {
	n := withVolume(t)
	n.Kind, n.Role.Ignition.Drift = setting.Master, setting.RestoreDrift
	n.Report = roster.CleanReport(wire.Report{AgentVersion: "0.1"})
	shows(t, n, client.Ready, "warning: its agent is too old to wait for a quorum before it restarts units to restore drift")
	n.Report = roster.CleanReport(wire.Report{AgentVersion: "0.2", Levels: wire.Levels{Agent: wire.Level}})
	shows(t, n, client.Ready, "")
}
