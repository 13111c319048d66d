package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/roster/rostertest"
	"github.com/muster/muster/internal/wire"
)

func TestPhases(t *testing.T) {
	failedStep := wire.Report{Steps: []wire.StepReport{{Name: "hosts", State: wire.StepDone}, {Name: "repos", State: wire.StepFailed, Message: "no\x1b[2J\nkey"}}}
	for _, test := range []struct {
		from   func(*testing.T) (*roster.Roster, *roster.Node)
		change func(*roster.Node)
		after  time.Duration
		want   string
	}{
		{rostertest.Booted, func(*roster.Node) {}, 0, "booting: waiting for its agent to call"},
		{rostertest.Booted, func(n *roster.Node) { n.ConsoleSays = "it cannot reach the coordinator" }, 3 * time.Minute, "booting: its server runs, and its agent has not called: it cannot reach"},
		{rostertest.Booted, func(*roster.Node) {}, time.Hour, "failed: its server has run for over"},
		{rostertest.Booted, func(n *roster.Node) { n.Server.State, n.Server.Fault = provider.Faulty, "No valid host" }, 0, "failed: its server is in error: No valid host"},
		{rostertest.Booted, func(n *roster.Node) { n.Role = nil }, 0, "deleting"},
		{rostertest.Ready, func(*roster.Node) {}, 0, "ready: its uplink is silent"},
		{rostertest.Ready, func(n *roster.Node) { n.Connected = true }, 0, "ready: no interface has an address on storage"},
		{rostertest.Ready, func(n *roster.Node) { n.Summary.Addresses = nil }, 0, "configuring: no interface has an address on n, which the inventory needs"},
		{rostertest.Ready, func(n *roster.Node) { n.Summary.Addresses = nil }, time.Hour, "failed: no interface has an address on n"},
		{rostertest.Ready, func(n *roster.Node) { n.Retries++ }, 0, "configuring: cannot get its new assignment"},
		{rostertest.Ready, func(n *roster.Node) { n.Server = provider.Server{} }, 0, "failed: its server is gone"},
		{rostertest.Ready, func(n *roster.Node) {
			n.Connected, n.Summary.State = true, wire.Failed
			n.Report = roster.CleanReport(failedStep)
		}, 0, `failed: step repos: no\x1b[2J key`},
	} {
		_, n := test.from(t)
		test.change(n)
		if phase, reason := phaseOf(n, false, rostertest.Start.Add(test.after)); !strings.HasPrefix(fmt.Sprintf("%s: %s", phase, reason), test.want) {
			t.Errorf("got %s: %s\nwant %s", phase, reason, test.want)
		}
	}
}
