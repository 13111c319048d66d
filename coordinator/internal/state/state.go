// Package state is the daemon's one state: the spec, the roster and the uplinks. It has the only lock, and is the store's only writer.
//
// There are three ways in. View reads. Update stores a decision and then publishes it, or changes nothing. Observe takes in
// what has happened elsewhere, which holds whether or not it can be stored, and is written behind. The function that each is given
// must not block, sign or verify anything, or use the State again.
package state

import (
	"cmp"
	"errors"
	"fmt"
	"github.com/muster/muster/internal/cluster"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/pkg/client"
)

// Store is what a State needs of a *store.Store.
type Store interface {
	events.Store
	Write(changed store.Contents) error
}

// State is safe for concurrent use.
type State struct {
	CA     *pki.Authority
	Events *events.Log
	// Hooks are added before the State is in use.
	Hooks Hooks
	// Listening is the one of the spec's addresses at which this daemon listens for nodes.
	Listening atomic.Pointer[string]

	store   Store
	unsaved bell.Bell
	// certificateLifetime is the spec's. Each TLS handshake reads it.
	certificateLifetime atomic.Int64
	closing             atomic.Bool

	// The locks are taken in this order. writing keeps the store's writes in the order of their snapshots, and guards stored.
	writing sync.Mutex
	stored  View
	// changing holds observations back while an Update is written, so that what it rests on stays true.
	changing sync.Mutex
	// mu guards the rest. It is never held over a write, so a slow disk stops no reader and no message to a node.
	mu   sync.Mutex
	view View
	// queue has the updates that wait for the next write.
	queue      []*Tx
	dirtyNodes map[*roster.Node]bool
	dirtyKeys  map[plan.Key]bool
	// changed is closed and replaced whenever the view's Version rises.
	changed chan struct{}
}

// Open takes up the stored state, or founds a cluster's identity in an empty store. Start has to follow.
func Open(db Store, stored store.Contents) (*State, error) {
	if stored.Secrets == nil {
		secrets, err := pki.NewSecrets(time.Now())
		if err != nil {
			return nil, err
		}
		stored.Secrets = &secrets
		if err := db.Write(store.Contents{Secrets: &secrets}); err != nil {
			return nil, err
		}
	}
	ca, caErr := pki.Open(*stored.Secrets)
	log, logErr := events.Open(db)
	nodes, nodesErr := roster.Load(stored.Nodes, time.Now())
	templates, templatesErr := desired.Compile(orZero(stored.Desired), nil)
	if err := errors.Join(caErr, logErr, nodesErr, templatesErr); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(stored.Nodes, func(r roster.Record) bool { return r.RunsEarlierLevel() }) {
		templates.ParseConfigs()
	}
	view := View{
		Version:   1,
		Secrets:   *stored.Secrets,
		KeyringID: stored.Secrets.Keyring().ID(),
		Desired:   orZero(stored.Desired),
		Templates: templates,
		Work:      orZero(stored.Work),
		Run:       newRun(nil),
		Restore:   orZero(stored.Restore),
		Setups:    orZero(stored.Setups),
		Access:    orZero(stored.Access),
		Roster:    nodes,
		Known:     stored.Resources,
		Shared:    orZero(stored.Shared),
		Links:     map[string]*Link{},
	}
	return &State{
		CA:         ca,
		Events:     log,
		store:      db,
		unsaved:    bell.New(),
		stored:     view,
		view:       view,
		dirtyNodes: map[*roster.Node]bool{},
		dirtyKeys:  map[plan.Key]bool{},
		changed:    make(chan struct{}),
	}, nil
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// Start makes the roster follow the stored spec, and tells the hooks. It waits for no write, so that a daemon starts on a full disk.
func (s *State) Start() {
	s.Observe(func(live *Live) {
		live.Change(func(tx *Tx) { tx.Want(tx.Desired, tx.Templates) })
		for _, n := range live.Roster.Nodes() { // Load may have changed them too
			s.dirtyNodes[n] = true
		}
	})
}

// View calls read with the state as it is. Nothing that read is given may be changed or kept, but it may queue messages on links.
func (s *State) View(read func(*View)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	read(&s.view)
}

// Read is View for a function that returns a value.
func Read[T any](s *State, read func(*View) T) (value T) {
	s.View(func(v *View) { value = read(v) })
	return value
}

// Try is View for a function that can refuse.
func Try[T any](s *State, read func(*View) (T, error)) (value T, err error) {
	s.View(func(v *View) { value, err = read(v) })
	return value, err
}

// OwnAddress returns the one of a spec's addresses at which nodes reach this daemon, as far as it can tell.
func (s *State) OwnAddress(spec *cluster.Spec) string {
	if own := s.Listening.Load(); own != nil && slices.Contains(spec.CoordinatorAddresses(), *own) {
		return *own
	}
	return spec.CoordinatorAddress()
}

// Desired returns the stored spec.
func (s *State) Desired() desired.State {
	return Read(s, func(v *View) desired.State { return v.Desired })
}

// Templates returns those of the stored spec.
func (s *State) Templates() *desired.Templates {
	return Read(s, func(v *View) *desired.Templates { return v.Templates })
}

// Restored reports whether the state comes from a backup, and no apply has confirmed it.
func (s *State) Restored() bool { return Read(s, func(v *View) bool { return v.Restore.Unconfirmed }) }

// Period returns that of a certificate which is issued now.
func (s *State) Period() pki.Period {
	const beforeFirstApply = 24 * time.Hour // remote users need a certificate then too
	return pki.Period{Now: time.Now(), Lifetime: cmp.Or(time.Duration(s.certificateLifetime.Load()), beforeFirstApply)}
}

// Log adds an event of the daemon's own. node may be empty.
func (s *State) Log(node, format string, args ...any) {
	s.Events.Add(client.Event{Kind: events.Daemon, Node: node, Message: fmt.Sprintf(format, args...)})
}

// Pulse returns once it has had each lock, and so hangs when the daemon or its disk does.
func (s *State) Pulse() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.Observe(func(*Live) {})
}
