// Package pools takes a node out of its load balancers' pools for its turn in a rollout, and puts it back once it is ready.
// It stores nothing: what it wants follows from the turns, and what is so it reads from the cloud.
package pools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
)

const (
	// changeTimeout bounds one go at a load balancer. Octavia takes seconds for each member, and the next go carries on.
	changeTimeout = 5 * time.Minute
	// auditInterval is how often the enabled members are read again, as a call that timed out may disable one late.
	auditInterval = 5 * time.Minute
)

// Manager implements manager.Manager.
type Manager struct {
	state       *state.State
	cloud       *cloud.Cloud
	specChanged bell.Bell
	// The rest belongs to Ensure's goroutine. The last look went by the Version seen, and found it idle if the spec had no load balancer.
	seen            uint64
	idle            bool
	rested, audited time.Time
}

// New returns a manager.
func New(s *state.State, c *cloud.Cloud) *Manager {
	m := &Manager{state: s, cloud: c, specChanged: bell.New()}
	s.Hooks.SpecChanged = append(s.Hooks.SpecChanged, func(*state.Live) { m.specChanged.Ring() })
	return m
}

// Wake implements manager.Waker.
func (m *Manager) Wake() <-chan struct{} {
	if m.idle {
		return m.specChanged
	}
	return m.state.Changed(m.seen)
}

// change is what is due on one load balancer. Its maps are by a member's id.
type change struct {
	balancerID string
	enabled    map[string]bool
	// nodes has those whose change is news. A first look at a member that should be enabled is none.
	nodes map[string]string
}

// Ensure changes the members that are not known to be as they should.
func (m *Manager) Ensure(ctx context.Context) (time.Duration, error) {
	const again = 2 * time.Second
	if err := retry.Sleep(ctx, time.Until(m.rested), nil); err != nil {
		return again, err
	}
	audit := time.Since(m.audited) > auditInterval
	if audit {
		m.audited = time.Now()
	}
	var spec desired.State
	var changes map[string]change
	m.state.Observe(func(live *state.Live) {
		spec, m.seen = live.Desired, live.Version
		m.idle = !spec.Live() || len(spec.Spec().LoadBalancers) == 0 || live.Restore.Unconfirmed
		// The rest keeps this manager's share of a core constant.
		m.rested = time.Now().Add(api.PollInterval(live.Roster.Size()) - api.PollInterval(0))
		if m.idle {
			live.Pools = state.Pools{}
		} else {
			changes = due(live, audit)
		}
	})
	var calls sync.WaitGroup
	failures := make(chan error, len(changes))
	for name, c := range changes {
		calls.Go(func() { failures <- m.carryOut(ctx, spec, name, c) })
	}
	calls.Wait()
	var failure error
	for range changes {
		failure = errors.Join(failure, <-failures)
	}
	return again, failure
}

// due returns the changes by load balancer. From now on, nothing relies on a member that is to change.
func due(live *state.Live, audit bool) map[string]change {
	changes, members, served := map[string]change{}, map[string]state.MemberState{}, live.ServedRoles()
	changeOf := func(balancer string) change {
		if _, begun := changes[balancer]; !begun {
			changes[balancer] = change{live.Known[plan.Key{Kind: plan.LoadBalancer, Name: balancer}], map[string]bool{}, map[string]string{}}
		}
		return changes[balancer]
	}
	for _, n := range live.Roster.Nodes() {
		pooling := live.PoolsOf(n, served)
		enable, disable := pooling.Wish == state.InPools, pooling.Wish == state.OutOfPools
		for _, member := range pooling.Members {
			seen, known := live.Pools.Members[member.ID]
			differs := (enable && !seen.Enabled) || (disable && seen.Disabled.IsZero())
			if differs || (enable && audit) {
				changeOf(member.Balancer).enabled[member.ID] = enable
			}
			if differs && (known || disable) {
				changeOf(member.Balancer).nodes[member.ID] = n.Name
				members[member.ID] = state.MemberState{}
			} else if known {
				members[member.ID] = seen
			}
		}
	}
	failures := maps.Clone(live.Pools.Errors)
	maps.DeleteFunc(failures, func(name, _ string) bool { return changes[name].enabled == nil })
	live.Pools = state.Pools{Members: members, Errors: failures}
	return changes
}

func (m *Manager) carryOut(ctx context.Context, spec desired.State, name string, c change) error {
	pooler, can := m.cloud.Provider(spec.Spec()).(provider.Pooler)
	if !can {
		return fmt.Errorf("the %s provider has no load balancers", spec.Spec().Provider.Name())
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	err := pooler.EnableMembers(ctx, m.cloud.Target(spec), c.balancerID, c.enabled)
	if err != nil {
		err = fmt.Errorf("load balancer %s: %w", name, err)
	}
	m.state.Observe(func(live *state.Live) { record(live, name, c, err) })
	return err
}

func record(live *state.Live, name string, c change, failure error) {
	defer live.Announce()
	failures := map[string]string{}
	maps.Copy(failures, live.Pools.Errors)
	delete(failures, name)
	live.Pools.Errors = failures
	if failure != nil {
		failures[name] = text.Line(failure.Error(), 1000)
		return
	}
	now, told := time.Now(), map[string]bool{"": true}
	for id, enabled := range c.enabled {
		seen, news := state.MemberState{Enabled: true}, "is back in the pools of load balancer %s"
		if !enabled {
			seen, news = state.MemberState{Disabled: now}, "has left the pools of load balancer %s"
		}
		live.Pools.Members[id] = seen
		if node := c.nodes[id]; !told[node] {
			told[node] = true
			live.Log(node, news, name)
		}
	}
}
