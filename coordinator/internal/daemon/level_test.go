package daemon

import (
	"runtime"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func workerWithKey(digit string) string {
	return workers(1, "sshUser: ops, sshKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI"+strings.Repeat("A", 42)+digit+"]")
}

func (r *rig) reports(name string, report wire.Report) {
	r.t.Helper()
	must(r.t, r.cloud.servers[name].link.Receive(wire.Up{Report: &report}))
}

func (r *rig) shows(phase string, reason string) {
	r.t.Helper()
	if n := r.status().Nodes[0]; n.Phase != phase || !strings.Contains(n.Reason, reason) {
		r.t.Fatalf("%s is %s (%s), want %s (%s)", n.Name, n.Phase, n.Reason, phase, reason)
	}
}

func TestNoNodeIsReadyOnSettingsThatItsAgentDropped(t *testing.T) {
	old := wire.Report{AgentVersion: "0", AgentSHA256: "old"}
	r := newRig(t, workerWithKey("1"))
	r.reports("w0", old)

	p := r.plan(r.file(workerWithKey("2")))
	if notes := strings.Join(p.Notes, " "); !strings.Contains(notes, "Run muster upgrade for a change of sshKeys") || !strings.Contains(notes, "w0") {
		t.Errorf("the plan notes %q", notes)
	}
	must(t, r.approve(p))
	r.expect("", client.RolloutWaiting)
	r.shows(client.Ready, "warning: it keeps its earlier settings, with any key or secret that has left the file, as its agent 0 is too old")

	// Its new server has the earlier agent in its image.
	r.do(client.PlanRequest{Replace: []string{"w0"}})
	for steps := 0; r.cloud.servers["w0"].boot.Generation == 1; steps++ {
		if steps == 10 {
			t.Fatal("w0 gets no new server")
		}
		r.step()
	}
	r.reports("w0", old)
	r.run()
	r.shows(client.Failed, "its agent 0 is too old for a change of sshKeys: run muster upgrade")

	r.do(client.PlanRequest{Upgrade: &client.Upgrade{}})
	r.expect("assign w0", client.RolloutRunning)
	s := r.cloud.servers["w0"]
	upgraded := wire.Report{AgentVersion: "1", AgentSHA256: s.assignment.Agent.Binaries[runtime.GOARCH], Levels: wire.Levels{Agent: wire.Level}}
	r.reports("w0", upgraded)
	r.expect("", client.RolloutRunning)
	r.shows(client.Configuring, "taking up its new assignment")

	var err error
	s.link, err = r.Uplinks.Attach(uplinks.Pass{Identity: wire.Identity{Node: "w0", Generation: s.boot.Generation}}, func() {})
	must(t, err)
	must(t, s.link.Receive(wire.Up{Hello: &wire.Hello{AssignmentID: s.summary.Assignment, Incomplete: true}}))
	r.expect("assign w0", client.RolloutRunning)
	upgraded.Levels.Assignment = wire.Level
	r.reports("w0", upgraded)
	r.expect("", client.RolloutIdle)
	r.shows(client.Ready, "")
}
