package review

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

func TestProblems(t *testing.T) {
	node := func(n roster.Status) fleet.Status { return fleet.Status{Nodes: []roster.Status{n}} }
	rolling := func(state rollout.State) fleet.Status {
		return fleet.Status{Rollout: rollout.Status{State: state, Message: "the cause\n    output"}}
	}
	underWay := []roster.Status{{Phase: roster.Booting}, {Name: "off", Phase: roster.Deleting}}
	for want, status := range map[string]fleet.Status{
		"":                {Rollout: rollout.Status{State: rollout.Running}, Nodes: underWay},
		"rollout-stopped": rolling(rollout.Stopped),
		"rollout-waiting": rolling(rollout.Waiting),
		"rollout-paused":  rolling(rollout.Paused),
		"plan-failed":     {Work: fleet.Work{Error: "over quota"}},
		"unheard":         {InDoubt: 1},
		"server-off":      node(roster.Status{Name: "off", Phase: roster.Ready}),
		"failed":          node(roster.Status{Phase: roster.Failed}),
		"unreachable":     node(roster.Status{Phase: roster.Unreachable}),
		"alarm drifted":   node(roster.Status{Phase: roster.Ready, Alarm: "a thief", Drift: &wire.Drift{Count: 1}}),
		"agent":           node(roster.Status{Phase: roster.Ready, Warnings: []wire.Warning{{ID: "agent", Message: "run muster upgrade"}}}),
	} {
		var ids []string
		for _, problem := range Problems(status, machine) {
			ids = append(ids, problem.ID)
			if problem.Message == "" || strings.Contains(problem.Message, "output") {
				t.Errorf("%s says %q", problem.ID, problem.Message)
			}
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func machine(node string) provider.Server {
	if node == "off" {
		return provider.Server{State: provider.Stopped}
	}
	return provider.Server{State: provider.Active}
}
