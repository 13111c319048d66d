package roster

import (
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// Follow puts a node on a template.
func (n *Node) Follow(template *desired.Template) {
	n.Template, n.Settings, n.told = template, template.Version, n.Agent
}

// Behind reports whether a wanted node runs on older settings than its role's.
func (n *Node) Behind() bool { return n.Wanted() && n.Settings != n.Latest.Version }

// InService reports whether a change could disturb what the node does, and so waits for a rollout. The bootstrap node
// never waits, since the others fetch their configs from it. Nor does one that is settling into a change already,
// unless it is a master that is ready again: the quorum may have come to rest on it.
func (n *Node) InService() bool {
	settling := n.Turn.Stage == rollout.Settle && n.Turn.Operation != rollout.OpUpgrade
	serving := n.Kind == setting.Master && n.Summary.State == wire.Ready
	return n.MayHaveServed() && n.Kind != setting.Bootstrap && (!settling || serving)
}

// Health says how a rollout sees the node and, unless it is up, why.
func (n *Node) Health(working bool, now time.Time) (rollout.Health, string) {
	phase, reason := n.phase(working, now)
	if !n.Wanted() && n.Reported() {
		phase = map[wire.NodeState]string{wire.Ready: client.Ready, wire.Failed: client.Failed}[n.Summary.State]
	}
	switch {
	case n.Unheard():
		return rollout.Busy, "it has not been heard since the daemon started"
	case n.RebootingInTurn(now):
		return rollout.Busy, rebootReason
	case n.Unreachable && n.onTrial(now):
		return rollout.Busy, "it is silent while it tries a new agent"
	case n.Unreachable && phase != client.Creating:
		return rollout.Unreachable, "it is unreachable"
	case phase == client.Ready:
		return rollout.Up, reason
	case phase != client.Failed:
		return rollout.Busy, strings.TrimSuffix("it is "+string(phase)+": "+reason, ": ")
	}
	lines := []string{reason}
	if step, unit := n.Obstacle(); step != nil {
		lines = append(lines, step.Log...)
	} else if unit != nil {
		lines = append(lines, unit.Journal...)
	}
	return rollout.Failed, strings.Join(lines, "\n    ")
}

// TurnReason says what a rollout has in store for the node, or nothing.
func (n *Node) TurnReason(order *rollout.Order) string {
	failure := text.FirstLine(n.Turn.Failure)
	switch stage := n.Turn.Stage; {
	case failure != "":
		return "the rollout stopped here: " + failure
	case stage == rollout.Cloud || stage == rollout.Settle:
		return ""
	case n.Turn.Open():
		return "at its " + string(stage) + " hook"
	case order != nil:
		return "waits its turn to be " + map[rollout.Action]string{rollout.Replace: "replaced", rollout.Remove: "removed", rollout.Add: "made"}[order.Action]
	case n.Behind() && n.NeedsUpgrade() == "": // otherwise it has a warning
		return "waits its turn for new settings"
	}
	return ""
}
