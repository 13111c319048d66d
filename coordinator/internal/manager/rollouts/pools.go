package rollouts

import (
	"cmp"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/state"
)

// poolsOf says how a node stands with its load balancers, going by what they were last seen to do.
func poolsOf(v *state.View, pooling state.Pooling) rollout.Pools {
	p := rollout.Pools{Pooled: len(pooling.Members) > 0}
	for _, member := range pooling.Members {
		seen, known := v.Pools.Members[member.ID]
		failure := v.Pools.Errors[member.Balancer]
		p.PoolError = cmp.Or(p.PoolError, failure)
		// A member that a new daemon cannot read is most likely enabled, and no reason to hold up repairs.
		p.Absent = p.Absent || (pooling.Fit && !seen.Enabled && (known || failure == ""))
		if pooling.Wish != state.OutOfPools {
			continue
		}
		p.Leaving = p.Leaving || seen.Disabled.IsZero()
		if drained := seen.Disabled.Add(v.Desired.Spec().LoadBalancers[member.Balancer].Drain()); drained.After(p.Drained) {
			p.Drained = drained
		}
	}
	return p
}
