package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// freshFor is how long a plan's own survey can stand in for a new one.
const freshFor = 10 * time.Second

func stale(format string, args ...any) error {
	return api.WithKind(client.ErrConflict, fmt.Errorf(format+": run the command again", args...))
}

// Approve stores a plan with the intent to carry it out, and returns the spec's revision. If it fails, nothing has changed.
// user is empty for repair.
func (m *Planner) Approve(id string, approval client.Approval, user string) (revision int, err error) {
	p := m.proposals.find(id)
	if p == nil {
		return 0, stale("the daemon no longer holds that plan")
	}
	if err := state.Read(m.State, func(v *state.View) error { return checkFresh(v, p) }); err != nil {
		return 0, err
	}
	deletions, err := allowedLosses(p.Plan, approval)
	if err != nil {
		return 0, err
	}
	p = p.withOnly(deletions)
	defer m.Agents.Pin()()
	if err := m.prepare(p); err != nil {
		return 0, err
	}
	err = errInputsMoved
	for tries := 0; errors.Is(err, errInputsMoved) && tries < mostTries; tries++ {
		err = m.commit(p, deletions, user)
	}
	_ = m.Port.Open() // after a failure too, as Listen may have displaced the stored spec's address; the port tells of its own trouble
	if err != nil {
		return 0, err
	}
	m.proposals.approved(id, p.next.Revision)
	_ = m.State.Events.Save() // the approval stands; the log tries again, and reports failures
	return p.next.Revision, nil
}

// errInputsMoved means that a role's members or a published value changed while the templates were compiled, outside the lock.
var errInputsMoved = stale("what the templates read keeps changing")

// mostTries is how often an approval starts over for that. It needs no pause, as each change leaves the next try more up to date.
const mostTries = 5

func (m *Planner) commit(p *proposal, deletions []string, user string) error {
	basis, err := m.keepFormerSettings(p)
	if err != nil {
		return err
	}
	return m.State.Update(func(tx *state.Tx) error {
		if err := cmp.Or(checkFresh(tx.View, p), checkNoneCalledOff(tx.View, p, deletions)); err != nil || isUnderWay(tx.View, p, deletions) {
			return err
		}
		if tx.Templates != basis {
			return errInputsMoved
		}
		m.store(tx, p, deletions)
		tx.After(func(*state.Live) { m.State.Events.Add(approvalEvent(p, user)) })
		return nil
	})
}

func checkFresh(v *state.View, p *proposal) error {
	if p.Revision != v.Desired.Revision {
		return stale("the plan was made against revision %d, and the spec is now at %d", p.Revision, v.Desired.Revision)
	}
	return nil
}

// checkNoneCalledOff is needed because a replacement leaves the revision as it is.
func checkNoneCalledOff(v *state.View, p *proposal, deletions []string) error {
	seen := plan.SetOf(slices.Concat(p.work.Deletions, deletions))
	if !p.next.Destroy && slices.ContainsFunc(v.Work.Deletions, func(id string) bool { return id != "" && !seen[id] }) {
		return stale("a replacement was approved after this plan was made")
	}
	return nil
}

// isUnderWay reports whether the run at work is this plan's, and has given up on nothing.
func isUnderWay(v *state.View, p *proposal, deletions []string) bool {
	approved := plan.SetOf(v.Work.Deletions)
	return v.Work.Pending && v.Run.Progress.Failed == 0 && p.next.Revision == v.Desired.Revision &&
		maps.Equal(p.orders, v.Work.Orders) && !slices.ContainsFunc(deletions, func(id string) bool { return !approved[id] })
}

// allowedLosses returns the ids of what an approval agrees to lose. It leaves out the optional changes that it does not cover.
func allowedLosses(p client.Plan, approval client.Approval) (deletions []string, err error) {
	named := plan.SetOf(p.Named)
	var refused []string
	for _, c := range p.Destructive() {
		switch {
		case approval.AllowDelete, approval.AllowNamed && named[c.ID]:
			deletions = append(deletions, plan.Loss(c.ID, plan.Means(c.Action)))
		case !c.Optional:
			refused = append(refused, c.String())
		}
	}
	if len(refused) > 0 {
		err = fmt.Errorf("the plan deletes or replaces %s, and that was not allowed", text.List(refused, 8))
	} else if len(p.Undoes) > 0 && !approval.UndoEdits {
		err = errors.New("the plan undoes what a command changed in the stored spec, and that was not allowed")
	}
	return deletions, api.WithKind(client.ErrConsentNeeded, err)
}

