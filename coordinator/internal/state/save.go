package state

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/pkg/client"
)

// write is what the store lacks at one instant.
type write struct {
	contents store.Contents
	view     View
	nodes    map[*roster.Node]bool
	keys     map[plan.Key]bool
}

// difference returns the stored parts of a view, besides nodes and ids, that differ from an earlier one's.
func difference(from, to *View) (changed store.Contents, differs bool) {
	changed = store.Contents{
		Secrets: ifChanged(from.Secrets, to.Secrets),
		Desired: ifChanged(from.Desired, to.Desired),
		Work:    ifChanged(from.Work, to.Work),
		Restore: ifChanged(from.Restore, to.Restore),
		Setups:  ifChanged(from.Setups, to.Setups),
		Access:  ifChanged(from.Access, to.Access),
		Shared:  ifChanged(from.Shared, to.Shared),
	}
	return changed, !reflect.ValueOf(changed).IsZero()
}

func ifChanged[T any](from, to T) *T {
	if reflect.DeepEqual(from, to) {
		return nil
	}
	return &to
}

// takeUnsaved returns all that was observed, with these nodes too, or nil if the store is up to date. The caller holds writing and mu.
func (s *State) takeUnsaved(also []*roster.Node) *write {
	contents, differs := difference(&s.stored, &s.view)
	if !differs && len(s.dirtyNodes)+len(s.dirtyKeys)+len(also) == 0 {
		return nil
	}
	for _, n := range slices.AppendSeq(also, maps.Keys(s.dirtyNodes)) {
		contents.Nodes = append(contents.Nodes, n.Record)
	}
	contents.Resources = map[plan.Key]string{}
	for key := range s.dirtyKeys {
		contents.Resources[key] = s.view.Known[key]
	}
	w := &write{contents, s.view, s.dirtyNodes, s.dirtyKeys}
	s.dirtyNodes = map[*roster.Node]bool{}
	s.dirtyKeys = map[plan.Key]bool{}
	return w
}

// write does nothing with nil. After a failure, what was observed is still unsaved. The caller holds writing.
func (s *State) write(w *write) error {
	if w == nil {
		return nil
	}
	if err := s.store.Write(w.contents); err != nil {
		s.View(func(*View) {
			maps.Copy(s.dirtyNodes, w.nodes)
			maps.Copy(s.dirtyKeys, w.keys)
		})
		s.unsaved.Ring()
		return api.WithKind(client.ErrStore, err)
	}
	s.stored = w.view
	return nil
}

// Save returns once all that was observed is on disk. Callers that come together share one write.
func (s *State) Save() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.write(Read(s, func(*View) *write { return s.takeUnsaved(nil) }))
}

// Ensure writes behind. It implements manager.Manager.
func (s *State) Ensure(context.Context) (time.Duration, error) { return time.Second, s.Save() }

// Wake implements manager.Waker.
func (s *State) Wake() <-chan struct{} { return s.unsaved }

// Probe writes to the store, and changes nothing in it.
func (s *State) Probe() error { return s.store.Write(store.Contents{}) }
