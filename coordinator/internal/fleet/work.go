package fleet

import (
	"maps"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/store"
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
func (f *Fleet) Approve(state desired.State, doomed []string) error {
	templates, err := f.templates(state)
	if err != nil {
		return err
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	work := store.Work{Pending: true, Doomed: doomed}
	if err := f.write(store.Contents{Desired: &state, Work: &work}); err != nil {
		return err
	}
	f.locked(func() {
		f.work, f.progress = work, progress{}
		for _, n := range f.roster.Nodes() {
			n.CloudError = ""
		}
		f.want(state, templates)
	})
	return nil
}

// Conclude records how the approved plan ended.
func (f *Fleet) Conclude(failure error) error {
	var work store.Work
	outcome := "the cloud matches the spec"
	if failure != nil {
		work.Error, outcome = failure.Error(), "the plan failed: "+failure.Error()
	}
	f.Events.Add(events.Event{Kind: events.Daemon, Message: outcome})
	f.writing.Lock()
	defer f.writing.Unlock()
	err := f.write(store.Contents{Work: &work})
	f.locked(func() {
		f.work = work
		f.announce()
	})
	return err
}

func (f *Fleet) templates(state desired.State) (map[string]*desired.Template, error) {
	templates := map[string]*desired.Template{}
	if !state.Live() {
		return templates, nil
	}
	for i, role := range state.Spec().Roles {
		var err error
		if templates[role.Name], err = state.Template(&state.Spec().Roles[i], f.CA.GossipKeys); err != nil {
			return nil, err
		}
	}
	return templates, nil
}

func (f *Fleet) want(state desired.State, templates map[string]*desired.Template) {
	f.desired = state
	f.roster.Want(state.Nodes(), templates, time.Now())
	for _, n := range f.roster.Nodes() {
		f.touch(n)
	}
	f.announce()
	f.rename()
}
