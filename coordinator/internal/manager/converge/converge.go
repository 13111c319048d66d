// Package converge carries out the cloud's part of the approved plan. A daemon that starts with one pending carries on.
package converge

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
)

// Manager implements manager.Manager.
type Manager struct {
	State  *state.State
	Cloud  *cloud.Cloud
	Agents *release.Offer
	// Arrival is called in the Update that gives a node a new server, before its record changes. It returns roster.Install's Arrival.
	Arrival func(*state.Tx, *roster.Node) int

	// seen is the run that Ensure last looked at.
	seen *state.Run
	// swept has the ids of the unmounted volumes for which a run has been started.
	swept map[string]bool
}

// Wake implements manager.Waker.
func (m *Manager) Wake() <-chan struct{} { return m.seen.Context.Done() }

// Ensure returns when the run has ended, or another has taken its place.
func (m *Manager) Ensure(ctx context.Context) (time.Duration, error) {
	const again = time.Minute
	j := journal{Manager: m}
	job := apply.Job{Journal: &j, Waits: j.waits}
	var pending bool
	var scope provider.Scope
	starting := m.seen == nil
	m.State.Observe(func(live *state.Live) {
		m.seen = live.Run
		j.run = live.Run
		j.spec = live.Desired
		pending = live.Work.Pending
		job.Deletions = live.Work.Deletions
		job.First = live.Run.First
		live.Run.First = nil
		scope = scopeOf(live.View)
	})
	if !pending {
		return m.sweepVolumes(again)
	}
	if starting {
		slog.Info("carrying on with the approved plan", "revision", j.spec.Revision)
	}
	// The run ends in the very Update that supersedes it, so that it starts nothing more on a plan that has been called off.
	running, stop := context.WithCancel(j.run.Context)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	j.stopped = func() bool { return ctx.Err() != nil || running.Err() != nil }

	defer m.Agents.Pin()()
	j.agent = m.Agents.Current()
	job.Provider = m.Cloud.Provider(j.spec.Spec())
	job.Cluster = m.Cloud.Target(j.spec)
	job.Cluster.Scope = scope
	failure := apply.Converge(running, job)
	m.State.Observe(func(live *state.Live) {
		if !j.stopped() {
			m.conclude(live, failure)
		}
	})
	_ = m.State.Save() // the state tries again, and reports failures
	return m.sweepVolumes(again)
}

// scopeOf keeps the run for a batch to that batch's nodes. The last one looks at the whole cluster, for what had to wait until the end,
// and for anything that a call which timed out has left.
func scopeOf(v *state.View) provider.Scope {
	var batch []string
	inUse, free := v.LeavingVolumes()
	last, unmounted := len(inUse) == 0, plan.SetOf(free)
	for _, n := range v.Roster.Nodes() {
		switch {
		case n.Turn.Stage == rollout.Cloud, n.Turn.Resizing(), hasVolumeAmong(n, unmounted):
			batch = append(batch, n.Name)
		case v.Order(n) != nil:
			last = false
		case n.Wanted() && !n.Adopted && n.Server.ServerID == "": // it may wait for something that this batch gives up
			batch = append(batch, n.Name)
		}
	}
	if last || !v.Run.ForTurns {
		return provider.Scope{}
	}
	return provider.Narrowed(batch, v.Roster.Size())
}

// conclude is an observation, so that an operator learns of a run that a full disk has ended.
func (m *Manager) conclude(live *state.Live, failure error) {
	live.Work.Pending = false
	live.Announce()
	if failure != nil {
		live.Work.Error = failure.Error()
		slog.Error("the plan failed", "revision", live.Desired.Revision, "error", failure)
		m.State.Log("", "the plan failed: %v", failure)
		return
	}
	// An order is done once its node has another server. That need not have raised the generation: a retried create keeps it.
	left, spent := map[string]rollout.Order{}, map[string]bool{}
	for _, n := range live.Roster.Nodes() {
		order := live.Order(n)
		if order != nil && (!n.Wanted() || n.Server.ServerID == "" || n.Server.ServerID == order.ServerID) {
			left[n.Name] = live.Work.Orders[n.Name]
		} else { // a rebuilt server keeps its id, and the leave to wipe it must not hold for a second time
			spent[plan.Loss(n.Server.ServerID, plan.Rebuild)] = true
		}
	}
	live.Work.Orders = left
	live.Work.Deletions = slices.DeleteFunc(slices.Clone(live.Work.Deletions), func(loss string) bool { return spent[loss] })
	m.State.Log("", "the cloud's work is done")
}
