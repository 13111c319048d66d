package power

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// Stop has nodes power off. It passes over those that are off already.
func (c Commands) Stop(in api.StopRequest) (api.Operated, error) {
	return c.edit(in.Nodes, in.DryRun, func(v *state.View, nodes []*roster.Node) (api.Operated, error) {
		nodes = slices.DeleteFunc(nodes, func(n *roster.Node) bool { return n.Off && !n.Connected && n.Turn.Failure == "" })
		// A node that runs although it is Off is out of service already, and no turn would come for it.
		forced := slices.DeleteFunc(slices.Clone(nodes), func(n *roster.Node) bool { return !in.Force && !n.Off })
		queued := slices.DeleteFunc(slices.Clone(nodes), func(n *roster.Node) bool { return in.Force || n.Off })
		if err := refuse(forced, changingServer); err != nil {
			return api.Operated{}, err
		}
		for _, n := range forced {
			n.Request, n.Off, n.Turn = nil, true, n.Turn.Stopping(time.Now())
		}
		done := api.Operated{}
		if len(queued) > 0 {
			var err error
			done, err = queue(v, queued, rollout.Request{Operation: rollout.OpStop, SkipDrain: in.SkipDrain})
			if err := cmp.Or(err, checkMajorities(v, queued)); err != nil {
				return done, err
			}
		}
		done.Nodes = namesOf(nodes)
		return done, nil
	})
}

// changingServer says why a node's turn cannot give way to a stop or a start, or nothing.
func changingServer(n *roster.Node) string {
	underWay := n.Turn.Operation == rollout.OpReplace || n.Turn.Operation == rollout.OpResize
	newServerFailed := n.Turn.Operation == rollout.OpReplace && n.Turn.Stage == rollout.Settle && n.Turn.Failure != ""
	if underWay && (n.Turn.Open() || n.Turn.Unproven) && !newServerFailed {
		return fmt.Sprintf("in the middle of a %s: let that end first", n.Turn.Operation)
	}
	return ""
}

// checkMajorities refuses to leave one of these nodes' quorums without a majority that is ready.
func checkMajorities(v *state.View, stopping []*roster.Node) error {
	members, running := map[string]int{}, map[string]int{}
	for _, n := range v.Roster.Nodes() {
		if !n.Traits().Quorum {
			continue
		}
		members[n.QuorumName()]++
		serves := n.Connected && n.Summary.State == wire.Ready
		if serves && !n.Off && (n.Request == nil || n.Request.Operation != rollout.OpStop) {
			running[n.QuorumName()]++
		}
	}
	return refuse(stopping, func(n *roster.Node) string {
		quorum := n.QuorumName()
		if !n.Traits().Quorum || 2*running[quorum] > members[quorum] {
			return ""
		}
		return fmt.Sprintf("%d of the quorum's %d members would be left ready, which is no majority; to stop its service, pass --force",
			running[quorum], members[quorum])
	})
}

// Start powers nodes on, all at once, whoever has stopped them. It calls off a stop that has yet to power its node off.
func (c Commands) Start(names []string) (api.Operated, error) {
	return c.edit(names, false, func(_ *state.View, nodes []*roster.Node) (done api.Operated, _ error) {
		var starting []*roster.Node
		for _, n := range nodes {
			if n.Request != nil && n.Request.Operation == rollout.OpStop {
				n.Request = nil
				if n.Turn.Operation == rollout.OpStop {
					n.Turn = n.Turn.CalledOff()
				}
				done.Notes = append(done.Notes, "The stop of "+n.Name+" is called off.")
			}
			switch {
			case n.Turn.Rebooting() && n.Turn.Failure == "":
				done.Notes = append(done.Notes, n.Name+" is rebooting, and comes back by itself.")
			case n.Off || !n.Connected:
				starting = append(starting, n)
			}
		}
		err := refuse(starting, func(n *roster.Node) string {
			if n.Turn.Stage == rollout.PowerOff && n.Turn.Failure == "" {
				return "still stopping: wait for that"
			}
			if n.Server.State == provider.Faulty {
				return "its server is in error: run muster apply"
			}
			return changingServer(n)
		})
		for _, n := range starting {
			if n.Turn.Rebooting() { // the start finishes that
				n.Request = nil
			}
			n.Off, n.Turn = false, n.Turn.Starting(time.Now())
		}
		done.Nodes = namesOf(starting)
		return done, err
	})
}
