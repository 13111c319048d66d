// Package desired holds what the operator has asked for, and works out what follows from it. It does no I/O.
package desired

import (
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// keptAddresses is how many earlier addresses of the coordinator a State remembers.
const keptAddresses = 3

// State is the stored spec. It is never changed in place: each change makes a new State.
type State struct {
	// Revision rises with each approved plan that changes the State.
	Revision int `json:"revision"`
	// Bundle is nil before the first apply.
	Bundle *cluster.Bundle `json:"bundle,omitempty"`
	// Destroy means that nothing is wanted. Bundle then says where to look for what is left.
	Destroy bool `json:"destroy,omitempty"`
	// Mark, with Destroy, is the id of the cluster to destroy if that is not the store's own. No later State inherits it.
	Mark string `json:"mark,omitempty"`
	// Place is where the provider found the cluster.
	Place string `json:"place,omitempty"`
	// Earlier has the coordinator's last few addresses before a move, which a node that was away may still use.
	Earlier []cluster.Coordinator `json:"earlier,omitempty"`
	// HadBootstrap and Served outlast the bootstrap role, for the nodes that come after it.
	HadBootstrap bool                    `json:"hadBootstrap,omitempty"`
	Served       map[setting.Kind][]byte `json:"served,omitempty"`
	// Former has the settings that running nodes were on when this State was approved, by version. A node keeps them until its turn.
	Former map[string]*wire.Assignment `json:"former,omitempty"`
	// Agent is what every node is to run, and nil before the first upgrade. FormerAgent is the way back.
	Agent       *wire.Agent `json:"agent,omitempty"`
	FormerAgent *wire.Agent `json:"formerAgent,omitempty"`
	// Revoked has an entry for each role whose sshKeys have changed, with those that it no longer has, the newest last.
	Revoked map[string][]wire.Login `json:"revoked,omitempty"`
	// Dropped has the metadata keys and security groups that each role has lost.
	Dropped map[string]provider.Dropped `json:"dropped,omitempty"`
	// ClosedByDefault is set once a plan of a file has shown the security rules of this release. Until then the first release's stay.
	ClosedByDefault bool `json:"closedByDefault,omitempty"`
	// UnmarkedRules has the ids of the security rules that the first release made, which put no mark on them.
	UnmarkedRules []string `json:"unmarkedRules,omitempty"`
	// Generated has the values of the secrets that muster made, by name.
	Generated map[string][]byte `json:"generated,omitempty"`
	// Retired has the last few values that secrets have lost, so that they stay hidden in what nodes say.
	Retired [][]byte `json:"retired,omitempty"`
	Inputs  Inputs   `json:"inputs,omitzero"`
	// Edited names the roles whose nodes a command has changed since a file was last applied.
	Edited []string `json:"edited,omitempty"`
	// Previous is nil unless the last change can be undone.
	Previous *Previous `json:"previous,omitempty"`
}

// Spec returns nil before the first apply.
func (s State) Spec() *cluster.Spec {
	if s.Bundle == nil {
		return nil
	}
	return &s.Bundle.Spec
}

// Live reports whether a cluster is wanted.
func (s State) Live() bool { return s.Bundle != nil && !s.Destroy }

// Nodes returns the wanted nodes, the adopted ones too.
func (s State) Nodes() []cluster.Node {
	if !s.Live() {
		return nil
	}
	return s.Spec().AllNodes()
}

// With returns the State after an apply of bundle, at the same revision.
func (s State) With(bundle *cluster.Bundle) State {
	next := s.fresh(bundle)
	next.Generated = s.generatedUnder(&bundle.Spec)
	if s.Live() {
		next.Retired = s.retiredUnder(next)
		next.HadBootstrap, next.Served, next.Earlier = s.HadBootstrap, s.Served, s.earlierUnder(&bundle.Spec)
		next.Agent, next.FormerAgent, next.Inputs = s.Agent, s.FormerAgent, s.Inputs
		next.Revoked = s.revokedUnder(&bundle.Spec)
		next.Dropped = s.droppedUnder(&bundle.Spec)
	}
	role := bundle.Spec.BootstrapRole()
	if role == nil {
		return next
	}
	next.HadBootstrap = true
	served := map[setting.Kind][]byte{}
	if role.Count == 0 {
		maps.Copy(served, next.Served)
	}
	for kind, file := range role.Serve.Files() {
		if file != "" {
			served[kind] = bundle.Files[file]
		}
	}
	next.Served = served
	return next
}

func (s State) earlierUnder(next *cluster.Spec) []cluster.Coordinator {
	was := s.Spec()
	if was.CoordinatorAddress() == next.CoordinatorAddress() {
		return s.Earlier
	}
	left := cluster.Coordinator{Address: was.CoordinatorAddress(), Listen: was.Coordinator.Listen}
	return append([]cluster.Coordinator{left}, s.Earlier[:min(len(s.Earlier), keptAddresses-1)]...)
}

// MovedTo returns a live State with the coordinator at another address, and all else as it is.
func (s State) MovedTo(address string) State {
	bundle := *s.Bundle
	keys := &bundle.Spec.Coordinator
	keys.Address, keys.Listen = address, ""
	s.Earlier = s.earlierUnder(&bundle.Spec)
	s.Bundle = &bundle
	return s
}

// Destroyed returns the State after a destroy, at the same revision.
func (s State) Destroyed() State {
	next := s.fresh(s.Bundle)
	next.Destroy = true
	return next
}

// fresh returns a State with only what outlasts a destroy.
func (s State) fresh(bundle *cluster.Bundle) State {
	return State{Revision: s.Revision, Bundle: bundle, Place: s.Place, ClosedByDefault: s.ClosedByDefault, UnmarkedRules: s.UnmarkedRules}
}

// Upgraded returns the State that wants another agent. proven is the one that new servers get now, which stays as the way back.
func (s State) Upgraded(to, proven *wire.Agent) State {
	s.Agent = to
	if proven.ID() != to.ID() {
		s.FormerAgent = proven
	}
	return s
}

// maxNodes is the most nodes that a cluster file allows.
const maxNodes = 10_000

// PossibleNodes returns, by name, every node that the roles would have if they were scaled up and skipped no index.
func (s State) PossibleNodes() map[string]cluster.Node {
	nodes := map[string]cluster.Node{}
	if s.Bundle == nil {
		return nodes
	}
	spec := *s.Spec()
	spec.Roles = slices.Clone(spec.Roles)
	for i := range spec.Roles {
		spec.Roles[i].Count, spec.Roles[i].SkipIndexes = maxNodes, nil
	}
	for _, node := range spec.Nodes() {
		nodes[node.Name] = node
	}
	return nodes
}
