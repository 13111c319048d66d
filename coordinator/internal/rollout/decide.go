package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
)

// patience is how long a node in its turn may look failed before that stops the rollout: a unit often recovers in seconds.
const patience = 10 * time.Second

// Fleet is all that a decision rests on.
type Fleet struct {
	// Nodes are in the spec's order.
	Nodes  []Node
	Paused bool
	// CloudBusy means that the cloud is at work, and CloudError is why it last failed.
	CloudBusy  bool
	CloudError string
}

// Decision is what to do now. It is stored before it is acted on.
type Decision struct {
	// Turns has the new turn of each node whose turn changes.
	Turns map[string]Turn
	// Release names the nodes that get their role's present settings.
	Release []string
	// Upgrade names the nodes that get the cluster's agent.
	Upgrade []string
	// Restore names the masters that may restart units now, to put back their drift. One is listed until it has.
	Restore []string
	// Hooks are due. One that is running already is listed again.
	Hooks []HookCall
	// WakeCloud asks for the cloud's part of the turns in the stage Cloud.
	WakeCloud bool
	Status    Status
}

// HookCall is a hook about one node, to be run on another or the same.
type HookCall struct {
	Node, On string
	Turn     Turn
}

type decider struct {
	Fleet
	Decision
	now time.Time
	// obstacle is why some node cannot have its turn, or go on with it.
	obstacle string
	// steadying is what the next batch waits a moment for.
	steadying string
}

// Decide moves each turn on, and starts the next batch once none is open. It gives the same again until the fleet changes or time passes.
func Decide(fleet Fleet, now time.Time) Decision {
	d := &decider{Fleet: fleet, Decision: Decision{Turns: map[string]Turn{}}, now: now}
	d.Nodes = slices.Clone(d.Nodes)
	queued := slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.waits() })
	for i := range d.Nodes {
		if n := &d.Nodes[i]; n.Turn.Open() && n.Turn.Failure == "" {
			d.set(n, d.advance(n, queued))
		} else if !n.Turn.Open() && n.Order == nil {
			d.set(n, n.Turn.UnderNewPlan(false, now)) // it may be unproven
		}
	}
	if !d.Paused && !d.CloudBusy && d.CloudError == "" && !slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.Turn.Open() }) {
		d.startBatch()
	}
	d.startRestore()
	d.Status = d.status()
	return d.Decision
}

func (n *Node) waits() bool { return !n.Turn.Open() && (n.Behind || n.Outdated || n.Order != nil) }

func (d *decider) set(n *Node, turn Turn) {
	if turn != n.Turn {
		n.Turn, d.Turns[n.Name] = turn, turn
	}
}

// After returns the turn that follows a finished stage.
func After(t Turn, now time.Time) Turn {
	next := map[Stage]Stage{Drain: Leave, Leave: Join, Join: Cloud, Cloud: Settle, Settle: ReadyHook}[t.Stage]
	if next == "" || !t.NewServer {
		return Turn{}
	}
	return Turn{Stage: next, Began: now, NewServer: true}
}

// advance returns a node's turn after every stage that has nothing left to do.
func (d *decider) advance(n *Node, queued bool) Turn {
	t := n.Turn
	if t.Stage == Drain && n.Master && !d.quorumAllows(n) {
		// A drain can take long, and this is the last chance to step back, and to let the master that is down go first.
		return Turn{NewServer: t.Unproven, Unproven: t.Unproven}
	}
	for done := true; done && t.Open(); {
		switch t.Stage {
		case Cloud:
			done = d.cloud(n, &t)
		case Settle:
			done = d.settle(n, &t, queued)
		default:
			done = d.hook(n, &t)
		}
		if done {
			t = After(t, d.now)
		}
	}
	return t
}

func (d *decider) hook(n *Node, t *Turn) (done bool) {
	if !n.needsHook(t.Stage) {
		return true
	}
	on := n
	if t.Stage == Leave || t.Stage == Join {
		at := slices.IndexFunc(d.Nodes, func(peer Node) bool {
			return peer.Name != n.Name && peer.Master && !peer.Adopted && peer.Health == Up && peer.Connected
		})
		if on = nil; at >= 0 {
			on = &d.Nodes[at]
		}
	}
	switch {
	case on != nil && on.Connected:
		d.Hooks = append(d.Hooks, HookCall{n.Name, on.Name, *t})
	case d.now.Sub(t.Began) > time.Duration(n.settings().Timeout):
		t.Failure = fmt.Sprintf("no node that could run its %s hook was connected in time", t.Stage)
	default:
		d.obstacle = fmt.Sprintf("no node that could run the %s hook of %s is connected", t.Stage, n.Name)
	}
	return false
}

