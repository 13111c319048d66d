package review

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func TestProblems(t *testing.T) {
	node := func(n client.Node) client.Status { return client.Status{Nodes: []client.Node{n}} }
	rolling := func(state string) client.Status {
		return client.Status{Rollout: client.Rollout{State: state, Message: "the cause\n    output"}}
	}
	underWay := []client.Node{{Phase: client.Booting}, {Name: "off", Phase: client.Deleting}}
	for want, status := range map[string]client.Status{
		"":                {Rollout: client.Rollout{State: client.RolloutRunning}, Nodes: underWay},
		"rollout-stopped": rolling(client.RolloutStopped),
		"rollout-waiting": rolling(client.RolloutWaiting),
		"rollout-paused":  rolling(client.RolloutPaused),
		"plan-failed":     {Work: client.Work{Error: "over quota"}},
		"unheard":         {InDoubt: 1},
		"server-off":      node(client.Node{Name: "off", Phase: client.Ready}),
		"failed":          node(client.Node{Phase: client.Failed}),
		"unreachable":     node(client.Node{Phase: client.Unreachable}),
		"alarm drifted":   node(client.Node{Phase: client.Ready, Alarm: "a thief", Drift: &wire.Drift{Count: 1}}),
		"agent":           node(client.Node{Phase: client.Ready, Warnings: []wire.Warning{{ID: "agent", Message: "run muster upgrade"}}}),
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
