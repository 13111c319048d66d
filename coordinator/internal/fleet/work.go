package fleet

import (
	"maps"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/pkg/client"
)

// Desired returns the stored spec, and the standing of the plan that was last approved.
func (f *Fleet) Desired() (desired.State, store.Work) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.desired, f.work
}

// Known returns the ids of what muster has made.
func (f *Fleet) Known() map[plan.Key]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.known)
}

// Approve stores a spec with the intent to carry it out. If it fails, nothing has changed.
func (f *Fleet) Approve(state desired.State, doomed []string, orders map[string]rollout.Order) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	work := store.Work{Pending: true, Deletions: doomed, Orders: map[string]rollout.Order{}}
	maps.Copy(work.Orders, orders)
	f.locked(func() {
		if !state.Live() {
			return
		}
		state.Former, work.Paused = f.settingsInUse(), f.work.Paused
		// A node that began to leave after the plan was made has to go through with it.
		for _, n := range f.roster.Nodes() {
			if order := f.orderOf(n); order != nil && n.Turn.Committed() {
				if _, again := orders[n.Name]; !again {
					work.Orders[n.Name], work.Deletions = *order, append(work.Deletions, order.ServerID)
				}
			}
		}
	})
	templates, err := desired.Compile(state, nil)
	if err != nil {
		return err
	}
	state.Former = maps.Clone(state.Former)
	for _, latest := range templates.Latest {
		delete(state.Former, latest.Version)
		delete(state.Former, latest.Adopted.Version)
	}
	wanted := map[string]bool{}
	for _, node := range state.Nodes() {
		wanted[node.Name] = true
	}
	// The turns are stored with the orders that they answer to.
	before := map[*roster.Node]rollout.Turn{}
	f.locked(func() {
		for _, n := range f.roster.Nodes() {
			turn := rollout.Turn{}
			if state.Live() {
				turn = f.turnUnder(work.Orders, n, wanted[n.Name], time.Now())
			}
			if turn != n.Turn {
				before[n], n.Turn, f.dirtyNodes[n] = n.Turn, turn, true
			}
		}
	})
	changed := store.Contents{Desired: &state, Work: &work}
	f.locked(func() {
		if f.restore.Unconfirmed {
			changed.Restore = &store.Restore{Taken: f.restore.Taken, Floor: f.restore.Floor}
		}
	})
	if err := f.write(changed); err != nil {
		f.locked(func() {
			for n, turn := range before {
				n.Turn = turn
			}
		})
		return err
	}
	f.locked(func() {
		f.work, f.progress = work, progress{}
		for _, n := range f.roster.Nodes() {
			n.CloudError = ""
		}
		if f.restore.Unconfirmed {
			f.endHold(state, templates)
		} else {
			f.want(state, templates)
		}
	})
	return nil
}

// Conclude records how the cloud's work ended.
func (f *Fleet) Conclude(failure error) error {
	outcome := "the cloud's work is done"
	f.writing.Lock()
	defer f.writing.Unlock()
	_, work := f.Desired()
	if work.Pending, work.Error = false, ""; failure != nil {
		work.Error, outcome = failure.Error(), "the plan failed: "+failure.Error()
	} else {
		f.locked(func() { work.Orders = f.liveOrders() })
	}
	f.Events.Add(client.Event{Kind: events.Daemon, Message: outcome})
	err := f.write(store.Contents{Work: &work})
	f.locked(func() {
		f.work = work
		f.announce()
	})
	return err
}
