package fleet

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/internal/wire"
)

// SetPortError records why the daemon cannot listen for nodes, or with nil, that it can.
// Meanwhile a node's silence says nothing about it, so no rollout or repair takes it for down.
func (f *Fleet) SetPortError(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed := (f.portError == nil) != (err == nil)
	f.portError = err
	if changed {
		f.announce()
	}
}

// TryAddress has some connected nodes try an address of the coordinator. Their uplinks may be to an earlier one.
// ctx must have a deadline.
func (f *Fleet) TryAddress(ctx context.Context, address string) []doctor.Attempt {
	const sample = 16
	var names []string
	f.locked(func() { names = slices.Sorted(maps.Keys(f.links)) })
	attempts := make([]doctor.Attempt, min(len(names), sample))
	var asking sync.WaitGroup
	for i := range attempts {
		name := names[i*len(names)/len(attempts)] // evenly spread, and so over the roles
		asking.Go(func() {
			output, err := f.Ask(ctx, name, wire.Request{Try: address})
			if err != nil {
				return // it has gone, or its agent is too old
			}
			attempts[i].Node = name
			if said := strings.Join(output, " "); said != wire.Pong {
				attempts[i].Failure = said
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(attempts, func(a doctor.Attempt) bool { return a.Node == "" })
}
