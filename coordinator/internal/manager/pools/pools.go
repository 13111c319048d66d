// Package pools takes a node out of its load balancers' pools for its turn in a rollout, and puts it back once it is ready.
// It stores no intent: what it wants follows from the turns. Unlike a plan, it keeps trying after a failure, its own or a plan's.
package pools

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
)

var errUnfit = errors.New("a load balancer is in ERROR, or lacks a part: muster plan says which")

// Manager implements manager.Manager.
type Manager struct {
	*state.Follower
	state *state.State
	cloud *cloud.Cloud
	// Nodes whose last try failed wait until retryAt, and hold up no others meanwhile. Both belong to Ensure's goroutine.
	backoff retry.Backoff
	retryAt time.Time
}

// New returns a manager.
func New(s *state.State, c *cloud.Cloud) *Manager {
	return &Manager{state: s, cloud: c, Follower: state.NewFollower(s), backoff: retry.Backoff{First: 2 * time.Second, Max: 2 * time.Minute}}
}

// round is one go at the members of some nodes.
type round struct {
	*Manager
	spec desired.State
	// run is the plan's last. The round ends when another takes its place, so that the two never change the same member.
	run   *state.Run
	nodes map[string]state.Pooling
	fleet int
	// surveyed has the nodes whose members a survey has shown, and spoilt those for which a change has failed. The state's lock guards them.
	surveyed, spoilt map[string]bool
}

// Ensure changes the members that are not known to be as they should.
func (m *Manager) Ensure(ctx context.Context) (time.Duration, error) {
	const again = 2 * time.Second
	if err := m.Rest(ctx); err != nil {
		return again, err
	}
	r := round{Manager: m, surveyed: map[string]bool{}, spoilt: map[string]bool{}}
	m.state.Observe(func(live *state.Live) {
		r.spec, r.run, r.fleet = live.Desired, live.Run, live.Roster.Size()
		idle := !r.spec.Live() || len(r.spec.Spec().LoadBalancers) == 0 || live.Restore.Unconfirmed
		m.Looked(live.View, idle)
		if idle {
			live.Pools = nil
		} else if !live.Work.Pending {
			r.nodes = due(live, time.Now().After(m.retryAt))
		}
	})
	if len(r.nodes) > 0 {
		failure := r.carryOut(ctx)
		if ctx.Err() == nil && r.run.Context.Err() == nil {
			m.state.Observe(func(live *state.Live) { r.conclude(live, failure) })
		}
	}
	return again, nil
}

// due returns the nodes whose members have to be looked at. From now on, nothing relies on those.
func due(live *state.Live, retrying bool) map[string]state.Pooling {
	nodes, all, served := map[string]state.Pooling{}, map[string]state.PoolsSeen{}, live.ServedRoles()
	for _, n := range live.Roster.Nodes() {
		pooling, seen := live.PoolsOf(n, served), live.Pools[n.Name]
		if len(pooling.Members) == 0 {
			continue
		}
		differs := pooling.Wish != provider.AsTheyAre && (seen.Granted != pooling.Wish || !pooling.Recorded())
		if !differs {
			seen.Error = ""
		} else if seen.Error == "" || retrying {
			nodes[n.Name], seen.Granted = pooling, provider.AsTheyAre
		}
		all[n.Name] = seen
	}
	live.Pools = all
	return nodes
}

func (r round) carryOut(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(r.run.Context, stop)()
	target := r.cloud.Target(r.spec)
	target.Scope = provider.Narrowed(slices.Collect(maps.Keys(r.nodes)), r.fleet)
	target.Pooling = func(node string) provider.Wish { return r.nodes[node].Wish }
	return apply.Converge(ctx, apply.Job{
		Provider: r.cloud.Provider(r.spec.Spec()),
		Cluster:  target,
		Journal:  journal{r},
		Waits:    func(c plan.Change) bool { return !slices.Contains(r.nodes[c.Node].Members, c.Key) },
	})
}

// conclude goes by the wishes that the round began with.
func (r round) conclude(live *state.Live, failure error) {
	var lastError error
	for name, before := range r.nodes {
		after := before
		after.Made = len(slices.DeleteFunc(slices.Clone(before.Members), func(key plan.Key) bool { return live.Known[key] == "" }))
		if !r.surveyed[name] || r.spoilt[name] || !after.Recorded() {
			lastError = cmp.Or(failure, errUnfit)
			live.Pools[name] = state.PoolsSeen{Error: text.Line(lastError.Error(), 1000), Spoilt: r.spoilt[name] || live.Pools[name].Spoilt}
			continue
		}
		live.Pools[name] = state.PoolsSeen{Granted: after.Wish, Since: time.Now()}
		if after.Made > before.Made {
			live.Log(name, "has joined the pools of its load balancers")
		} else if after.Made < before.Made {
			live.Log(name, "has left the pools of its load balancers")
		}
	}
	if lastError != nil {
		slog.Error("cannot change the load balancers' members", "error", lastError)
		r.retryAt = time.Now().Add(r.backoff.Next())
	} else {
		r.backoff.Reset()
	}
	live.Announce()
}