// withOnly returns a copy of the proposal without the optional changes that are not among the deletions, nor what follows from them.
func (p proposal) withOnly(deletions []string) *proposal {
	approved := plan.SetOf(deletions)
	_, declined := plan.Split(p.view.Changes, func(c plan.Change) bool { return c.Optional && !approved[c.ID] })
	for _, d := range declined {
		p.Changes = slices.DeleteFunc(slices.Clone(p.Changes), func(c client.Change) bool {
			return c.Kind == d.Kind && c.Name == d.Name && c.ID == d.ID
		})
		p.idleRun = nil // its survey still calls for them
	}
	return &p
}

// keepFormerSettings gives the next spec the settings that nodes keep until their turn, and the newest of what templates read.
// It returns the stored templates that those go with.
func (m *Planner) keepFormerSettings(p *proposal) (basis *desired.Templates, err error) {
	var inUse map[string]*wire.Assignment
	var earlierAgents bool
	m.State.View(func(v *state.View) {
		basis = v.Templates
		inUse = v.SettingsInUse()
		earlierAgents = slices.ContainsFunc(v.Roster.Nodes(), (*roster.Node).RunsEarlierLevel)
		if p.next.Live() {
			p.next.Inputs = v.Desired.Inputs
		}
	})
	p.next, p.templates, err = p.next.CompileKeeping(inUse, p.templates)
	if err == nil && earlierAgents {
		p.templates.ParseConfigs()
	}
	return basis, err
}

// prepare does what an approval needs outside the state. None of it matters to the stored spec.
func (m *Planner) prepare(p *proposal) error {
	if agent := p.next.Agent; agent != nil && agent.ID() != p.current.Agent.ID() {
		if _, err := m.Agents.Find(agent.ID()); err != nil {
			return err // it was pruned while the plan waited for an answer
		}
	}
	if !p.current.Live() { // a new cluster starts on the installed agent
		if err := m.Agents.Choose(m.Agents.Installed()); err != nil {
			return err
		}
	}
	if p.next.Live() {
		return m.Port.Listen(p.next.Spec())
	}
	return nil
}

// store makes a proposal the stored plan. The turns are stored with the orders that they answer to.
func (m *Planner) store(tx *state.Tx, p *proposal, deletions []string) {
	next := p.next
	work := store.Work{Deletions: deletions, Orders: map[string]rollout.Order{}, Paused: tx.Work.Paused && next.Live()}
	work.SkipDrain = p.request.SkipDrain && p.request.Bundle != nil // a command waives nothing for other nodes
	work.Replacing = len(p.request.Replace) > 0
	maps.Copy(work.Orders, p.orders)
	wanted := map[string]bool{}
	for _, node := range next.Nodes() {
		wanted[node.Name] = true
	}
	for _, n := range tx.Roster.Nodes() {
		n.CloudError = ""
		if !next.Live() {
			n.Turn, n.Request = rollout.Turn{}, nil
			continue
		}
		// A node that began to leave after the plan was made has to go through with it.
		_, planned := p.orders[n.Name]
		if order := tx.Order(n); order != nil && n.Turn.Committed() && !planned {
			work.Orders[n.Name] = *order
			work.Deletions = append(work.Deletions, order.Loss())
		}
		turn := turnUnder(tx.View, work.Orders, n, wanted[n.Name])
		if n.Turn.Rebooting() && !turn.Rebooting() { // it must not be told a second time
			n.Request = nil
		}
		n.Turn = turn
	}

	var first *apply.View
	if p.idleRun == tx.Run && time.Since(p.made) < freshFor {
		first = &p.view
	}
	tx.Setups = tx.SetupsUnder(next)
	takeOver(tx, p)
	tx.Work = work
	tx.StartRun(first)
	if tx.Restore.Unconfirmed {
		m.Restorer.Confirm(tx, next, p.templates)
	} else {
		tx.Want(next, p.templates)
	}
}

// turnUnder returns a node's turn once a plan with these orders is approved, whose spec wants the node or not.
func turnUnder(v *state.View, orders map[string]rollout.Order, n *roster.Node, wanted bool) rollout.Turn {
	turn, now := n.Turn, time.Now()
	if turn.Stage == rollout.Cloud && v.Order(n) == nil && n.PublicKey != nil {
		turn = rollout.After(turn, now) // its new server runs, and another would need a whole turn
	} else if turn.Committed() && wanted != n.Wanted() {
		turn = rollout.Turn{Stage: rollout.Leave, Began: now, Operation: rollout.OpReplace} // the hooks so far were for the other end
	}
	if order, found := orders[n.Name]; found && order.Generation == n.Generation {
		return turn.UnderNewPlan(&order, now)
	}
	return turn.UnderNewPlan(nil, now)
}

func approvalEvent(p *proposal, user string) client.Event {
	if user == "" {
		return client.Event{Kind: events.Daemon, Message: "repair will " + p.Summary()}
	}
	return client.Event{Kind: events.Command, User: user, Message: fmt.Sprintf("approved revision %d: %s", p.next.Revision, p.Summary())}
}
