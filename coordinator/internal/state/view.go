package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/setup"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// View is the state at one instant. An Update replaces its maps and slices, and never changes them in place.
type View struct {
	// Version rises whenever the status may have changed.
	Version uint64

	// KeyringID identifies the part of the Secrets that nodes hold.
	Secrets   pki.Secrets
	KeyringID uint64
	// Desired is the stored spec, and Templates are compiled from it.
	Desired   desired.State
	Templates *desired.Templates
	// Work is what is stored of the last approved plan, and Run what is known of it only while the daemon runs.
	Work store.Work
	Run  *Run
	// Restore is zero unless the store came from a backup. CloudRead means that its servers have been matched with the cloud's
	// since the daemon started.
	Restore   store.Restore
	CloudRead bool

	// Setups has what is known of each role's setup, by its name.
	Setups    map[string]setup.Record
	Workloads Workloads
	// Access has the credentials of remote users, by name in order.
	Access []store.Credential

	Roster *roster.Roster
	// Known has the ids of what muster has made, and Shared the addresses of the load balancers and virtual IPs.
	Known  map[plan.Key]string
	Shared cluster.SharedIPs

	// Pools is by node, and is not stored: a daemon that starts asks the cloud again.
	Pools map[string]PoolsSeen

	// Links are the open uplinks, by node.
	Links   map[string]*Link
	Rollout client.Rollout
	// PortError is why the daemon cannot listen for nodes, or nil. Meanwhile a node's silence says nothing about it.
	PortError error
}

// Run is one go at the cloud's part of the stored plan.
type Run struct {
	// Context ends when another run takes this one's place.
	Context context.Context
	// First is a fresh survey to start from, or nil.
	First *apply.View
	// ForTurns means that the last run left nothing undone but what waited for nodes' turns.
	ForTurns bool
	// Progress has the counts and the tasks under way.
	Progress client.Work

	cancel context.CancelFunc
}

func newRun(first *apply.View) *Run {
	ctx, cancel := context.WithCancel(context.Background())
	return &Run{Context: ctx, First: first, cancel: cancel}
}

// ErrNoCluster means that there is no spec to speak of.
var ErrNoCluster = api.WithKind(client.ErrNoCluster, errors.New("there is no cluster: run muster apply -f FILE first"))

// Find returns a node that an operator has named.
func (v *View) Find(name string) (*roster.Node, error) {
	if n := v.Roster.Node(name); n != nil {
		return n, nil
	}
	return nil, api.WithKind(client.ErrNotFound, fmt.Errorf("there is no node %q: muster nodes lists them", name))
}

// FindAll is Find for at least one node, each named once.
func (v *View) FindAll(names []string) ([]*roster.Node, error) {
	if len(names) == 0 || len(plan.SetOf(names)) < len(names) {
		return nil, api.WithKind(client.ErrInvalid, errors.New("name at least one node, and none twice"))
	}
	nodes := make([]*roster.Node, len(names))
	for i, name := range names {
		n, err := v.Find(name)
		if err != nil {
			return nil, err
		}
		nodes[i] = n
	}
	return nodes, nil
}

// FindEditable is Find for a command that changes the node.
func (v *View) FindEditable(name string) (*roster.Node, error) {
	n, err := v.Find(name)
	switch {
	case err != nil:
		return nil, err
	case v.Restore.Unconfirmed:
		return nil, ErrRestored
	case !n.Wanted() && n.Turn.Failure == "":
		return nil, api.WithKind(client.ErrConflict, fmt.Errorf("node %s is being deleted", name))
	}
	return n, nil
}

// TokenLifetime is the spec's, which must be live.
func (v *View) TokenLifetime() time.Duration {
	return time.Duration(v.Desired.Spec().Coordinator.TokenLifetime)
}

// Order returns the order that is still to be carried out for a node, or nil.
func (v *View) Order(n *roster.Node) *rollout.Order {
	order, found := v.Work.Orders[n.Name]
	if !found || n.Adopted || order.Generation != n.Generation {
		return nil
	}
	// A later spec may have changed its mind about a node whose turn was under way.
	if !n.Wanted() {
		order.Action = rollout.Remove
	} else if order.Action == rollout.Remove {
		order.Action = rollout.Replace
	}
	return &order
}
