package planner

import (
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/pkg/client"
)

// previousUnder returns what an undo would go back to, once a proposal is approved. It is never a spec from before an earlier change
// than the last, which the operator would not expect.
func previousUnder(p *proposal, changesSpec bool) *desired.Previous {
	switch {
	case !p.current.Live() || !p.next.Live() || p.request.Upgrade != nil || p.request.RotateSecret != "" || len(p.taken) > 0:
		return nil
	case changesSpec:
		return p.current.AsPrevious()
	}
	return p.current.Previous
}

// replacementsWait reports whether the last command was a replace that an undo can still call off.
func replacementsWait(v *state.View) bool {
	return v.Work.Replacing && slices.ContainsFunc(v.Roster.Nodes(), func(n *roster.Node) bool {
		return v.Order(n) != nil && !n.Turn.Committed()
	})
}

// checkUndo keeps an operator who means a reboot or a stop from undoing an apply.
func checkUndo(v *state.View, request client.PlanRequest) error {
	if !request.Undo {
		return nil
	}
	for _, n := range v.Roster.Nodes() {
		if n.Request != nil || (n.Turn.Open() && n.Turn.Operation == rollout.OpReboot) {
			return api.WithKind(client.ErrConflict, fmt.Errorf("%s has a reboot or a stop to finish, and undo is for a change of the spec: "+
				"muster reboot --cancel calls off the one, and muster start the other", n.Name))
		}
	}
	return nil
}
