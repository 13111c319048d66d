package rollouts

import (
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/state"
)

// poolsOf says how a node stands with its load balancers.
func poolsOf(pooling state.Pooling, seen state.PoolsSeen) rollout.Pools {
	if len(pooling.Members) == 0 {
		return rollout.Pools{}
	}
	// Members that a new daemon cannot read are most likely there, and no reason to hold up repairs.
	unconfirmed := seen.Granted != provider.InPools && (seen.Error == "" || seen.Spoilt)
	p := rollout.Pools{Pooled: true, PoolError: seen.Error, Absent: pooling.Fit && (pooling.Made < len(pooling.Members) || unconfirmed)}
	if pooling.Wish == provider.OutOfPools {
		p.Leaving = seen.Granted != provider.OutOfPools || !pooling.Recorded()
		p.Drained = seen.Since.Add(pooling.Drain)
	}
	return p
}