func (n *Node) needsHook(stage Stage) bool {
	switch order := n.Order; {
	case !n.Hook(stage).IsSet():
		return false
	case stage == ReadyHook:
		return true
	case order == nil:
		return false
	case stage == Drain:
		return !order.SkipDrain && n.Enrolled && n.HasServer && n.Health != Unreachable
	case stage == Leave:
		return !order.SkipMembership && order.Action != Add
	default:
		return !order.SkipMembership && order.Action != Remove
	}
}

func (d *decider) cloud(n *Node, t *Turn) (done bool) {
	switch {
	case d.CloudBusy:
	case n.Order == nil && n.HasServer:
		return true
	case !t.Asked:
		t.Asked, d.WakeCloud = true, true
	default:
		t.Failure = cmp.Or(d.CloudError, "the cloud did not change its server")
	}
	return false
}

// settle waits for the node to be ready and, if others are queued behind it, to stay so.
func (d *decider) settle(n *Node, t *Turn, queued bool) (done bool) {
	settings, health := n.settings(), n.Health
	if t.Agent || d.upgradeInTurn(n) {
		if health, t.Failure = n.agentHealth(), n.AgentFailure; t.Failure != "" {
			return false
		}
	} else if n.onlyInactive(strings.Fields(t.Inactive)) {
		health = Up
	} else if n.Behind && health == Failed && n.NeedsUpgrade == "" {
		// It looked ready when a later change was approved, and that change may be its cure.
		d.Release = append(d.Release, n.Name)
		n.Behind, health = false, Busy
	}
	health = d.restoreHealth(n, t, health)
	if health == Up {
		t.Well = cmp.Or(t.Well, d.now)
		// Another master may find the same drift at any moment, so a restore always takes its time.
		return (!queued && !t.Restore) || d.now.Sub(t.Well) >= time.Duration(settings.MinReady)
	}
	ill := health != Busy && !d.CloudBusy // the cloud may be about to give it another server
	t.Well = time.Time{}
	if n.Rebooting {
		t.Ill = time.Time{} // the shutdown stopped its units, and that was no failure
	} else if ill {
		t.Ill = cmp.Or(t.Ill, d.now)
	}
	if ill && d.now.Sub(t.Ill) >= patience {
		t.Failure = cmp.Or(n.Trouble, "it failed")
	} else if d.now.Sub(t.Began) > time.Duration(settings.Timeout) {
		t.Failure = fmt.Sprintf("it was not ready within %s: %s", time.Duration(settings.Timeout), n.Trouble)
	}
	return false
}

