// Package fleet is the daemon's live state: the spec, the roster and the uplinks under one lock, kept in the store.
package fleet

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/pkg/client"
)

// Fleet is safe for concurrent use.
type Fleet struct {
	CA     *pki.Authority
	Events *events.Log

	store Store
	// writing keeps the store's writes in the order of their snapshots. It is taken before mu.
	writing sync.Mutex
	unsaved bell.Bell
	// lifetime is the spec's for certificates. Each handshake reads it.
	lifetime atomic.Int64

	mu        sync.Mutex // guards the rest
	desired   desired.State
	work      store.Work
	progress  progress
	templates *desired.Templates
	rollout   client.Rollout
	masters   map[string]masterHealth
	roster    *roster.Roster
	known     map[plan.Key]string
	balancer  netip.Addr
	names     names.Table
	hosts     sharedHosts
	links     map[string]*Link
	// servers are the links of bootstrap nodes. newClients is set while news for them waits for more.
	servers    map[*Link]bool
	newClients bool
	// portError is why the daemon cannot listen for nodes, or nil.
	portError error
	// witnesses relay gossip.
	witnesses []*Link
	keys      keys
	// restore is zero unless the store came from a backup. surveyed means that Recognise has run since the daemon started.
	restore  store.Restore
	surveyed bool

	dirtyNodes map[*roster.Node]bool
	dirtyKeys  map[plan.Key]bool
	// version rises, and changed is closed and replaced, whenever Status may give something new.
	version uint64
	changed chan struct{}
}

// Open takes up the stored state, or founds a cluster's identity in an empty store.
func Open(s Store, stored store.Contents) (*Fleet, error) {
	if stored.Secrets == nil {
		secrets, err := pki.NewSecrets(time.Now())
		if err != nil {
			return nil, err
		}
		if err := s.Write(store.Contents{Secrets: &secrets}); err != nil {
			return nil, err
		}
		stored.Secrets = &secrets
	}
	f := &Fleet{store: s, unsaved: bell.New(), known: stored.Resources, links: map[string]*Link{}, servers: map[*Link]bool{},
		work: orZero(stored.Work), restore: orZero(stored.Restore), balancer: orZero(stored.Balancer),
		dirtyNodes: map[*roster.Node]bool{}, dirtyKeys: map[plan.Key]bool{}, version: 1, changed: make(chan struct{})}
	var err error
	if f.CA, err = pki.Open(*stored.Secrets); err != nil {
		return nil, err
	}
	if f.Events, err = events.Open(s); err != nil {
		return nil, err
	}
	if f.roster, err = roster.Restore(stored.Nodes, time.Now()); err != nil {
		return nil, err
	}
	state := orZero(stored.Desired)
	templates, err := desired.Compile(state, nil)
	if err != nil {
		return nil, err
	}
	f.want(state, templates)
	f.shareKeys()
	return f, nil
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// Run saves what the nodes say, notices their silence and rotates the keys, until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { f.keepKeys(ctx) })
	tasks.Go(func() { f.keepSaved(ctx) })
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			f.locked(f.tend)
		}
	}
}

// tend sees to what changes with time alone.
func (f *Fleet) tend() {
	period := f.Period()
	for _, n := range f.roster.Nodes() {
		f.judge(n)
		if l := f.links[n.Name]; l != nil && f.CA.Due(l.term, period) {
			l.Wake.Ring()
		}
	}
	f.flushHosts()
}

func (f *Fleet) keepSaved(ctx context.Context) {
	backoff := retry.Backoff{First: time.Second, Max: time.Minute}
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.unsaved:
		}
		if err := f.Save(); err != nil {
			slog.Error("cannot save the roster", "error", err)
			_ = backoff.Wait(ctx)
		} else {
			backoff.Reset()
		}
	}
}

func (f *Fleet) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// touch notes that a node's record has changed. The caller holds mu, as for all lower-case methods that take no lock.
func (f *Fleet) touch(n *roster.Node) {
	f.dirtyNodes[n] = true
	f.unsaved.Ring()
	f.announce()
}

func (f *Fleet) announce() {
	f.version++
	close(f.changed)
	f.changed = make(chan struct{})
}

// Save returns once every change so far is on disk. Callers that come together share one write.
func (f *Fleet) Save() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.write(store.Contents{})
}

// write stores extra along with every unsaved change. The caller holds writing, and not mu.
func (f *Fleet) write(extra store.Contents) error {
	var nodes map[*roster.Node]bool
	var keys map[plan.Key]bool
	f.locked(func() {
		nodes, f.dirtyNodes = f.dirtyNodes, map[*roster.Node]bool{}
		keys, f.dirtyKeys = f.dirtyKeys, map[plan.Key]bool{}
		for n := range nodes {
			extra.Nodes = append(extra.Nodes, n.Record)
		}
		extra.Resources, extra.Balancer = map[plan.Key]string{}, new(f.balancer)
		for key := range keys {
			extra.Resources[key] = f.known[key]
		}
	})
	if len(nodes) == 0 && len(keys) == 0 && extra.Work == nil {
		return nil
	}
	err := f.store.Write(extra)
	if err != nil {
		f.locked(func() {
			maps.Copy(f.dirtyNodes, nodes)
			maps.Copy(f.dirtyKeys, keys)
		})
		f.unsaved.Ring()
	}
	return err
}
