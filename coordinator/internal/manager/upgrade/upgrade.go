// Package upgrade plans a change of the cluster's agent, and keeps the releases on offer in step with the nodes.
// A rollout takes the agent to them.
package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// Manager implements manager.Manager.
type Manager struct {
	State  *state.State
	Agents *release.Offer
}

// usage is what the nodes have to do with one release.
type usage struct {
	// nodes are those that run it, and unheard those that may run any, as they have not been heard since a restore.
	nodes, unheard []string
	// proven means that no node is in a turn for an agent, and that one runs this, if any may be running.
	proven bool
	// needed means that it must stay on offer.
	needed bool
}

func (m *Manager) usageOf(agent *wire.Agent) (u usage) {
	id := agent.ID()
	m.State.View(func(v *state.View) {
		// A restored roster may lack nodes that need it.
		u.needed = v.Restore.Unconfirmed || id == v.Desired.Agent.ID() || id == v.Desired.FormerAgent.ID()
		for _, n := range v.Roster.Nodes() {
			if n.UnheardSinceRestore() {
				u.unheard = append(u.unheard, n.Name)
			} else if n.Runs(agent) {
				u.nodes = append(u.nodes, n.Name)
			}
			u.needed = u.needed || needs(n, agent, id)
		}
		u.proven = !slices.ContainsFunc(v.Roster.Nodes(), func(n *roster.Node) bool {
			return n.Turn.Operation == rollout.OpUpgrade || (len(u.nodes) == 0 && (n.Reported() || n.UnheardSinceRestore()))
		})
	})
	return u
}

// needs reports whether a node runs a release, is to run it, or may yet install it.
func needs(n *roster.Node, agent *wire.Agent, id string) bool {
	switch {
	case n.UnheardSinceRestore():
		return true
	case !n.Spent && !n.Adopted && n.PublicKey == nil:
		return n.Offered == nil || slices.Contains(n.Offered, id) // with no record, it may be any
	}
	return agent.Has(n.Report.AgentSHA256) || n.Agent.ID() == id
}

// Ensure chooses the agent for new servers, and withdraws those that nothing needs.
func (m *Manager) Ensure(context.Context) (time.Duration, error) {
	const again = 1500 * time.Millisecond
	if err := m.OfferProven(); err != nil {
		return again, err
	}
	pruned, err := m.Agents.Prune(func(a *wire.Agent) bool { return m.usageOf(a).needed })
	for _, r := range pruned {
		m.State.Log("", "nothing needs the agent %s, so it is no longer on offer", describe(r.Agent()))
	}
	return again, err
}

// OfferProven gives new servers the wanted agent once it has worked on some node, because they have no other to return to.
// A new cluster gets the installed one. It changes nothing while servers are being made.
func (m *Manager) OfferProven() error {
	v := state.Read(m.State, func(v *state.View) state.View { return *v })
	wanted := v.Desired.Agent
	switch {
	case v.Work.Pending:
		return nil
	case !v.Desired.Live():
		return m.Agents.Choose(m.Agents.Installed())
	case wanted == nil || wanted.ID() == m.Agents.Current().Agent().ID() || !m.usageOf(wanted).proven:
		return nil
	}
	proven, err := m.Agents.Find(wanted.ID())
	if err != nil {
		return err
	}
	return m.Agents.Choose(proven)
}

// List returns the releases on offer, oldest first.
func (m *Manager) List() (all []api.Agent) {
	current := m.Agents.Current()
	wanted := cmp.Or(m.State.Desired().Agent, current.Agent())
	for _, r := range m.Agents.All() {
		agent := r.Agent()
		all = append(all, api.Agent{
			Version:       r.Version,
			ID:            agent.ID(),
			Architectures: r.Architectures(),
			Nodes:         append([]string{}, m.usageOf(agent).nodes...),
			Installed:     r.Same(m.Agents.Installed()),
			Wanted:        agent.ID() == wanted.ID(),
			ForNewServers: r.Same(current),
		})
	}
	return all
}

func describe(a *wire.Agent) string { return fmt.Sprintf("%s (%s)", a.Version, a.ID()) }