func (d *decider) startBatch() {
	var queue []*Node
	// A master that is neither up nor down, as after a restart of the daemon, does not let the workers overtake.
	mastersFirst := slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.Master && n.waits() && !n.onlyAgent() }) &&
		slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.Master && n.Enrolled && n.Health == Busy })
	for i := range d.Nodes {
		switch n := &d.Nodes[i]; {
		case !n.waits():
		case n.onlyAgent():
			d.obstacle = cmp.Or(d.obstacle, n.agentObstacle())
		case n.Order == nil && n.NeedsUpgrade != "":
			d.obstacle = cmp.Or(d.obstacle, fmt.Sprintf("%s cannot take its new settings: %s", n.Name, n.NeedsUpgrade))
		case n.Order == nil && n.Health == Failed && n.Master:
			d.cure(n)
		case n.Order == nil && n.Health == Failed && len(n.Inactive) == 0:
			// It has little to lose, and the change may be its cure. One with only an inactive unit may well be at work.
			d.Release, n.Behind = append(d.Release, n.Name), false
		case n.Order == nil && (!n.Connected || (n.Health != Up && n.Health != Failed)):
			d.obstacle = cmp.Or(d.obstacle, fmt.Sprintf("%s cannot take its new settings yet: %s", n.Name, text.FirstLine(n.Trouble)))
		case n.Master && !d.quorumAllows(n):
			d.obstacle = d.quorumObstacle(n)
		case n.Master && d.unsteadyMaster(n) != "":
			d.steadying = d.unsteadyMaster(n)
		case n.ordered(Add) && d.placeTaken(n):
			d.obstacle = cmp.Or(d.obstacle, n.Name+" has to wait for the master whose place it takes")
		case n.Master || !mastersFirst:
			queue = append(queue, n)
		}
	}
	if d.steadying != "" {
		return
	}
	if len(queue) == 0 {
		queue = d.agentQueue()
	}
	// Masters come first: those that are down, then newcomers, then those that leave. So as few as can be are missing.
	// The one master that stays cannot wait for that, as it needs another to run its hooks.
	staying := slices.DeleteFunc(slices.Clone(d.Nodes), func(n Node) bool { return !n.Master || n.Adopted || n.ordered(Remove) })
	rank := func(n *Node) int {
		return slices.Index([]bool{n.member() && !n.sound(), n.Master && (n.ordered(Add) || (n.ordered(Replace) && len(staying) == 1)),
			n.Master && n.ordered(Remove), n.Master, !n.sound(), true}, true)
	}
	slices.SortStableFunc(queue, func(a, b *Node) int { return cmp.Compare(rank(a), rank(b)) })
	if len(queue) == 0 {
		return
	}
	first, size := queue[0], 1
	if !first.Master && first.Role != nil {
		size = first.settings().MaxUnavailable.Of(first.Role.Count + len(first.Role.Adopted))
	}
	queue = slices.DeleteFunc(queue, func(n *Node) bool { return n.Role != first.Role })
	for _, n := range queue[:min(size, len(queue))] {
		if n.onlyAgent() {
			d.Upgrade, n.Outdated = append(d.Upgrade, n.Name), false
			d.set(n, Turn{Stage: Settle, Began: d.now, Agent: true, Ailing: n.Health == Failed})
		} else if n.Order == nil {
			d.Release, n.Behind = append(d.Release, n.Name), false
			d.set(n, Turn{Stage: Settle, Began: d.now, Inactive: strings.Join(n.Inactive, " ")})
		} else {
			d.set(n, Turn{Stage: Drain, Began: d.now, NewServer: true, Unproven: n.Turn.Unproven})
		}
	}
}

// cure gives a failed master its new settings out of turn, if it may have them, and never two masters at once.
func (d *decider) cure(n *Node) {
	if !d.mayCure(n) {
		d.obstacle = d.quorumObstacle(n)
	} else if wait := d.unsteadyMaster(n); wait != "" {
		d.steadying = wait
	} else {
		d.Release = append(d.Release, n.Name)
		n.Behind, n.Health, n.Since = false, Busy, d.now
	}
}

// placeTaken reports whether a master that has yet to leave has the etcd index of this new one.
func (d *decider) placeTaken(n *Node) bool {
	return slices.ContainsFunc(d.Nodes, func(other Node) bool { return other.Master && other.ordered(Remove) && other.EtcdIndex == n.EtcdIndex })
}

func (d *decider) status() Status {
	var s Status
	var stopped *Node
	for i := range d.Nodes {
		n := &d.Nodes[i]
		if n.Order != nil || n.Turn.Stage == Cloud {
			s.Servers++
		}
		if n.waits() {
			s.Left++
		} else if n.Turn.Open() {
			s.Batch = append(s.Batch, n.Name)
		}
		if n.Turn.Failure != "" && stopped == nil {
			stopped = n
		}
	}
	left := text.Count(s.Left, "more node") + " to go"
	switch {
	case stopped != nil:
		s.State, s.Message = Stopped, fmt.Sprintf("the rollout stopped at %s, with %s: %s", stopped.Name, left, stopped.Turn.Failure)
		s.Upgrade = stopped.Turn.Agent
	case len(s.Batch) > 0 && d.obstacle != "" && len(d.Turns)+len(d.Hooks) == 0:
		s.State, s.Message = Waiting, "the rollout waits: "+d.obstacle
	case len(s.Batch) > 0:
		s.State, s.Message = Running, fmt.Sprintf("changing %s, with %s", list(s.Batch), left)
	case d.Paused:
		s.State, s.Message = Paused, "rollouts are paused, with "+left
	case s.Left == 0:
		s.State = Idle
	case d.steadying != "":
		s.State, s.Message = Running, d.steadying+", with "+left
	case len(d.Release) > 0:
		s.State, s.Message = Running, fmt.Sprintf("changing %s, with %s", list(d.Release), left)
	case d.CloudBusy:
		s.State, s.Message = Running, "waiting for the cloud, with "+left
	case d.CloudError != "":
		s.State, s.Message = Stopped, "the rollout stopped, with "+left+", because the plan failed"
	default:
		s.State, s.Message = Waiting, fmt.Sprintf("the rollout waits, with %s: %s", left, d.obstacle)
	}
	return s
}
